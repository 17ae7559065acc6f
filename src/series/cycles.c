/*
 * A period shows as a dip in the variogram, the variance of the change over each lag. The dip is
 * measured against the lags on both sides, which cancels the steady rise that a random walk gives.
 */
#include "series/cycles.h"

#include <math.h>
#include <stdlib.h>

#include "series/sums.h"

#define LONGEST_LAG 560
#define LATEST_POINTS 1280

/* In standard errors, roughly: the dip that is believed, and the one that keeps a given period. */
#define CONVINCING 4.5f
#define PLAUSIBLE 2.0f

typedef struct Variogram
{
	float *variance; /* [reach + 1] */
	float *evidence; /* [longest + 1]: for a period at each lag */
	int reach;
	int longest;
	int points;
	float noise; /* variances below this are rounding */
} Variogram;

static Variogram
variogram_of(const float *values, int points, Arena *arena)
{
	int reach = LESSER(points * 2 / 3, LONGEST_LAG);
	Variogram gram = {.variance = NEW_ZEROED(arena, float, reach + 1),
					  .evidence = NEW_ZEROED(arena, float, reach + 1),
					  .reach = reach,
					  .longest = LESSER(points / 2, reach * 3 / 4),
					  .points = points};
	float *level = NEW(arena, float, points);
	float slope = (values[points - 1] - values[0]) / (float) (points - 1);

	for (int t = 0; t < points; t++)
		level[t] = values[t] - values[0] - slope * (float) t;

	double squares = 2 * sum_of_products(level, level, points), sum = 0;

	gram.noise = (float) (1e-5 * squares / points + 1e-9);
	for (int lag = 1; lag <= reach; lag++)
	{
		double early = level[lag - 1], late = level[points - lag], share = 1.0 / (points - lag);

		squares -= early * early + late * late;
		sum += late - early;
		gram.variance[lag] =
			(float) ((squares - 2 * sum_of_products(level, level + lag, points - lag)) * share -
					 sum * share * sum * share);
	}
	return gram;
}

static void
weigh_evidence(Variogram *gram, Arena *arena)
{
	const float *variance = gram->variance;
	const double *totals = running_totals(variance, gram->reach + 1, arena);
	float step = GREATER(variance[1], gram->noise);

	for (int lag = 2; lag <= gram->longest; lag++)
	{
		int side = LESSER(lag / 2, gram->reach - lag);
		float dip = GREATER(variance[lag], gram->noise);

		gram->evidence[lag] = 0;
		if (side == 0 || variance[lag] > variance[lag - 1] || variance[lag] > variance[lag + 1])
			continue;

		float around = (float) (totals[lag + side + 1] - totals[lag - side] - variance[lag]) /
					   (float) (2 * side);

		/* Noise that changes slowly leaves fewer independent points. */
		float memory = clamp_float(around / step, 1, (float) lag);

		if (around > dip)
			gram->evidence[lag] = logf(around / dip) * sqrtf((float) (gram->points - lag) / memory);
	}
}

/* The best lag, or the shortest nearly as good of which it is a multiple; 0 if none convinces. */
static int
strongest_period(const Variogram *gram)
{
	const float *evidence = gram->evidence;
	int best = 0;

	for (int lag = 2; lag <= gram->longest; lag++)
		best = evidence[lag] > evidence[best] ? lag : best;
	if (evidence[best] < CONVINCING)
		return 0;
	for (int lag = 2; lag <= best / 2 + 1 && lag < best; lag++)
	{
		int apart = LESSER(best % lag, lag - best % lag);

		if (apart <= (lag >= 12 ? best / lag / 2 : 0) &&
			evidence[lag] > GREATER(0.3f * evidence[best], CONVINCING))
			return lag;
	}
	return best;
}

/* Variograms of independent parts add up, so a period's part can be taken out lag by lag. */
static void
remove_period(Variogram *gram, int period, Arena *arena)
{
	float *variance = gram->variance;
	float *part = NEW_ZEROED(arena, float, period);
	int cycles = gram->reach / period;

	for (int start = 0; start < cycles * period; start += period)
	{
		float from = variance[start > 0 ? start : period], to = variance[start + period];

		for (int phase = 1; phase < period; phase++)
			part[phase] +=
				variance[start + phase] - from - (to - from) * (float) phase / (float) period;
	}
	for (int start = 0; start <= gram->reach; start += period)
		for (int phase = 1; phase < period && start + phase <= gram->reach; phase++)
			variance[start + phase] -= part[phase] / (float) cycles;

	/* What is left at short lags is too inexact to say how slowly the noise changes. */
	variance[1] = GREATER(variance[1], variance[period] / (float) period);
	weigh_evidence(gram, arena);
}

static bool
is_near(int period, int other)
{
	return other > 0 && abs(period - other) <= other / 16;
}

static float
evidence_near(const Variogram *gram, int period)
{
	float most = 0;

	for (int lag = period - period / 16; lag <= LESSER(period + period / 16, gram->longest); lag++)
		most = GREATER(most, gram->evidence[lag]);
	return most;
}

/* Whether a period in the values should stand in for the first that the times imply. */
static bool
displaces(const Variogram *gram, int found, int given, int longer)
{
	if (found == 0 || given == 0)
		return found > 0;
	if (is_near(found, given) || is_near(found, longer) || given > gram->longest)
		return false;

	/* A period that divides the given one is served by it, unless its cycles are very few. */
	if (given % found == 0)
		return false;
	return evidence_near(gram, given) < PLAUSIBLE &&
		   gram->variance[found] < gram->variance[given] * (found < given ? 0.9f : 1.5f);
}

void
choose_periods(Standard *standard, const double implied[MAX_PERIODS], Arena *arena)
{
	int length = standard->length, points = LESSER(length, LATEST_POINTS);
	int first = implied[0] >= 1.5 && implied[0] < length - 1 ? (int) lround(implied[0]) : 0;
	int second = first > 0 && implied[1] < length - 1 ? (int) lround(implied[1]) : 0;
	int given[MAX_PERIODS] = {first, second};

	second = second > first ? second : 0;
	if (points >= 6)
	{
		ArenaMark mark = arena_mark(arena);
		Variogram gram = variogram_of(standard->values + length - points, points, arena);

		weigh_evidence(&gram, arena);

		int found = strongest_period(&gram);

		if (displaces(&gram, found, first, second))
			first = found;
		if (first > 0 && 2 * first <= gram.longest)
		{
			remove_period(&gram, first, arena);
			found = strongest_period(&gram);

			bool second_holds = second > 0 && 2 * length >= 3 * second &&
								(second % first == 0 || is_near(found, second));

			if (found > 0 && !is_near(found, first) && first % found != 0 && !second_holds)
				second = found;
		}
		arena_release(arena, mark);
	}
	standard->periods[0] = second > 0 ? LESSER(first, second) : first;
	standard->periods[1] = second > 0 && second != first ? GREATER(first, second) : 0;
	for (int i = 0; i < MAX_PERIODS; i++)
		standard->discovered[i] = standard->periods[i] > 0 && standard->periods[i] != given[0] &&
								  standard->periods[i] != given[1];
}
