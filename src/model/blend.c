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

/* The sums of a few steps overlap, where those of one step would wait for each other. */
#define FEW_STEPS 8

/* The step's distribution, as departures. */
typedef struct Spread
{
	_Alignas(CACHE_LINE) EachGuide weights;
	float gaps[PADDED(GAPS)];
	float quantiles[BLEND_LEVELS];
	float mixed; /* the guides' part of the median */
} Spread;

/* The padding reads other controls, and gets no weight. */
static void
set_logits(const StepBrief *step, const BlendControls *controls, float *restrict logits)
{
	const float *given = (const float *) controls;

	_Static_assert(BLEND_OUTPUTS >= PADDED(GUIDES), "a row of controls is read that far");
	FOR_PADDED(guide, GUIDES)
	{
		float logit = given[guide];

		for (int i = 0; i < PENALTIES; i++)
			logit -= (penalty_rates[i] + controls->penalty_rates[i]) * step->penalties[i][guide];
		logits[guide] = (int) guide < GUIDES ? logit : -INFINITY;
	}
}

static float
log_gap(const BlendControls *controls, int gap)
{
	return clamp_float(controls->log_width + controls->log_gaps[gap], -9, 6);
}

static void
set_quantiles(const StepBrief *step, const BlendControls *controls, Spread *spread)
{
	float *quantiles = spread->quantiles, nudge = controls->shift;

	for (int i = 0; i < TRENDS; i++)
		nudge += controls->trend_gains[i] * step->trends[i];
	for (int gap = 0; gap < GAPS; gap++)
		spread->gaps[gap] *= usual_gaps[gap];
	quantiles[BLEND_MEDIAN] = spread->mixed + NUDGE * nudge;
	for (int level = BLEND_MEDIAN + 1; level < BLEND_LEVELS; level++)
		quantiles[level] = quantiles[level - 1] + spread->gaps[level - 1];
	for (int level = BLEND_MEDIAN - 1; level >= 0; level--)
		quantiles[level] = quantiles[level + 1] - spread->gaps[level];
}

static void
spread_few(const StepBrief *steps, const BlendControls *controls, int count,
		   Spread spreads[FEW_STEPS])
{
	count = LESSER(count, FEW_STEPS);
	for (int i = 0; i < count; i++)
	{
		set_logits(&steps[i], &controls[i], spreads[i].weights);
		for (int gap = 0; gap < PADDED(GAPS); gap++)
			spreads[i].gaps[gap] = gap < GAPS ? log_gap(&controls[i], gap) : 0;
	}
	kernels->softmax((float *) spreads, count, sizeof(Spread) / sizeof(float), PADDED(GUIDES), 1);
	for (int i = 0; i < count; i++)
	{
		kernels->exponentiate(spreads[i].gaps, PADDED(GAPS));
		spreads[i].mixed = sum_of_products(spreads[i].weights, steps[i].departures, PADDED(GUIDES));
	}
	for (int i = 0; i < count; i++)
		set_quantiles(&steps[i], &controls[i], &spreads[i]);
}

WIDELY void
blend_quantiles(const Standard *standard, const StepBrief *steps, const BlendControls *controls,
				int count, double *quantiles)
{
	Spread spreads[FEW_STEPS];

	for (int s = 0; s < count; s++, quantiles += BLEND_LEVELS)
	{
		if (s % FEW_STEPS == 0)
			spread_few(steps + s, controls + s, count - s, spreads);
		for (int level = 0; level < BLEND_LEVELS; level++)
		{
			double value =
				steps[s].blend + (double) steps[s].scale * spreads[s % FEW_STEPS].quantiles[level];

			quantiles[standard->spread > 0 ? level : BLEND_LEVELS - 1 - level] =
				standard_restore(standard, value);
		}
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

/* From the gradient on the quantiles to that on the controls, apart from the penalties' rates. */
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
}

/* Sets its slope at each quantile. */
static float
pinball_loss(const Standard *standard, const StepBrief *step, const Spread *spread, double actual,
			 float *restrict slopes)
{
	float value =
		clamp_float((float) ((actual - standard->centre) / standard->spread), -1e9f, 1e9f);
	float floor = (standard->floor - step->blend) / step->scale;
	float ceiling = (standard->ceiling - step->blend) / step->scale;
	float target = (value - step->blend) / step->scale, loss = 0;
	float unit = 2 * step->scale / (step->scale + NEGLIGIBLE_SCALE) / BLEND_LEVELS;

	target -= value <= standard->floor + 1e-5f ? OVERSHOOT : 0;
	target += value >= standard->ceiling - 1e-5f ? OVERSHOOT : 0;
	for (int level = 0; level < BLEND_LEVELS; level++)
	{
		float miss = target - bend(spread->quantiles[level], floor, ceiling, &slopes[level]);
		float cost =
			unit * level_weights[level] * ((float) blend_levels[level] - (float) (miss < 0));

		loss += cost * miss;
		slopes[level] *= -cost;
	}
	return loss;
}

WIDELY double
blend_loss(const Standard *standard, const StepBrief *steps, const BlendControls *controls,
		   int count, const double *actuals, BlendControls *gradients)
{
	Spread spreads[FEW_STEPS];
	float slopes[BLEND_LEVELS];
	double total = 0;

	for (int s = 0; s < count; s++)
	{
		if (s % FEW_STEPS == 0)
			spread_few(steps + s, controls + s, count - s, spreads);
		total += pinball_loss(standard, &steps[s], &spreads[s % FEW_STEPS], actuals[steps[s].step],
							  slopes);
		if (gradients)
			differentiate(&steps[s], &controls[s], &spreads[s % FEW_STEPS], slopes, &gradients[s]);
	}
	for (int s = 0; gradients && s < count; s++)
	{
		kernels->dots(gradients[s].logits, steps[s].penalties, PENALTIES, GUIDES,
					  gradients[s].penalty_rates);
		for (int i = 0; i < PENALTIES; i++)
			gradients[s].penalty_rates[i] *= -1;
	}
	return total;
}
