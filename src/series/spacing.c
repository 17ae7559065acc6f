/* Finds the step and the phase of evenly spaced times. */
#include <math.h>
#include <stdlib.h>

#include "series/fit.h"

/* Steps and phases that people choose, coarsest first. */
static const int64_t clock_units[] = {ONE_HOUR,
									  15 * ONE_MINUTE,
									  5 * ONE_MINUTE,
									  ONE_MINUTE,
									  15 * ONE_SECOND,
									  5 * ONE_SECOND,
									  ONE_SECOND,
									  100000,
									  10000,
									  1000,
									  100,
									  10,
									  1,
									  0};
static const int64_t whole_units[] = {3600000, 86400, 60000, 3600, 1000, 300, 60, 10, 1, 0};

static const int64_t *
units_of(Measure measure)
{
	return measure == MEASURE_MICROSECONDS ? clock_units : whole_units;
}

int64_t
common_divisor(int64_t a, int64_t b)
{
	while (b)
	{
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return llabs(a);
}

/* By insertion: there are few, and mostly equal. */
static void
sort_sample(int64_t *values, int count)
{
	for (int i = 1; i < count; i++)
	{
		int64_t value = values[i];
		int at = i;

		for (; at > 0 && values[at - 1] > value; at--)
			values[at] = values[at - 1];
		values[at] = value;
	}
}

typedef struct Gaps
{
	int64_t sorted[SPACING_SAMPLE];
	int count;
} Gaps;

static Gaps
latest_gaps(Times times)
{
	times = latest_times(times, SPACING_SAMPLE);

	Gaps gaps = {.count = times.count - 1};

	for (int i = 0; i < gaps.count; i++)
		gaps.sorted[i] = times.at[i + 1] - times.at[i];
	sort_sample(gaps.sorted, gaps.count);
	return gaps;
}

int64_t
short_gap(Times times)
{
	Gaps gaps = latest_gaps(times);

	return gaps.sorted[gaps.count / 4];
}

/* The most frequent of sorted values, and the least of those that tie. */
static int64_t
commonest(const int64_t *sorted, int count, int *occurrences)
{
	int64_t best = sorted[0];

	*occurrences = 0;
	for (int i = 0, run = 0; i < count; i++)
	{
		run = i > 0 && sorted[i] == sorted[i - 1] ? run + 1 : 1;
		if (run > *occurrences)
		{
			*occurrences = run;
			best = sorted[i];
		}
	}
	return best;
}

/* How far `distance` is from the nearest multiple of `step`. */
static int64_t
residue(int64_t distance, int64_t step)
{
	int64_t past = floor_mod(distance, step);

	return past < step - step / 2 ? past : past - step;
}

static int
count_within(Times times, int64_t origin, int64_t step, int64_t tolerance)
{
	int close = 0;

	for (int i = 0; i < times.count; i++)
		close += llabs(residue(times.at[i] - origin, step)) <= tolerance;
	return close;
}

/* Returns the times' median phase near `origin`; *spread is their median distance from it. */
static int64_t
median_origin(Times times, int64_t origin, int64_t step, int64_t *spread)
{
	int64_t residues[SPACING_SAMPLE] = {0};

	for (int i = 0; i < times.count; i++)
		residues[i] = residue(times.at[i] - origin, step);
	sort_sample(residues, times.count);

	int64_t median = residues[times.count / 2];

	for (int i = 0; i < times.count; i++)
		residues[i] = llabs(residues[i] - median);
	sort_sample(residues, times.count);
	*spread = residues[times.count / 2];
	return origin + median;
}

/* Of the last three times, the one whose phase most others share: the last may be a stray. */
static int64_t
typical_time(Times times, int64_t step)
{
	int64_t best = 0;
	int most = 0;

	for (int i = times.count - 1; i >= GREATER(0, times.count - 3); i--)
	{
		int close = count_within(times, times.at[i], step, step / 4);

		if (close > most)
		{
			most = close;
			best = times.at[i];
		}
	}
	return best;
}

/* Readings that come up to five seconds late belong to the full minute. */
static int64_t
round_origin(int64_t origin, int64_t step, int64_t spread, Measure measure)
{
	for (const int64_t *unit = units_of(measure); *unit; unit++)
		if (step % *unit == 0 && llabs(residue(origin, *unit)) <= LESSER(8 * spread, step / 4))
			return origin - residue(origin, *unit);
	return origin;
}

/* The more times there are, the looser an agreement is still no accident. */
static bool
keeps_phase(Times times, int64_t origin, int64_t step)
{
	int count = times.count;

	return count_within(times, origin, step, step / 7) >= count - count / 5 ||
		   (count >= 10 && count_within(times, origin, step, step / 5) == count) ||
		   (count >= 20 && count_within(times, origin, step, step / 4) >= count - count / 12);
}

Spacing
fit_phase(Times times, int64_t step, Measure measure)
{
	times = latest_times(times, SPACING_SAMPLE);

	int count = times.count;
	int64_t last = times.at[count - 1];

	if (count_within(times, last, step, 0) == count)
		return (Spacing){step, last, false};

	int64_t spread;
	int64_t origin = median_origin(times, typical_time(times, step), step, &spread);

	/* Several times in a row at one phase set it, whatever came before. */
	if (count > 4 && count_within(latest_times(times, 4), last, step, 0) == 4)
		origin = last;
	else
		origin = round_origin(origin, step, spread, measure);
	if (!keeps_phase(times, origin, step))
		return (Spacing){0};
	return (Spacing){step, origin + round_div(last - origin, step) * step, spread > 0};
}

/* The commonest gap if nearly all times are on its grid, else the largest that all are on. */
static Spacing
fit_exactly(Times times, const Gaps *gaps, Measure measure)
{
	/* Days without sales are common, whereas times that merely share a second are not regular. */
	double fewest =
		fmax((measure == MEASURE_WHOLE ? 0.08 : 0.25) * gaps->count, gaps->count > 5 ? 2 : 1);
	int occurrences;
	int64_t step = commonest(gaps->sorted, gaps->count, &occurrences);

	if (occurrences >= fewest)
		for (int i = times.count - 1; i >= GREATER(0, times.count - 3); i--)
			if (count_within(times, times.at[i], step, 0) >= times.count - times.count / 10)
				return (Spacing){step, times.at[i], false};

	for (int i = 0; i < gaps->count; i++)
		step = common_divisor(gaps->sorted[i], step);
	if (count_through(gaps->sorted, gaps->count, step) >= fewest)
		return (Spacing){step, times.at[times.count - 1], false};
	return (Spacing){0};
}

/* The mean of the gaps that are about one step. */
static double
mean_step(const Gaps *gaps)
{
	int quartile = gaps->count / 4;
	double step = (double) gaps->sorted[quartile];

	for (int pass = 0; pass < 2; pass++)
	{
		double sum = 0;
		int count = 0;

		for (int i = 0; i < gaps->count; i++)
			if (fabs((double) gaps->sorted[i] - step) < step / 2)
			{
				sum += (double) gaps->sorted[i];
				count++;
			}
		step = sum / count;
	}
	return step;
}

/* Each gap is close to whole steps, though the errors may add up. */
static bool
gaps_agree(const Gaps *gaps, int64_t step)
{
	int close = 0;

	for (int i = 0; i < gaps->count; i++)
		close += gaps->sorted[i] > step / 2 && llabs(residue(gaps->sorted[i], step)) <= step / 10;
	return close >= gaps->count - gaps->count / 10;
}

Spacing
fit_spacing(Times times, Measure measure)
{
	if (times.count < 2)
		return (Spacing){0};
	times = latest_times(times, SPACING_SAMPLE);

	Gaps gaps = latest_gaps(times);
	int64_t last = times.at[times.count - 1];

	if (gaps.sorted[0] == gaps.sorted[gaps.count - 1])
		return (Spacing){gaps.sorted[0], last, false};

	Spacing spacing = fit_exactly(times, &gaps, measure);
	double estimate = mean_step(&gaps);

	for (const int64_t *unit = units_of(measure); *unit && !spacing.step; unit++)
	{
		int64_t step = llround(estimate / (double) *unit) * *unit;

		/* Times in bursts are all near the points of some long step. */
		if (fabs((double) step - estimate) > estimate / 10 ||
			count_through(gaps.sorted, gaps.count, step / 2) > gaps.count / 5)
			continue;
		spacing = fit_phase(times, step, measure);
		if (!spacing.step && gaps_agree(&gaps, step))
			spacing = (Spacing){step, last, true};
	}
	return spacing;
}
