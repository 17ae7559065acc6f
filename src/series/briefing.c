/* Weighs the guides and sets the scale, in terms of which the rest is described. */
#include "series/briefing_context.h"

const float penalty_rates[PENALTIES] = {2, 3, 3};

/*
 * The logarithm of each error over the least of them. In a short history a small lead is mostly
 * luck, so it counts for less.
 */
static void
set_penalties(const Context *context, const float *errors, float *penalties)
{
	float slack = LEAST_ERROR + context->least_scale + context->standard->doubt;
	float length = (float) context->standard->length;

	FOR_PADDED(guide, GUIDES)
		penalties[guide] = (int) guide < GUIDES ? -errors[guide] : -INFINITY;

	float least = -kernels->maximum(penalties, PADDED(GUIDES));

	FOR_PADDED(guide, GUIDES)
	{
		float penalty = logarithm(clamp_float((errors[guide] + slack) / (least + slack), 1, 400));
		float evidence = length + 25 * penalty;

		penalties[guide] = penalty * (evidence / (evidence + 60));
	}
}

static void
weigh_guides(Context *context, Briefing *briefing)
{
	const Guides *guides = context->guides;

	set_penalties(context, guides->next_errors, briefing->next_penalties);
	set_penalties(context, guides->overall_errors, briefing->overall_penalties);
	for (int span = 0; span < briefing->span_count; span++)
	{
		float *weights = context->weights[span];

		set_penalties(context, guides->span_errors[span], briefing->span_penalties[span]);
		FOR_PADDED(guide, GUIDES)
			weights[guide] = ((int) guide < GUIDES ? 0 : -INFINITY) -
							 penalty_rates[0] * briefing->next_penalties[guide] -
							 penalty_rates[1] * briefing->overall_penalties[guide] -
							 penalty_rates[2] * briefing->span_penalties[span][guide];
	}
	kernels->softmax(context->weights[0], briefing->span_count, PADDED(GUIDES), PADDED(GUIDES), 1);
	for (int span = 0; span < briefing->span_count; span++)
		context->span_errors[span] = weighted(context->weights[span], guides->span_errors[span]);
}

static float
mean_change(const Standard *standard, int lag, int latest)
{
	int count = LESSER(standard->length - lag, latest);
	const float *recent = standard->values + standard->length - count;

	return mean_distance(recent, recent - lag, count);
}

/* A series that often stands still may have no recent errors, but it has moved before. */
static float
least_scale(const Standard *standard)
{
	float change = mean_change(standard, 1, standard->length);

	for (int i = 0; i < MAX_PERIODS && standard->periods[i] > 0; i++)
		change = fminf(change, mean_change(standard, standard->periods[i], standard->length));
	return 0.3f * change * standard->repeat_share * standard->repeat_share;
}

static void
set_scale(Context *context)
{
	const Guides *guides = context->guides;

	/* A handful of points can be fitted by luck. */
	float luck = 27 / powf((float) context->standard->length, 4);
	float least = LEAST_ERROR + context->least_scale + (luck > 1e-4f ? luck : 0);
	float next =
		fmaxf(weighted(context->weights[0], guides->next_errors) + least, context->standard->doubt);
	float overall = weighted(context->weights[0], guides->overall_errors) + least;
	float middle = GREATER((float) guides->tested * 0.42f, 2);

	context->first_scale = GREATER(next, overall / middle);
	context->growth = GREATER(logf(overall / context->first_scale) / logf(middle), 0);
	context->typical_scale = sqrtf(context->first_scale * GREATER(overall, next));
}

WIDELY void
brief_case(const ForecastCase *item, Briefing *briefing, Arena *arena)
{
	int steps = 0;

	for (int step = 0; step < item->horizon; step++)
		steps += !item->actuals || !isnan(item->actuals[step]);
	briefing->steps = NEW(arena, StepBrief, steps);
	briefing->step_count = briefing->patch_count = 0;
	briefing->span_count = spans_covering(item->horizon);

	ArenaMark mark = arena_mark(arena);
	Standard standard = standardize(item, arena);
	Context context = {.standard = &standard,
					   .guides = guides_for(&standard, item->horizon, arena),
					   .least_scale = least_scale(&standard)};
	const Season *season = &context.guides->seasons.kinds[SEASON_BOTH_ADDED];
	const float *errors = context.guides->next_errors;

	/* A season that only adds noise would hide how the series moves. */
	if (errors[SEASON_BOTH_ADDED * SMOOTHER_SPEEDS + 1] > errors[SEASON_NONE * SMOOTHER_SPEEDS + 1])
		season = &context.guides->seasons.kinds[SEASON_NONE];
	context.adjusted = season_remove(season, standard.values, standard.length, arena);
	context.level = context.adjusted[standard.length - 1];

	weigh_guides(&context, briefing);
	set_scale(&context);
	describe_history(&context, briefing, arena);
	describe_future(&context, item, briefing);

	briefing->standard = standard;
	briefing->standard.values = briefing->standard.present = NULL;
	arena_release(arena, mark);
}
