/* The network's inputs about the future. */
#include "series/briefing_context.h"

/* In units of the scale. It keeps a guide that runs away from dragging the forecast along. */
#define FARTHEST_DEPARTURE 12.0f

/* The network has seen no steps past this one, so later ones are described as it is. */
#define LAST_KNOWN_STEP 1024

/* Steps are described this many at a time, in one vector. */
#define FEW WIDEST_VECTOR

static float
scale_at(const Context *context, int step)
{
	float distance = (float) step + 1, tested = (float) context->guides->tested;

	if (distance <= tested)
		return context->first_scale * powf(distance, context->growth);
	return context->first_scale * powf(tested, context->growth) *
		   powf(distance / tested, clamp_float(context->growth, 0.1f, 0.5f));
}

/* Sets the step's blend, scale and departures; returns the weighted size of the departures. */
static float
blend_step(const Context *context, StepBrief *brief)
{
	static const EachGuide none;
	const float *weights = context->weights[brief->span];
	const float *paths = context->guides->paths[brief->step];
	float blend = weighted(weights, paths), scale = scale_at(context, brief->step);
	float *departures = brief->departures;

	/* So far out, trends part faster than any backtest showed, and the band must follow them. */
	if (brief->step > LAST_KNOWN_STEP)
	{
		FOR_PADDED(guide, GUIDES)
			departures[guide] = paths[guide] - blend;
		scale = fmaxf(scale, weighted_distance(departures, none, weights, GUIDES) *
								 (1 - (float) LAST_KNOWN_STEP / (float) brief->step));
	}
	FOR_PADDED(guide, GUIDES)
	{
		departures[guide] = clamp_float((paths[guide] - blend) * (1 / scale), -FARTHEST_DEPARTURE,
										FARTHEST_DEPARTURE);
		brief->inputs[guide] = 0.7f * squash(1.5f * departures[guide]);
	}
	brief->blend = blend;
	brief->scale = scale;
	return weighted_distance(departures, none, weights, PADDED(GUIDES));
}

/* The step if backtests reached it, or else the same phase of an earlier cycle. */
static int
tested_step(const Context *context, const StepBrief *brief)
{
	const Guides *guides = context->guides;
	int period = context->standard->periods[0], step = brief->step;
	int reach = LESSER(guides->reach, GREATER(span_start(brief->span + 1), guides->tested));

	if (step < reach)
		return step;
	return period > 0 && period <= reach ? reach - period + (step - reach) % period : reach - 1;
}

/* What is known of a few steps, besides each guide's departure. */
typedef struct Steps
{
	int step[FEW];
	float blend[FEW];
	float scale[FEW];
	float disagreement[FEW];
	float offset[FEW]; /* of the season */
	float span_error[FEW];
	float tested_error[FEW];
	float tested_scale[FEW];
	float trends[TRENDS][FEW];
} Steps;

static void
measure_step(const Context *context, StepBrief *brief, Steps *steps, int i)
{
	const Guides *guides = context->guides;
	const float *weights = context->weights[brief->span];
	int step = brief->step, tested = tested_step(context, brief);

	steps->disagreement[i] = blend_step(context, brief);
	steps->step[i] = step;
	steps->blend[i] = brief->blend;
	steps->scale[i] = brief->scale;
	steps->offset[i] =
		guides->seasons.kinds[SEASON_BOTH_ADDED].offset[context->standard->length + step];
	steps->span_error[i] = context->span_errors[brief->span];
	steps->tested_error[i] = weighted(weights, guides->step_errors[tested]);
	steps->tested_scale[i] = tested == step ? brief->scale : scale_at(context, tested);

	float lead = (float) (step + 1) / brief->scale;

	steps->trends[0][i] = brief->trends[0] = clamp_float(guides->drift * lead, -6, 6);
	steps->trends[1][i] = brief->trends[1] = clamp_float(guides->recent_drift * lead, -6, 6);
}

static void
describe_few(const Context *context, StepBrief *briefs, int count)
{
	const Standard standard = *context->standard;
	float period = (float) GREATER(standard.periods[0], 1), level = context->level;
	float last = standard.values[standard.length - 1], inputs[STEP_WIDTH - GUIDES][FEW];
	int reach = context->guides->reach;
	Steps steps = {0};

	for (int i = 0; i < count; i++)
		measure_step(context, &briefs[i], &steps, i);
	FOR_PADDED(i, FEW)
	{
		float distance = (float) LESSER(steps.step[i] + 1, LAST_KNOWN_STEP);
		float blend = steps.blend[i], scale = steps.scale[i], inverse = 1 / scale;
		int at = 0;

		inputs[at++][i] = logarithm(distance) - 2.3f;
		inputs[at++][i] = 3 / distance;
		inputs[at++][i] = squash(logarithm(distance / period));
		inputs[at++][i] = distance > period ? 1 : 0;
		inputs[at++][i] = 0.5f * log_ratio(distance, (float) standard.length) + 1;
		inputs[at++][i] = steps.step[i] >= reach ? 1 : 0;
		inputs[at++][i] = 2 * log_ratio(steps.tested_error[i], steps.tested_scale[i]);
		inputs[at++][i] = 2 * log_ratio(steps.span_error[i], scale);
		inputs[at++][i] = 0.7f * log_ratio(scale, 1) + 0.7f;
		inputs[at++][i] = log_ratio(scale, context->first_scale);
		inputs[at++][i] = squash(3 * steps.disagreement[i]);
		inputs[at++][i] = squash(steps.trends[0][i]);
		inputs[at++][i] = squash(steps.trends[1][i]);
		inputs[at++][i] = squash(blend);
		inputs[at++][i] = squash(blend * inverse * 0.5f);
		inputs[at++][i] = squash(steps.offset[i]);
		inputs[at++][i] = squash((blend - steps.offset[i] - level) * inverse);
		inputs[at++][i] = 2 * log_ratio(GREATER(blend - standard.zero, 0.05f),
										GREATER(level - standard.zero, 0.3f));
		inputs[at++][i] = 3 / (1 + GREATER(blend - standard.zero, 0) * inverse);
		inputs[at++][i] = 3 / (1 + GREATER(blend - standard.floor, 0) * inverse);
		inputs[at++][i] = 3 / (1 + GREATER(standard.ceiling - blend, 0) * inverse);
		inputs[at][i] = squash((last - blend) * inverse);
	}
	kernels->transpose(inputs[0], COUNT_OF(inputs), count, FEW, briefs->inputs + GUIDES,
					   sizeof(StepBrief) / sizeof(float));
}

static void
describe_span(const Context *context, Briefing *briefing, int span)
{
	StepBrief first;
	float *cursor = briefing->spans[span];

	first.step = span_start(span);
	first.span = span;

	float disagreement = blend_step(context, &first);

	put_penalties(&cursor, briefing->span_penalties[span]);
	for (int guide = 0; guide < GUIDES; guide++)
		put(&cursor, first.inputs[guide]);
	put(&cursor, squash(3 * disagreement));
	put(&cursor, first.step >= context->guides->reach);
	put(&cursor, log_ratio(first.scale, context->first_scale));
	put(&cursor, 2 * log_ratio(context->span_errors[span], first.scale));
}

WIDELY void
describe_future(const Context *context, const ForecastCase *item, Briefing *briefing)
{
	for (int span = 0; span < briefing->span_count; span++)
		describe_span(context, briefing, span);
	for (int step = 0, span = 0; step < item->horizon; step++)
	{
		span += span + 1 < SPANS && step == span_start(span + 1);
		if (item->actuals && isnan(item->actuals[step]))
			continue;

		StepBrief *brief = &briefing->steps[briefing->step_count++];

		brief->step = step;
		brief->span = span;
		brief->penalties[0] = briefing->next_penalties;
		brief->penalties[1] = briefing->overall_penalties;
		brief->penalties[2] = briefing->span_penalties[span];
	}
	for (int first = 0; first < briefing->step_count; first += FEW)
		describe_few(context, briefing->steps + first, LESSER(FEW, briefing->step_count - first));
}
