#include "series/seasons.h"

#include <math.h>
#include <string.h>

#include "series/sums.h"

/* Mean absolute errors from the usual season, past which a value is an outlier. */
#define OUTLIER 4.0f
#define LEAST_GAIN 0.1f

/* How to average the cycles of one period. */
typedef struct Folding
{
	int period;
	float keep; /* a cycle's weight beside that of the next */
	int blur;	/* the neighbouring phases on each side that are averaged in */
	bool scaled;
} Folding;

typedef struct Frame
{
	const Standard *standard;
	int length;
	int total; /* with the horizon */
	Arena *arena;
} Frame;

static Season
new_season(const Frame *frame, int cycle)
{
	return (Season){padded_floats(frame->arena, frame->total),
					padded_floats(frame->arena, frame->total), cycle};
}

static Season
no_season(const Frame *frame)
{
	Season season = new_season(frame, 0);

	FOR_PADDED(t, frame->total)
	{
		season.gain[t] = 1;
		season.offset[t] = 0;
	}
	return season;
}

/* The mean over one period around each point, continued to the ends along the overall slope. */
WIDELY static float *
moving_level(const Frame *frame, const float *values, int period)
{
	int length = frame->length, half = period / 2, last = length - period;
	const double *totals = running_totals(values, length, frame->arena);
	float *level = padded_floats(frame->arena, length);
	double share = 1.0 / period;
	float slope = (float) ((totals[length] - totals[last] - totals[period]) * share / last);
	float lean = period % 2 == 0 ? slope / 2 : 0;

	for (int start = 0; start <= last; start++)
		level[start + half] = (float) ((totals[start + period] - totals[start]) * share) + lean;
	for (int t = 0; t < half; t++)
		level[t] = level[half] - slope * (float) (half - t);
	for (int t = last + half + 1; t < length; t++)
		level[t] = level[last + half] + slope * (float) (t - last - half);
	return level;
}

static void
blur(const Frame *frame, float *values, int side)
{
	const double *totals = running_totals(values, frame->length, frame->arena);

	for (int t = 0; t < frame->length; t++)
	{
		int first = GREATER(t - side, 0), end = LESSER(t + side + 1, frame->length);

		values[t] = (float) (totals[end] - totals[first]) / (float) (end - first);
	}
}

/* The season of the values' departures from their moving level. */
WIDELY static Season
fold(const Frame *frame, const float *values, const float *level, Folding folding)
{
	int length = frame->length, period = folding.period;
	float zero = frame->standard->zero;
	const float *present = frame->standard->present;
	Season season = new_season(frame, period);
	ArenaMark mark = arena_mark(frame->arena);
	float *departures = padded_floats(frame->arena, length);
	float *bases = padded_floats(frame->arena, length);
	float *ratios = padded_floats(frame->arena, GREATER(length + period, frame->total));

	FOR_PADDED(t, length)
	{
		float weight = present[t] + 0.05f;

		departures[t] = weight * (values[t] - level[t]);
		bases[t] = folding.scaled ? weight * GREATER(level[t] - zero, 0.05f) : weight;
	}
	if (folding.blur > 0)
	{
		blur(frame, departures, folding.blur);
		blur(frame, bases, folding.blur);
	}

	/* Later cycles count for little where memory is short, so that backtests stay honest. */
	kernels->series->divide_cycles(&(CycleRatio){
		departures, bases, length, period, folding.keep, folding.keep >= 0.8f ? 1 : 0.05f,
		NEW(frame->arena, float, cycle_ratio_space(length, period)), ratios});
	for (int t = length + period; t < frame->total; t++)
		ratios[t] = ratios[t - period];
	FOR_PADDED(t, frame->total)
	{
		float gain = clamp_float(1 + ratios[t], LEAST_GAIN, 1 / LEAST_GAIN);

		season.gain[t] = folding.scaled ? gain : 1;
		season.offset[t] = folding.scaled ? zero * (1 - gain) : ratios[t];
	}
	arena_release(frame->arena, mark);
	return season;
}

WIDELY float *
season_remove(const Season *season, const float *values, int length, Arena *arena)
{
	float *level = padded_floats(arena, length);

	for (int t = 0; t < length; t++)
		level[t] = (values[t] - season->offset[t]) / season->gain[t];
	return level;
}

/* Adds the season of a longer period to `inner`. */
static Season
fold_again(const Frame *frame, const float *values, const Season *inner, Folding folding)
{
	const float *rest = season_remove(inner, values, frame->length, frame->arena);
	Season both = fold(frame, rest, moving_level(frame, rest, folding.period), folding);

	FOR_PADDED(t, frame->total)
	{
		both.offset[t] = both.offset[t] * inner->gain[t] + inner->offset[t];
		both.gain[t] = GREATER(both.gain[t] * inner->gain[t], LEAST_GAIN * LEAST_GAIN);
	}
	both.cycle = folding.period % inner->cycle == 0 ? folding.period : 0;
	return both;
}

/* What each value would be, going by its level and its phase in other cycles. */
static float *
usual_values(const Frame *frame, const float *values, const float *level, int period)
{
	float *usual = fold(frame, values, level, (Folding){period, 0.9f, 0, false}).offset;

	for (int t = 0; t < frame->length; t++)
		usual[t] += level[t];
	return usual;
}

/*
 * A large spike bends the level and the season around it, and makes its neighbours look wrong.
 * So the largest are taken out first, and the rest judged without them.
 */
static const float *
despike(const Frame *frame, const float *level, int period)
{
	int length = frame->length;
	const float *values = frame->standard->values;
	float *calm = arena_copy(frame->arena, values, PADDED(length), sizeof(float));
	float *usual = usual_values(frame, calm, level, period),
		  *misses = NEW(frame->arena, float, length);
	float limit = OUTLIER * mean_distance(calm, usual, length);

	for (int pass = 0; pass < 2; pass++)
	{
		for (int t = 0; t < length; t++)
			misses[t] = fabsf(calm[t] - usual[t]);

		float largest = kernels->maximum(misses, length);

		if (largest <= 3 * limit)
			break;
		for (int t = 0; t < length; t++)
			calm[t] = misses[t] > 0.6f * largest ? usual[t] : calm[t];
		usual = usual_values(frame, calm, moving_level(frame, calm, period), period);
		limit = OUTLIER * mean_distance(calm, usual, length);
	}
	for (int t = 0; t < length; t++)
		usual[t] = clamp_float(values[t], usual[t] - limit, usual[t] + limit);
	return usual;
}

static bool
can_fold(int period, int length)
{
	return period > 0 && length >= period + period / 3 + 2;
}

WIDELY Seasons
estimate_seasons(const Standard *standard, int horizon, Arena *arena)
{
	Frame frame = {standard, standard->length, standard->length + horizon, arena};
	int first = standard->periods[0], second = standard->periods[1];
	Seasons seasons = {.kinds[SEASON_NONE] = no_season(&frame), .despiked = standard->values};
	Season *kinds = seasons.kinds;

	if (!can_fold(first, frame.length))
	{
		for (int kind = 1; kind < SEASON_KINDS; kind++)
			kinds[kind] = kinds[SEASON_NONE];
		return seasons;
	}

	const float *raw = standard->values, *raw_level = moving_level(&frame, raw, first);
	const float *values = seasons.despiked = despike(&frame, raw_level, first);
	const float *level = moving_level(&frame, values, first);

	kinds[SEASON_ADDED] = fold(&frame, values, level, (Folding){first, 0.9f, 0, false});
	kinds[SEASON_SCALED] = fold(&frame, values, level, (Folding){first, 0.85f, first / 200, true});
	kinds[SEASON_RECENT] = fold(&frame, raw, raw_level, (Folding){first, 0.45f, 0, false});
	if (!can_fold(second, frame.length))
	{
		kinds[SEASON_BOTH_ADDED] =
			fold(&frame, values, level, (Folding){first, 0.97f, (first + 14) / 24, false});
		kinds[SEASON_BOTH_SCALED] = fold(&frame, raw, raw_level, (Folding){first, 0.65f, 0, true});
		return seasons;
	}

	/* A week of hours repeats step for step; a year of days only roughly. */
	bool nested = second % first == 0;

	kinds[SEASON_BOTH_ADDED] =
		fold_again(&frame, values, &kinds[SEASON_ADDED],
				   (Folding){second, 0.9f, nested ? first / 96 : second / 36, false});
	kinds[SEASON_BOTH_SCALED] =
		fold_again(&frame, values, &kinds[SEASON_SCALED],
				   (Folding){second, 0.75f, nested ? first / 200 : second / 200, true});
	return seasons;
}
