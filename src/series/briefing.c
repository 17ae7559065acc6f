#include "series/briefing.h"

#include <math.h>
#include <string.h>

#include "series/sums.h"

/* In deviations of the history: errors below this are rounding. */
#define LEAST_ERROR 2e-6f

/* In units of the scale. It keeps a guide that runs away from dragging the forecast along. */
#define FARTHEST_DEPARTURE 12.0f

/* The network has seen no steps past this one, so later ones are described as it is. */
#define LAST_KNOWN_STEP 1024

#define CELLS_A_SCALE (PATCH_CELLS * PATCHES_A_SCALE)
#define LONGEST_CELL 48

/* Steps are described this many at a time, in one vector. */
#define FEW WIDEST_VECTOR

const float penalty_rates[PENALTIES] = {2, 3, 3};

typedef struct Context
{
	const Standard *standard;
	const Guides *guides;
	EachGuide weights[SPANS];
	float span_errors[SPANS]; /* of the guides, so weighted */

	/* The scale of step h, from 1, is first_scale * h^growth, and grows more slowly when far. */
	float first_scale;
	float growth;
	float least_scale;
	float typical_scale;

	const float *adjusted; /* [length]: the values less their seasons */
	float level;		   /* the latest of those */
} Context;

/* About x when small, and never past 4. */
static inline float
squash(float x)
{
	return x / (1 + 0.25f * fabsf(x));
}

/* log(x) to about the precision of a float, for a positive normal x. It can be vectorised. */
static inline float
logarithm(float x)
{
	int32_t bits;

	memcpy(&bits, &x, sizeof bits);

	int32_t exponent = (bits - 0x3f3504f3) >> 23; /* leaves x between sqrt(1/2) and sqrt(2) */

	bits -= exponent * (1 << 23);
	memcpy(&x, &bits, sizeof x);

	float s = (x - 1) / (x + 1), square = s * s;

	return (float) exponent * (float) M_LN2 +
		   s * (2 + square * (2.0f / 3 + square * (0.4f + square * 0.295f)));
}

static float
log_ratio(float above, float below)
{
	return clamp_float(logarithm((above + LEAST_ERROR) / (below + LEAST_ERROR)), -5, 5);
}

static float
weighted(const float *weights, const float *errors)
{
	return sum_of_products(weights, errors, PADDED(GUIDES));
}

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

static float
scale_at(const Context *context, int step)
{
	float distance = (float) step + 1, tested = (float) context->guides->tested;

	if (distance <= tested)
		return context->first_scale * powf(distance, context->growth);
	return context->first_scale * powf(tested, context->growth) *
		   powf(distance / tested, clamp_float(context->growth, 0.1f, 0.5f));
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

/* Appends to an array of inputs. */
static inline void
put(float **cursor, float value)
{
	*(*cursor)++ = value;
}

/* Small differences in error matter most, so they are stretched. */
static void
put_penalties(float **cursor, const float *penalties)
{
	for (int guide = 0; guide < GUIDES; guide++)
		put(cursor, 3 * penalties[guide] / (0.7f + penalties[guide]) - 0.8f);
}

static void
put_periods(float **cursor, const Standard *standard)
{
	for (int i = 0; i < MAX_PERIODS; i++)
	{
		float period = (float) standard->periods[i];

		put(cursor, period > 0);
		put(cursor, standard->discovered[i]);
		put(cursor, squash(standard->evidence[i] / 2));
		put(cursor, period > 0 ? logf(period) - 2.5f - 2.5f * (float) i : 0);
		put(cursor, period > 0 ? LESSER(logf((float) standard->length / period), 4) - 1.5f : 0);
	}
	put(cursor, standard->periods[0] == 4);
	put(cursor, standard->periods[0] == 5);
	put(cursor, standard->periods[0] == 12);
}

/* How restless the adjusted series has been lately and for longer, and how its changes follow. */
static void
put_changes(float **cursor, const Context *context, Arena *arena)
{
	int count = LESSER(context->standard->length - 1, 512);
	const float *recent = context->adjusted + context->standard->length - count;
	float *changes = NEW(arena, float, count);

	for (int i = 0; i < count; i++)
		changes[i] = recent[i] - recent[i - 1];
	for (int window = 8; window <= 512; window *= 4)
	{
		int used = LESSER(window, count);
		const float *from = recent + count - used;

		put(cursor, 2 * log_ratio(mean_distance(from, from - 1, used), context->first_scale));
	}

	float squares = sum_of_products(changes, changes, count) + 1e-20f;

	put(cursor,
		3 * log_ratio(sqrtf(squares / (float) count), mean_distance(recent, recent - 1, count)) -
			1);
	for (int lag = 1; lag <= 2; lag++)
		put(cursor, 3 * sum_of_products(changes, changes + lag, count - lag) / squares);
	put(cursor, squash((recent[count - 1] - recent[-1]) / sqrtf(squares)));

	/* The variance of changes over several steps beside a random walk's, without the drift. */
	for (int lag = 3; lag <= 27; lag *= 3)
	{
		int pairs = count + 1 - lag;
		float drift = (recent[count - 1] - recent[-1]) / (float) count;
		float walk = GREATER(squares / (float) count - drift * drift, 0) * (float) lag;

		for (int i = 0; i < pairs; i++)
			changes[i] = recent[i + lag - 1] - recent[i - 1] - drift * (float) lag;
		put(cursor, pairs > lag
						? squash(2 * log_ratio(sqrtf(sum_of_products(changes, changes, pairs) /
													 (float) pairs),
											   sqrtf(walk)))
						: 0);
	}
}

/* The slope of the adjusted series over all of it, its last half and its last quarter. */
static void
put_slopes(float **cursor, const Context *context)
{
	for (int parts = 1; parts <= 4; parts *= 2)
	{
		int count = GREATER(LESSER(context->standard->length, 512) / parts, 2);
		const float *recent = context->adjusted + context->standard->length - count;
		float ramp[512], size = (float) count;

		for (int i = 0; i < count; i++)
			ramp[i] = (float) i - (size - 1) / 2;

		float slope = 12 * sum_of_products(ramp, recent, count) / (size * (size * size - 1));

		put(cursor, squash(slope * sqrtf(size) / context->first_scale));
	}
}

static void
summarize(const Context *context, Briefing *briefing, Arena *arena)
{
	const Standard *standard = context->standard;
	float *cursor = briefing->summary, scale = context->typical_scale;
	float length = (float) standard->length;

	put_penalties(&cursor, briefing->next_penalties);
	put_penalties(&cursor, briefing->overall_penalties);
	put_periods(&cursor, standard);
	put_changes(&cursor, context, arena);
	put_slopes(&cursor, context);
	put(&cursor, logf(LESSER(length, 2048)) - 4.5f);
	put(&cursor, 8 / length);
	put(&cursor, 0.7f * log_ratio(1, scale) - 1);
	put(&cursor, 4 * context->growth - 1);
	put(&cursor, standard->anchored);
	put(&cursor, standard->anchored ? logf(GREATER(-standard->zero, 0.1f)) - 1.5f : 0);
	put(&cursor, squash(standard->skew));
	put(&cursor, isfinite(standard->floor));
	put(&cursor, isfinite(standard->ceiling));
	put(&cursor, 3 * standard->lowest_share);
	put(&cursor, 3 * standard->highest_share);
	put(&cursor, 3 * standard->repeat_share);
	put(&cursor, 2 * sqrtf(standard->missing_share));
	put(&cursor, standard->present[standard->length - 2] - 1);
	put(&cursor, squash(context->level));
	put(&cursor, squash(8 * context->guides->drift / scale));
	put(&cursor, squash(4 * context->guides->recent_drift / scale));
}

/* Means over the cells of one scale, latest first. */
typedef struct Cells
{
	float values[CELLS_A_SCALE];
	float adjusted[CELLS_A_SCALE];
	float changes[CELLS_A_SCALE];
	float present[CELLS_A_SCALE];
} Cells;

/* Of points [first, end), which are not empty. */
static void
measure_cell(const Context *context, int first, int end, Cells *cells, int cell)
{
	static const float ones[LONGEST_CELL] = {[0 ... LONGEST_CELL - 1] = 1};
	const float *series[] = {context->standard->values + first, context->adjusted + first,
							 context->standard->present + first};
	const float *later = context->adjusted + GREATER(first, 1);
	float sums[] = {*series[0], *series[1], *series[2]}, share = 1 / (float) (end - first);

	if (end - first > 1)
	{
		kernels->dots(ones, series, COUNT_OF(series), end - first, sums);
		cells->changes[cell] = mean_distance(later, later - 1, end - GREATER(first, 1));
	}
	else
		cells->changes[cell] = first > 0 ? fabsf(later[0] - later[-1]) : 0;
	cells->values[cell] = sums[0] * share;
	cells->adjusted[cell] = sums[1] * share;
	cells->present[cell] = sums[2] * share;
}

static void
add_patches(const Context *context, Briefing *briefing, int cell_points, int first_place)
{
	int length = context->standard->length;
	int count = LESSER(CEIL_DIV(length, cell_points), CELLS_A_SCALE);
	float inputs[CELL_WIDTH][CELLS_A_SCALE];
	Cells cells = {0};

	for (int cell = 0, end = length; cell < count; cell++, end -= cell_points)
		measure_cell(context, GREATER(end - cell_points, 0), end, &cells, cell);
	for (int cell = 0; cell < CELLS_A_SCALE; cell++)
	{
		float away = (cells.adjusted[cell] - context->level) / context->typical_scale;

		inputs[0][cell] = squash(cells.values[cell]);
		inputs[1][cell] = 0.7f * squash(away);
		inputs[2][cell] = squash(0.1f * away);
		inputs[3][cell] = 0.7f * squash(cells.changes[cell] / context->first_scale);
		inputs[4][cell] = cells.present[cell] - 0.5f;
	}
	for (int first = 0; first < count; first += PATCH_CELLS)
	{
		float *patch = briefing->patches[briefing->patch_count];

		briefing->patch_places[briefing->patch_count++] = first_place + first / PATCH_CELLS;
		memset(patch, 0, PATCH_WIDTH * sizeof(float));
		kernels->transpose(inputs[0] + first, CELL_WIDTH, LESSER(PATCH_CELLS, count - first),
						   CELLS_A_SCALE, patch, CELL_WIDTH);
	}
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

static void
describe_steps(const Context *context, const ForecastCase *item, Briefing *briefing)
{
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
	summarize(&context, briefing, arena);
	add_patches(&context, briefing, 1, 0);
	if (standard.length > CELLS_A_SCALE)
		add_patches(&context, briefing, LESSER(GREATER(standard.periods[0], 4), LONGEST_CELL),
					PATCHES_A_SCALE);
	for (int span = 0; span < briefing->span_count; span++)
		describe_span(&context, briefing, span);
	describe_steps(&context, item, briefing);

	briefing->standard = standard;
	briefing->standard.values = briefing->standard.present = NULL;
	arena_release(arena, mark);
}
