#include "model/blend.h"

#include <math.h>

#include "series/sums.h"

#define GAPS (BLEND_LEVELS - 1)

/* The controls move the median by this much for each unit. */
#define NUDGE 0.4f

/* In units of the scale: how far past a bound a value that rests on it is taken to lie. */
#define OVERSHOOT 0.3f

/* In deviations of the history: a scale much below this leaves nothing worth learning. */
#define NEGLIGIBLE_SCALE 0.002f

const double blend_levels[BLEND_LEVELS] = {0.01, 0.025, 0.05, 0.1, 0.2,	 0.3,	0.4, 0.5,
										   0.6,	 0.7,	0.8,  0.9, 0.95, 0.975, 0.99};

/* The tails would otherwise count for almost nothing. */
static const float level_weights[BLEND_LEVELS] = {2, 2, 1.5f, 1, 1,	   1, 1, 2,
												  1, 1, 1,	  1, 1.5f, 2, 2};

static const float usual_gaps[GAPS] = {0.8f,  0.55f, 0.55f, 0.6f, 0.38f, 0.31f, 0.28f,
									   0.28f, 0.31f, 0.38f, 0.6f, 0.55f, 0.55f, 0.8f};

/* The step's distribution, as departures. */
typedef struct Spread
{
	float weights[GUIDES];
	float mixed; /* the guides' part of the median */
	float gaps[GAPS];
	float quantiles[BLEND_LEVELS];
} Spread;

static void
mix_guides(const StepBrief *step, const BlendControls *controls, Spread *spread)
{
	float *weights = spread->weights;

	for (int guide = 0; guide < GUIDES; guide++)
		weights[guide] = controls->logits[guide];
	for (int i = 0; i < PENALTIES; i++)
		for (int guide = 0; guide < GUIDES; guide++)
			weights[guide] -=
				(penalty_rates[i] + controls->penalty_rates[i]) * step->penalties[i][guide];
	kernels->softmax(weights, GUIDES, 1);
	spread->mixed = sum_of_products(weights, step->departures, GUIDES);
}

static float
log_gap(const BlendControls *controls, int gap)
{
	return clamp_float(controls->log_width + controls->log_gaps[gap], -9, 6);
}

static void
spread_for(const StepBrief *step, const BlendControls *controls, Spread *spread)
{
	float *quantiles = spread->quantiles, nudge = controls->shift;

	mix_guides(step, controls, spread);
	for (int i = 0; i < TRENDS; i++)
		nudge += controls->trend_gains[i] * step->trends[i];
	for (int gap = 0; gap < GAPS; gap++)
		spread->gaps[gap] = usual_gaps[gap] * expf(log_gap(controls, gap));
	quantiles[BLEND_MEDIAN] = spread->mixed + NUDGE * nudge;
	for (int level = BLEND_MEDIAN + 1; level < BLEND_LEVELS; level++)
		quantiles[level] = quantiles[level - 1] + spread->gaps[level - 1];
	for (int level = BLEND_MEDIAN - 1; level >= 0; level--)
		quantiles[level] = quantiles[level + 1] - spread->gaps[level];
}

WIDELY void
blend_quantiles(const Standard *standard, const StepBrief *step, const BlendControls *controls,
				double *quantiles)
{
	Spread spread;

	spread_for(step, controls, &spread);
	for (int level = 0; level < BLEND_LEVELS; level++)
	{
		double value = step->blend + (double) step->scale * spread.quantiles[level];

		quantiles[standard->spread > 0 ? level : BLEND_LEVELS - 1 - level] =
			standard_restore(standard, value);
	}
}

/*
 * Bends a departure past a bound so that it nears the place of values that rest on the bound. The
 * loss then pulls a quantile clear through a bound, and clamping puts it exactly there.
 */
static float
bend(float departure, float floor, float ceiling, float *slope)
{
	float within = clamp_float(departure, floor, ceiling), past = departure - within;
	float share = OVERSHOOT / (OVERSHOOT + fabsf(past));

	*slope = share * share;
	return within + past * share;
}

/* From the gradient on the quantiles to that on the controls. */
static void
differentiate(const StepBrief *step, const BlendControls *controls, const Spread *spread,
			  const float *slopes, BlendControls *gradient)
{
	float below = 0, all = 0;

	for (int level = 0; level < BLEND_LEVELS; level++)
		all += slopes[level];
	gradient->log_width = 0;
	for (int gap = 0; gap < GAPS; gap++)
	{
		bool clamped = log_gap(controls, gap) != controls->log_width + controls->log_gaps[gap];

		below += slopes[gap];
		gradient->log_gaps[gap] =
			clamped ? 0 : spread->gaps[gap] * (gap < BLEND_MEDIAN ? -below : all - below);
		gradient->log_width += gradient->log_gaps[gap];
	}
	gradient->shift = NUDGE * all;
	for (int i = 0; i < TRENDS; i++)
		gradient->trend_gains[i] = NUDGE * all * step->trends[i];
	for (int guide = 0; guide < GUIDES; guide++)
		gradient->logits[guide] =
			all * spread->weights[guide] * (step->departures[guide] - spread->mixed);
	for (int i = 0; i < PENALTIES; i++)
		gradient->penalty_rates[i] = -sum_of_products(gradient->logits, step->penalties[i], GUIDES);
}

WIDELY float
blend_loss(const Standard *standard, const StepBrief *step, const BlendControls *controls,
		   double actual, BlendControls *gradient)
{
	float value =
		clamp_float((float) ((actual - standard->centre) / standard->spread), -1e9f, 1e9f);
	float floor = (standard->floor - step->blend) / step->scale;
	float ceiling = (standard->ceiling - step->blend) / step->scale;
	float target = (value - step->blend) / step->scale, loss = 0, slopes[BLEND_LEVELS];
	float unit = 2 * step->scale / (step->scale + NEGLIGIBLE_SCALE) / BLEND_LEVELS;
	Spread spread;

	target -= value <= standard->floor + 1e-5f ? OVERSHOOT : 0;
	target += value >= standard->ceiling - 1e-5f ? OVERSHOOT : 0;
	spread_for(step, controls, &spread);
	for (int level = 0; level < BLEND_LEVELS; level++)
	{
		float miss = target - bend(spread.quantiles[level], floor, ceiling, &slopes[level]);
		float cost =
			unit * level_weights[level] * ((float) blend_levels[level] - (float) (miss < 0));

		loss += cost * miss;
		slopes[level] *= -cost;
	}
	if (gradient)
		differentiate(step, controls, &spread, slopes, gradient);
	return loss;
}
