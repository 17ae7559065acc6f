#include "series/standard.h"

#include <math.h>

#include "series/cycles.h"
#include "series/sums.h"

/* Further from zero than this many deviations, a series' sign and size say nothing about it. */
#define ANCHOR_REACH 100

/* In steps. The guides' autoregressions cannot reach back to a copy this far away. */
#define SHORT_GAP 8
#define NEAREST_COPY 32

#define STRAIGHT (-1)
#define RECENT_STEPS 128

/* Up to this many values, this many times further off than all the others, are faults. */
#define MOST_FREAKS 3
#define FREAK_DISTANCE 6
#define FEWEST_BESIDE_FREAK 10

/* The last value is kept within this many times the range of the others. */
#define LAST_REACH 3

/* Sets the centre and the spread, and with the spread's sign, which way is up. */
static void
measure(Standard *standard, const double *values, int length)
{
	Range range = range_of(values, length);
	double last = values[length - 1], lowest = range.least, highest = range.most, sums[4];

	sum_powers(values, length, last, 1, sums);

	double count = sums[0], mean = last + sums[1] / count, inverse = 1 / (highest - lowest);

	sum_powers(values, length, mean, inverse, sums);

	double variance = sums[2] / count, deviation = sqrt(variance) / inverse;
	double skew = sums[3] / count / (variance * sqrt(variance));
	double upward = fabs(skew) > 1e-4 ? skew : last != values[0] ? last - values[0] : last - mean;

	standard->anchored = (lowest >= 0 || highest <= 0) && fabs(mean) < ANCHOR_REACH * deviation;
	standard->centre = mean;
	standard->spread = copysign(deviation, standard->anchored ? mean : upward);
	standard->skew = (float) (standard->spread > 0 ? skew : -skew);
	standard->lowest = standard->spread > 0 ? lowest : highest;
	standard->highest = standard->spread > 0 ? highest : lowest;
	standard->missing_share = (float) (1 - count / length);
}

/* Whether spikes at these times come back with an implied period, or at even intervals. */
static bool
spikes_recur(const int *times, int count, const double *periods)
{
	for (int i = 1; i < count; i++)
		for (int which = 0; which < MAX_PERIODS; which++)
			if (fabs(times[i] - times[i - 1] - periods[which]) <= 0.02 * periods[which])
				return true;
	return count == 3 && times[1] - times[0] == times[2] - times[1] && times[1] - times[0] > 1;
}

/*
 * A slip of the keyboard, or a sentinel such as 1e9, would drown the rest of the series. Returns
 * a copy of the values with these pulled in, or NULL if there are none.
 */
static const double *
without_freaks(const ForecastCase *item, const double *values, Arena *arena)
{
	int length = item->length, times[MOST_FREAKS], freaks = 0, others = 0;
	double last = values[length - 1], farthest = 0, lowest = last, highest = last;

	for (int t = 0; t < length; t++)
		farthest = fabs(values[t] - last) > farthest ? fabs(values[t] - last) : farthest;
	for (int t = 0; t < length; t++)
		if (fabs(values[t] - last) > farthest / FREAK_DISTANCE)
		{
			if (freaks == MOST_FREAKS)
				return NULL;
			times[freaks++] = t;
		}
		else if (!isnan(values[t]))
		{
			lowest = LESSER(lowest, values[t]);
			highest = GREATER(highest, values[t]);
			others++;
		}
	if (others < FEWEST_BESIDE_FREAK * freaks || lowest == highest ||
		spikes_recur(times, freaks, item->periods))
		return NULL;

	double *tamed = arena_copy(arena, values, length, sizeof(double));

	for (int i = 0; i < freaks; i++)
		tamed[times[i]] = values[times[i]] < lowest ? lowest : highest;
	return tamed;
}

/* A wild last value may be a new level, so it stays wild, but no longer drowns the rest. */
static const double *
with_last_in_reach(const double *values, int length, Arena *arena)
{
	Range others = range_of(values, length - 1);
	double reach = LAST_REACH * (others.most - others.least);
	double last = fmin(fmax(values[length - 1], others.least - reach), others.most + reach);

	if (last == values[length - 1] || reach == 0 || length <= FEWEST_BESIDE_FREAK)
		return NULL;

	double *tamed = arena_copy(arena, values, length, sizeof(double));

	tamed[length - 1] = last;
	return tamed;
}

/* The share of the values that are at `bound`; *visits is how often the series arrives there. */
static float
share_at(const Standard *standard, float bound, int *visits)
{
	const float *values = standard->values;
	int count = values[0] == bound, arrivals = count;

	for (int t = 1; t < standard->length; t++)
	{
		count += values[t] == bound;
		arrivals += (values[t] == bound) & (values[t - 1] != bound);
	}
	*visits = arrivals;
	return (float) count / (float) standard->length;
}

static float
standard_value(const Standard *standard, double original)
{
	return (float) ((original - standard->centre) * (1 / standard->spread));
}

static void
find_bounds(Standard *standard)
{
	const float *values = standard->values;
	float lowest = standard_value(standard, standard->lowest);
	float highest = standard_value(standard, standard->highest);
	float zero = (float) (-standard->centre / standard->spread);
	int repeats = 0, low_visits, high_visits;

	for (int t = 1; t < standard->length; t++)
		repeats += values[t] == values[t - 1];
	standard->repeat_share = (float) repeats / (float) (standard->length - 1);
	standard->lowest_share = share_at(standard, lowest, &low_visits);
	standard->highest_share = share_at(standard, highest, &high_visits);

	float at_lowest = standard->lowest_share * (float) standard->length;
	float at_highest = standard->highest_share * (float) standard->length;
	bool rests_on_zero = standard->anchored && lowest - zero < 1e-6f && at_lowest > 1.5f;
	bool floored = low_visits >= 2 && at_lowest > 7.5f && standard->lowest_share > 0.15f;
	bool capped = high_visits >= 3 && at_highest > 11.5f && standard->highest_share > 0.15f;

	standard->floor = floored || rests_on_zero ? lowest : -INFINITY;
	standard->ceiling = capped ? highest : INFINITY;
	standard->zero =
		standard->anchored ? LESSER(zero, lowest - 0.05f) : lowest - (floored ? 0.05f : 2);
}

/*
 * A smooth or repeated filling of a long gap would make the series look perfectly predictable.
 * So it takes its changes from whole cycles further back than it is long, if there are any.
 */
static int
lag_for_gap(int gap, int before, int cycle)
{
	int step = GREATER(cycle, 1);
	int far = ROUND_UP(GREATER(GREATER(gap + 1, 2 * cycle), NEAREST_COPY), step);

	if (gap <= SHORT_GAP)
		return cycle;
	return before >= step ? LESSER(far, before / step * step) : before;
}

/* Repeats the changes of `lag` steps before, or none if that is 0, and tilts them to meet `after`.
 */
static void
bridge(float *values, int before, int after, int lag)
{
	float end = values[after];

	for (int t = before + 1; t <= after; t++)
		values[t] = values[t - 1] + (lag > 0 ? values[t - lag] - values[t - lag - 1] : 0);

	float miss = end - values[after];

	for (int t = before + 1; t < after; t++)
		values[t] += miss * (float) (t - before) / (float) (after - before);
	values[after] = end;
}

/* `cycle` is a period, 0 for none, or STRAIGHT. Gaps too early for their lag stay as they are. */
static void
fill_gaps(float *values, const float *present, int length, int cycle)
{
	for (int before = 0, after = 1; after < length; after++)
	{
		if (present[after] == 0)
			continue;

		int gap = after - before - 1;
		int lag = gap > 0 && cycle != STRAIGHT ? lag_for_gap(gap, before, cycle) : 0;

		if (gap > 0 && before >= lag)
			bridge(values, before, after, lag);
		before = after;
	}
}

/* Refills the gaps that have no cycle before them from the cycle after. */
static void
fill_early_gaps(float *values, const float *present, int length, int lag)
{
	for (int t = 1; t < length - lag && (t <= lag || present[t] == 0); t++)
		if (present[t] == 0 && present[t + lag] > 0)
			values[t] = values[t + lag] + values[t - 1] - values[t - 1 + lag];
}

/* The mean square of the change over `lag` steps of the changes over `span`, where all is known. */
static float
change_mismatch(const Standard *standard, int lag, int span)
{
	const float *x = standard->values, *present = standard->present;
	float sum = 0, count = 0;

	for (int t = lag + span; t < standard->length; t++)
	{
		float known = present[t] * present[t - span] * present[t - lag] * present[t - lag - span];
		float change = x[t] - x[t - span] - (lag > 0 ? x[t - lag] - x[t - lag - span] : 0);

		sum += known * change * change;
		count += known;
	}
	return count >= 3 ? sum / count : INFINITY;
}

/* The period whose earlier cycles fill gaps better than a straight line does; else 0. */
static int
filling_lag(const Standard *standard)
{
	int span = GREATER(standard->periods[0] / 4, 1), best = 0;
	float least = change_mismatch(standard, 0, span);

	for (int i = 0; i < MAX_PERIODS && standard->periods[i] > 0; i++)
	{
		int period = standard->periods[i];
		float mismatch = change_mismatch(standard, period, span);

		if (mismatch < 0.9f * least && standard->length >= 3 * period)
		{
			least = mismatch;
			best = period;
		}
	}
	return best;
}

/* Errors on filled values prove little, so the real values' changes stand in for them. */
static float
doubt_from_gaps(const Standard *standard, int lag)
{
	int recent = LESSER(standard->length, RECENT_STEPS);
	float change = fminf(change_mismatch(standard, 0, 1), change_mismatch(standard, lag, 1));
	float filled = 1;

	/* Changes that hardly differ are a slope, and no cause for doubt. */
	change = fminf(change, 4 * change_mismatch(standard, 1, 1));
	for (int t = standard->length - recent; t < standard->length; t++)
		filled -= standard->present[t] / (float) recent;
	return isfinite(change) ? 0.55f * sqrtf(change) * filled * filled * filled * filled : 0;
}

bool
history_varies(const double *values, int length)
{
	for (int t = 1; t < length; t++)
		if (values[t] != values[0] && !isnan(values[t]))
			return true;
	return false;
}

bool
history_is_anchored(const double *values, int length)
{
	Standard standard;

	measure(&standard, values, length);
	return standard.anchored;
}

void
replace_values(ForecastCase *item, double *values)
{
	if (!history_varies(values, item->length))
		values[0] += 1e-12 * (1 + fabs(values[0]));
	item->values = values;
	item->actuals = item->actuals ? values + item->length : NULL;
}

WIDELY Standard
standardize(const ForecastCase *item, Arena *arena)
{
	int length = item->length;
	float *values = padded_floats(arena, length), *present = padded_floats(arena, length);
	Standard standard = {.length = length, .values = values, .present = present};
	const double *given = item->values;

	measure(&standard, given, length);

	/* A covariate may be the cause of a spike. */
	int rounds = item->covariate_count > 0 ? 0 : MOST_FREAKS;

	for (int round = 0; round < rounds && fabsf(standard.skew) > 2; round++)
	{
		const double *tamed = without_freaks(item, given, arena);

		if (!tamed)
			tamed = with_last_in_reach(given, length, arena);
		if (!tamed)
			break;
		given = tamed;
		measure(&standard, given, length);
	}

	for (int t = 0; t < length; t++)
	{
		float value = standard_value(&standard, given[t]);

		values[t] = isnan(value) ? 0 : value;
		present[t] = isnan(value) ? 0 : 1;
	}
	if (standard.missing_share > 0)
		fill_gaps(values, present, length, STRAIGHT);
	find_bounds(&standard);
	choose_periods(&standard, item->periods, arena);

	int lag = standard.missing_share > 0 ? filling_lag(&standard) : 0;

	if (lag > 0)
		fill_early_gaps(values, present, length, lag);
	if (standard.missing_share > 0)
	{
		fill_gaps(values, present, length, lag);
		standard.doubt = doubt_from_gaps(&standard, lag);
	}
	return standard;
}
