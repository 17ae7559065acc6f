#include "series/guides.h"

#include <math.h>
#include <string.h>

#include "series/recursion.h"
#include "series/sums.h"

#define BACKTESTS 14
#define ALWAYS_TESTED 24
#define SCORED_POINTS 160

#define GUIDES_AT_ONCE 10
_Static_assert(GUIDES % GUIDES_AT_ONCE == 0, "no guide is left over");

/* The guides, ready to forecast from the end of the history and from earlier origins. */
typedef struct Ensemble
{
	const Standard *standard;
	const Seasons *seasons;
	Smoothers smoothers;
	Recursion recursions[RECURSIONS];
	size_t replay_stride;
	SeasonKind recursion_seasons[RECURSIONS];
	int replayed; /* the latest points that the recursions have forecast */
	float median;

	int origins[BACKTESTS + 1]; /* the history's length, then earlier and earlier */
	int origin_count;
} Ensemble;

int
span_start(int span)
{
	static const int starts[SPANS + 1] = {0, 4, 10, 24, 36, 48, 72, 112, 176, 288, 448, 704, 1024};

	return starts[span];
}

int
spans_covering(int horizon)
{
	int spans = 1;

	while (spans < SPANS && span_start(spans) < horizon)
		spans++;
	return spans;
}

/* Whole cycles back where there are enough of them, since errors depend on the time of day. */
static void
choose_origins(Ensemble *ensemble)
{
	int length = ensemble->standard->length, period = ensemble->standard->periods[0];
	int room = GREATER(length * 3 / 5, 1);
	bool in_cycles = period >= 20 && room >= 6 * period;
	int stretch = GREATER(LESSER(room, GREATER(200, 6 * period)) - BACKTESTS, 0);

	ensemble->origins[ensemble->origin_count++] = length;
	for (int i = 1; i <= BACKTESTS; i++)
	{
		int back = in_cycles ? i * period : i + stretch * i * i / (BACKTESTS * BACKTESTS);

		if (back <= room)
			ensemble->origins[ensemble->origin_count++] = length - back;
	}
}

static Term
lag(int steps)
{
	return (Term){steps, 1, 0};
}

/* `day` and `week` stand for the two periods, whatever they are. */
static void
fit_recursions(Ensemble *ensemble, const RecursionPlan *plan, Arena *arena)
{
	const Standard *standard = ensemble->standard;
	const Seasons *seasons = ensemble->seasons;
	int length = standard->length, day = GREATER(standard->periods[0], 1);
	int week = standard->periods[1], longest = week > 0 ? week : day;
	int after_week = week > 0 ? week + 1 : 0, near = GREATER(day / 8, 1), cycle = GREATER(day, 6);
	const Term last = {1, 1, 0.5}, whole = {1, cycle, 0},
			   around_day = {day - near, 2 * near + 1, 0};
	const struct
	{
		SeasonKind season;
		bool despiked;
		RecursionShape shape;
	} table[RECURSIONS] = {
		/* clang-format off */
		/* The latest changes alone, which continue lines, curves and waves of any length. */
		{SEASON_NONE, false, {1, true, true,
			{lag(1), lag(2), lag(3), lag(4), {5, 2, 0}, {7, 4, 0}, {11, 8, 0}}}},
		/* Seasonal autoregressions of the values, and of the change from cycle to cycle. */
		{SEASON_NONE, true, {0, true, true,
			{last, lag(2), whole, lag(day), lag(day + 1), lag(2 * day), lag(2 * day + 1),
			 lag(week), lag(after_week)}}},
		{SEASON_NONE, false, {day, false, true,
			{last, {2, near, 0}, whole, lag(day), lag(day + 1), {day + 2, near, 0}, lag(2 * day),
			 lag(week), lag(after_week)}}},
		{SEASON_NONE, false, {day, false, true,
			{lag(day), {day, cycle, 0}, lag(2 * day), lag(3 * day), around_day, lag(week)}}},
		/* Autoregressions of what the seasons leave. */
		{SEASON_BOTH_ADDED, true, {0, true, true,
			{last, lag(2), whole, lag(day), lag(day + 1), {1, 4 * cycle, 0}, lag(2 * day),
			 around_day}}},
		{SEASON_BOTH_SCALED, true, {0, true, true,
			{last, {2, near, 0}, whole, lag(day), lag(day + 1), {1, 7 * cycle, 0}}}},
		{SEASON_SCALED, false, {1, true, true, {lag(1), lag(2), {3, cycle, 0}, lag(day)}}},
		/* The last cycle again, as it was or with its latest change continued. */
		{SEASON_NONE, false, {day, false, false, {lag(0)}}},
		{SEASON_NONE, false, {longest, week == 0, false, {lag(0)}}},
		{SEASON_NONE, false, {day, false, false,
			{{1, cycle, 0.5}, {day - near + 1, 2 * near - 1, 0.5}}}},
		{SEASON_NONE, false, {longest, false, false, {{1, 1, 0.6}, {1, cycle, 0.3}}}},
		/* clang-format on */
	};

	for (int i = 0; i < RECURSIONS; i++)
	{
		const float *values = table[i].despiked ? seasons->despiked : standard->values;

		if (table[i].season != SEASON_NONE)
			values = season_remove(&seasons->kinds[table[i].season], values, length, arena);
		ensemble->recursion_seasons[i] = table[i].season;
		ensemble->recursions[i].shape = table[i].shape;
		ensemble->recursions[i].values = values;
	}
	ensemble->replay_stride = PADDED(plan->reach);
	recursions_fit(ensemble->recursions, RECURSIONS, plan, arena);
}

static inline float
median_of_three(float a, float b, float c)
{
	return clamp_float(c, LESSER(a, b), GREATER(a, b));
}

/* For `count` times from `first`, the median of the values up to five periods before. Padded. */
static void
median_of_cycles(const float *values, int period, int first, int count, float *out)
{
	const float *back[5];

	for (int done = 0, run; done < count; done += run)
	{
		int t = first + done, cycles = t / period;

		if (cycles == 0)
		{
			out[done] = values[GREATER(first - 1, 0)];
			run = 1;
			continue;
		}
		run = cycles >= 5 ? count - done : LESSER(count - done, period - t % period);
		for (int i = 0; i < 5; i++)
			back[i] = values + t - (size_t) (i % cycles + 1) * period;
		FOR_PADDED(i, run)
		{
			float a = back[0][i], b = back[1][i], c = back[2][i], d = back[3][i];
			float low = GREATER(LESSER(a, b), LESSER(c, d));
			float high = LESSER(GREATER(a, b), GREATER(c, d));

			out[done + i] = median_of_three(low, high, back[4][i]);
		}
	}
}

/* Puts back the season that was taken out for a recursion. */
static void
add_season(const Ensemble *ensemble, int recursion, const float *levels, int first, int count,
		   float *out)
{
	const Season *season = &ensemble->seasons->kinds[ensemble->recursion_seasons[recursion]];
	const float *gain = season->gain + first, *offset = season->offset + first;

	FOR_PADDED(i, count)
		out[i] = levels[i] * gain[i] + offset[i];
}

/* Writes `count` steps of every guide from the origin with this index, in order and padded. */
static void
forecast_from(const Ensemble *ensemble, int index, int count, float *out, size_t stride)
{
	int origin = ensemble->origins[index];
	float median = ensemble->median;

	smoothers_forecast(&ensemble->smoothers, &ensemble->smoothers.states[index], origin, count, out,
					   stride);
	out += (size_t) SMOOTHERS * stride;
	for (int i = 0; i < RECURSIONS; i++, out += stride)
	{
		const Recursion *own = &ensemble->recursions[i];

		add_season(ensemble, i,
				   index > 0 ? own->replays + (index - 1) * ensemble->replay_stride : own->future,
				   origin, count, out);
	}
	for (int which = 0; which < MAX_PERIODS; which++, out += stride)
	{
		int period = GREATER(ensemble->standard->periods[which], 1);

		median_of_cycles(ensemble->standard->values, period, origin, LESSER(period, count), out);
		for (int step = period; step < count; step++)
			out[step] = out[step - period];
	}
	FOR_PADDED(step, count)
		out[step] = median;
}

/* From [GUIDES, PADDED(steps)]. */
static EachGuide *
by_step(const float *by_guide, int steps, Arena *arena)
{
	EachGuide *rows = NEW_ZEROED(arena, EachGuide, steps);

	kernels->transpose(by_guide, GUIDES, steps, PADDED(steps), rows[0], COUNT_OF(rows[0]));
	return rows;
}

/* Weights that sum to 1 and favour the latest of the last `count` points. */
static float *
recency_weights(const Standard *standard, int count, Arena *arena)
{
	float *weights = NEW_ZEROED(arena, float, count + 2 * WIDEST_VECTOR) + WIDEST_VECTOR;
	const float *present = standard->present + standard->length - count;
	float memory = (float) LESSER(count + 2, GREATER(24, 2 * standard->periods[0]));
	float weight = 1, total = 0;

	for (int i = count - 1; i >= 0; i--)
	{
		total += weights[i] = (weight + 0.05f) * present[i];
		weight *= 1 - 1 / memory;
	}
	for (int i = 0; i < count; i++)
		weights[i] /= total;
	return weights;
}

static void
score_next_steps(const Ensemble *ensemble, const SmootherPlan *plan, float *errors)
{
	int count = plan->scored, first = ensemble->standard->length - count;
	const float *actual = ensemble->standard->values + first;
	float expected[SCORED_POINTS + WIDEST_VECTOR];

	memset(errors, 0, sizeof(EachGuide));
	memcpy(errors, ensemble->smoothers.errors, sizeof ensemble->smoothers.errors);
	for (int guide = SMOOTHERS; guide < GUIDES; guide++)
	{
		int i = guide - SMOOTHERS, which = i - RECURSIONS;

		if (i < RECURSIONS)
			add_season(ensemble, i, ensemble->recursions[i].expected + ensemble->replayed - count,
					   first, count, expected);
		else if (which < MAX_PERIODS)
			median_of_cycles(ensemble->standard->values,
							 GREATER(ensemble->standard->periods[which], 1), first, count,
							 expected);
		else
			for (int t = 0; t < count; t++)
				expected[t] = ensemble->median;
		errors[guide] = weighted_distance(actual, expected, plan->weights, count);
	}

	/* The median has seen the points that it is scored on, which matters when they are few. */
	errors[GUIDES - 1] += 2 / powf((float) ensemble->standard->length, 2);
}

/* Sums each guide's weighted errors by step into step_errors, and returns each step's weight. */
static float *
backtest(const Ensemble *ensemble, Guides *guides, Arena *arena)
{
	const Standard *standard = ensemble->standard;
	size_t width = PADDED(guides->reach);
	float *paths = NEW_ZEROED(arena, float, GUIDES *width);
	float *errors = NEW_ZEROED(arena, float, GUIDES *width);
	float *totals = NEW_ZEROED(arena, float, width), *weights = padded_floats(arena, width);
	float recency = 1;

	for (int index = 1; index < ensemble->origin_count; index++)
	{
		int origin = ensemble->origins[index];
		int count = LESSER(guides->reach, standard->length - origin);
		const float *actual = standard->values + origin, *present = standard->present + origin;

		forecast_from(ensemble, index, count, paths, width);
		FOR_PADDED(step, count)
		{
			weights[step] = (float) ((int) step < count) * recency * (present[step] + 0.01f);
			totals[step] += weights[step];
		}
		for (size_t first = 0; first < GUIDES * width; first += GUIDES_AT_ONCE * width)
			FOR_PADDED(step, count)
			{
				float weight = weights[step], value = actual[step];

				for (size_t at = first + step, i = 0; i < GUIDES_AT_ONCE; i++, at += width)
				{
					float error = weight * fabsf(value - paths[at]);

					/* Past the count, a path may be anything. */
					errors[at] += weight > 0 ? error : 0;
				}
			}
		recency *= 0.92f;
	}
	guides->step_errors = by_step(errors, guides->reach, arena);
	return totals;
}

static void
average_steps(const Guides *guides, const float *totals, int first, int end, float *errors)
{
	float weight = 0;

	FOR_PADDED(guide, GUIDES)
		errors[guide] = 0;
	for (int step = first; step < end; step++)
	{
		weight += totals[step];
		FOR_PADDED(guide, GUIDES)
			errors[guide] += guides->step_errors[step][guide];
	}
	FOR_PADDED(guide, GUIDES)
		errors[guide] /= weight;
}

static void
summarize_errors(Guides *guides, const float *totals, int spans)
{
	int reach = guides->reach;

	guides->tested = LESSER(reach, ALWAYS_TESTED);
	average_steps(guides, totals, 0, guides->tested, guides->overall_errors);
	for (int span = 0; span < spans; span++)
		if (span_start(span) < reach)
			average_steps(guides, totals, span_start(span), LESSER(span_start(span + 1), reach),
						  guides->span_errors[span]);
		else
			memcpy(guides->span_errors[span], guides->span_errors[span - 1], sizeof(EachGuide));
	for (int step = 0; step < reach; step++)
		FOR_PADDED(guide, GUIDES)
			guides->step_errors[step][guide] *= 1 / totals[step];
}

static float
recent_median(const Standard *standard)
{
	int count = LESSER(standard->length, LESSER(GREATER(16, standard->length / 3), 96));

	return median_of_few(standard->values + standard->length - count, count);
}

WIDELY Guides *
guides_for(const Standard *standard, int horizon, Arena *arena)
{
	Guides *guides = NEW(arena, Guides, 1);
	Ensemble ensemble = {.standard = standard, .seasons = &guides->seasons};
	int length = standard->length, spans = spans_covering(horizon);

	choose_origins(&ensemble);

	/* A step is tested if a few origins reach it. */
	int farthest = length - ensemble.origins[GREATER(ensemble.origin_count - 3, 1)];
	int scored = LESSER(GREATER(length - 2, 1), SCORED_POINTS);
	SmootherPlan plan = {.origins = ensemble.origins,
						 .origin_count = ensemble.origin_count,
						 .weights = recency_weights(standard, scored, arena),
						 .scored = scored};

	guides->reach = LESSER(farthest, GREATER(span_start(spans), ALWAYS_TESTED));
	plan.steps = GREATER(horizon, guides->reach);
	guides->seasons = estimate_seasons(standard, plan.steps, arena);

	ensemble.smoothers = smoothers_run(standard, ensemble.seasons, &plan, arena);
	ensemble.median = recent_median(standard);
	ensemble.replayed = GREATER(scored, length - ensemble.origins[ensemble.origin_count - 1]);
	fit_recursions(&ensemble,
				   &(RecursionPlan){length, plan.steps, ensemble.replayed, ensemble.origins + 1,
									ensemble.origin_count - 1, guides->reach},
				   arena);
	score_next_steps(&ensemble, &plan, guides->next_errors);

	float *paths = NEW(arena, float, (size_t) GUIDES *PADDED(horizon));

	forecast_from(&ensemble, 0, horizon, paths, PADDED(horizon));
	guides->paths = by_step(paths, horizon, arena);
	summarize_errors(guides, backtest(&ensemble, guides, arena), spans);
	guides->drift = ensemble.smoothers.states[0].trend[SMOOTHER_DRIFT + 1];
	guides->recent_drift = ensemble.smoothers.states[0].trend[SMOOTHER_DAMPED];
	return guides;
}
