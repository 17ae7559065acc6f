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
no_season(const Frame *frame)
{
	Season season = {NEW(frame->arena, float, frame->total),
					 NEW_ZEROED(frame->arena, float, frame->total), 0};

	for (int t = 0; t < frame->total; t++)
		season.gain[t] = 1;
	return season;
}

/* The mean over one period around each point, continued to the ends along the overall slope. */
WIDELY static float *
moving_level(const Frame *frame, const float *values, int period)
{
	int length = frame->length, half = period / 2, last = length - period;
	const double *totals = running_totals(values, length, frame->arena);
	float *level = NEW(frame->arena, float, length);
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

/*
 * For each point and one cycle more, the weighted sum of the values at its phase in other cycles.
 * Later cycles count for little where memory is short, so that backtests stay honest.
 */
static float *
sum_other_cycles(const Frame *frame, const float *values, const Folding *folding)
{
	int length = frame->length, period = folding->period;
	float keep = folding->keep, hindsight = keep >= 0.8f ? 1 : 0.05f;
	float *earlier = NEW(frame->arena, float, length + period);
	float *later = NEW(frame->arena, float, length);

	memset(earlier, 0, period * sizeof(float));
	for (int t = 0; t < length; t++)
		earlier[t + period] = keep * earlier[t] + values[t];
	memset(later + length - period, 0, period * sizeof(float));
	for (int t = length - 1; t >= period; t--)
		later[t - period] = keep * later[t] + values[t];
	for (int t = 0; t < length; t++)
		earlier[t] += hindsight * later[t];
	return earlier;
}

/* The season of the values' departures from their moving level. */
WIDELY static Season
fold(const Frame *frame, const float *values, const float *level, Folding folding)
{
	int length = frame->length, period = folding.period;
	int known = LESSER(length + period, frame->total);
	float zero = frame->standard->zero;
	Season season = no_season(frame);
	ArenaMark mark = arena_mark(frame->arena);
	float *departures = NEW(frame->arena, float, length), *bases = NEW(frame->arena, float, length);

	for (int t = 0; t < length; t++)
	{
		float weight = frame->standard->present[t] + 0.05f;

		departures[t] = weight * (values[t] - level[t]);
		bases[t] = folding.scaled ? weight * GREATER(level[t] - zero, 0.05f) : weight;
	}
	if (folding.blur > 0)
	{
		blur(frame, departures, folding.blur);
		blur(frame, bases, folding.blur);
	}

	const float *above = sum_other_cycles(frame, departures, &folding);
	const float *below = sum_other_cycles(frame, bases, &folding);

	for (int t = 0; t < known; t++)
		season.offset[t] = above[t] / (below[t] + 1e-12f);
	for (int t = known; t < frame->total; t++)
		season.offset[t] = season.offset[t - period];
	for (int t = 0; folding.scaled && t < frame->total; t++)
	{
		season.gain[t] = clamp_float(1 + season.offset[t], LEAST_GAIN, 1 / LEAST_GAIN);
		season.offset[t] = zero * (1 - season.gain[t]);
	}
	season.cycle = period;
	arena_release(frame->arena, mark);
	return season;
}

WIDELY float *
season_remove(const Season *season, const float *values, int length, Arena *arena)
{
	float *level = NEW(arena, float, length);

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

	for (int t = 0; t < frame->total; t++)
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
	float *calm = arena_copy(frame->arena, values, length, sizeof(float));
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

Seasons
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
