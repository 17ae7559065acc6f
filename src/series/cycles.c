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

/* In standard errors: what keeps a given period, and the extra that it takes to replace one. */
#define PLAUSIBLE 2.0f
#define SURPRISING 1.0f

/* In deviations. Two spikes are not a cycle. */
#define FARTHEST_VALUE 3.0f

#define MOST_CYCLES_IN_SECOND 12
#define FOLD WIDEST_VECTOR

typedef struct Variogram
{
	float *variance; /* [reach + 1] */
	float *evidence; /* [longest + 1]: for a period at each lag */
	int reach;
	int longest;
	int points;
	float convincing; /* evidence that chance seldom gives at any of these lags */
	float noise;	  /* variances below this are rounding */
} Variogram;

/*
 * For each lag up to `reach`, the sum of x[t] x[t + lag], where x is followed by zeros. With x cut
 * into rows, those are the diagonals of a matrix product, which reads it far less often.
 */
static const float *
lagged_products(const float *x, int points, int reach, Arena *arena)
{
	size_t columns = ROUND_UP(reach + FOLD, FOLD);
	float *products = padded_floats(arena, FOLD * columns),
		  *sums = NEW_ZEROED(arena, float, PADDED(reach + 1));

	for (int first = 0; first < (int) columns; first += 4 * FOLD)
		kernels->multiply_floats(&(FloatProduct){FOLD, LESSER(4 * FOLD, (int) columns - first),
												 CEIL_DIV(GREATER(points - first, 0), FOLD), x, 1,
												 FOLD, x + first, FOLD, products + first, columns,
												 false});
	FOR_PADDED(lag, reach + 1)
		for (size_t row = 0; row < FOLD; row++)
			sums[lag] += products[row * columns + row + lag];
	return sums;
}

static Variogram
variogram_of(const float *values, int points, Arena *arena)
{
	int reach = LESSER(points * 2 / 3, LONGEST_LAG);
	Variogram gram = {.variance = NEW_ZEROED(arena, float, reach + 1),
					  .evidence = NEW_ZEROED(arena, float, reach + 1),
					  .reach = reach,
					  .longest = LESSER(points / 2, reach * 3 / 4),
					  .points = points};
	float *level = NEW_ZEROED(arena, float, points + 5 * FOLD);
	float start = values[0], slope = (values[points - 1] - start) / (float) (points - 1);

	for (int t = 0; t < points; t++)
		level[t] =
			clamp_float(values[t], -FARTHEST_VALUE, FARTHEST_VALUE) - start - slope * (float) t;

	const float *products = lagged_products(level, points, reach, arena);
	float *ends = NEW(arena, float, reach), *gaps = NEW(arena, float, reach);

	/* With each lag, one more point at each end has no partner. */
	for (int i = 0; i < reach; i++)
	{
		ends[i] = level[i] * level[i] + level[points - 1 - i] * level[points - 1 - i];
		gaps[i] = level[points - 1 - i] - level[i];
	}

	const double *unpaired = running_totals(ends, reach, arena);
	const double *changes = running_totals(gaps, reach, arena), squares = 2 * products[0];

	gram.convincing = 2.4f + 0.38f * logf((float) gram.longest);
	gram.noise = (float) (1e-5 * squares / points + 1e-9);
	for (int lag = 1; lag <= reach; lag++)
	{
		double share = 1.0 / (points - lag), mean = changes[lag] * share;

		gram.variance[lag] =
			(float) ((squares - unpaired[lag] - 2 * products[lag]) * share - mean * mean);
	}
	return gram;
}

/* How far the variance at a lag is below that around it, in standard errors. */
static float
dip_at(const Variogram *gram, const double *totals, int lag)
{
	const float *variance = gram->variance;
	int side = LESSER(lag / 2, gram->reach - lag);
	float step = GREATER(variance[1], gram->noise), dip = GREATER(variance[lag], gram->noise);
	float pairs = (float) (gram->points - lag);
	float around =
		(float) (totals[lag + side + 1] - totals[lag - side] - variance[lag]) / (float) (2 * side);

	/* Noise that changes slowly leaves fewer independent points. */
	float memory = clamp_float(around / step, 1, (float) lag);
	float broad = logf(GREATER(around, gram->noise) / dip) * sqrtf(pairs / memory);

	/* A narrow dip is a correlation between single changes, which shows through a random walk. */
	float correlation = (variance[lag - 1] + variance[lag + 1] - 2 * dip) / (2 * step);
	float narrow = LESSER(correlation, 1) * sqrtf(pairs / 1.7f);

	return lag > 2 ? GREATER(broad, narrow) : broad;
}

static void
weigh_evidence(Variogram *gram, Arena *arena)
{
	const float *variance = gram->variance;
	const double *totals = running_totals(variance, gram->reach + 1, arena);

	for (int lag = 2; lag <= gram->longest; lag++)
	{
		float evidence = 0;

		if (variance[lag] <= variance[lag - 1] && variance[lag] <= variance[lag + 1])
			evidence = dip_at(gram, totals, lag);

		/* A true period dips again at twice its length. */
		if (evidence > PLAUSIBLE && 2 * lag < gram->reach)
			evidence = fmaxf(0.8f * evidence, (evidence + dip_at(gram, totals, 2 * lag)) / 1.6f);
		else
			evidence *= 0.8f;
		gram->evidence[lag] = evidence;
	}
}

/* Whether a period accounts for most of what a multiple of it does. */
static bool
explains_most(const Variogram *gram, int period, int multiple)
{
	const float *variance = gram->variance;
	float sum = 0;

	for (int lag = 1; lag < multiple; lag++)
		sum += variance[lag];

	float usual = sum / (float) (multiple - 1);

	return usual - variance[period] >= 0.6f * (usual - variance[multiple]);
}

/* The best lag, less any needless repeats and never a mere harmonic; 0 if none convinces. */
static int
strongest_period(const Variogram *gram)
{
	const float *evidence = gram->evidence;
	int best = 0;
	float most = kernels->maximum(evidence, gram->longest + 1);

	if (most < gram->convincing)
		return 0;
	while (evidence[best] < most)
		best++;
	for (int lag = 2 * best, base = best; lag <= LESSER(gram->longest, 12 * base); lag += base)
		if (evidence[lag] > gram->convincing && gram->variance[lag] < 0.8f * gram->variance[best] &&
			!explains_most(gram, best, lag))
			best = lag;
	for (int lag = 2; lag <= best / 2 + 1 && lag < best; lag++)
	{
		int apart = LESSER(best % lag, lag - best % lag);

		if (apart <= (lag >= 12 ? best / lag / 2 : 0) && evidence[lag] > gram->convincing &&
			explains_most(gram, lag, best))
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

	/* The removal is good to about a hundredth. */
	gram->noise = GREATER(gram->noise, 0.01f * part[period / 2] / (float) cycles);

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
displaces(const Variogram *gram, int found, const int given[MAX_PERIODS])
{
	if (found == 0 || given[0] == 0)
		return found > 0;
	if (is_near(found, given[0]) || is_near(found, given[1]) || given[0] % found == 0 ||
		given[0] > gram->longest)
		return false;
	return evidence_near(gram, given[0]) < PLAUSIBLE &&
		   gram->evidence[found] > gram->convincing + SURPRISING &&
		   gram->variance[found] < gram->variance[given[0]] * (found < given[0] ? 0.9f : 1.5f);
}

/* The multiple of a period that dips most below the multiples beside it, as a week among days. */
static int
deepest_multiple(const Variogram *gram, int period)
{
	const float *variance = gram->variance;
	float deepest = 0.85f - 3 / sqrtf((float) gram->points);
	int best = 0;

	for (int lag = 2 * period; lag <= LESSER(gram->longest, MOST_CYCLES_IN_SECOND * period) &&
							   lag + period <= gram->reach;
		 lag += period)
	{
		float beside = LESSER(variance[lag - period], variance[lag + period]);

		if (beside > 10 * gram->noise && variance[lag] < deepest * beside)
		{
			deepest = variance[lag] / beside;
			best = lag;
		}
	}
	return best;
}

/* Takes the first period out of the variogram. `given` is 0 if the times imply no second. */
static int
second_period(Variogram *gram, int first, int given, int length, Arena *arena)
{
	bool usable = given > 0 && 2 * length >= 3 * given;

	if ((usable && given % first == 0) || 2 * first > gram->longest)
		return given;

	int multiple = given == 0 && first >= 12 ? deepest_multiple(gram, first) : 0;

	if (multiple > 0)
		return multiple;
	remove_period(gram, first, arena);

	int found = strongest_period(gram);
	bool convinces = found > 0 && gram->evidence[found] > gram->convincing + SURPRISING;

	if (!convinces || is_near(found, first) || first % found == 0 ||
		(usable && is_near(found, given)))
		return given;
	return found;
}

static int
whole_period(double implied, int length)
{
	return implied >= 1.5 && implied < length - 1 ? (int) lround(implied) : 0;
}

WIDELY void
choose_periods(Standard *standard, const double implied[MAX_PERIODS], Arena *arena)
{
	int length = standard->length, points = LESSER(length, LATEST_POINTS);
	int given[MAX_PERIODS] = {whole_period(implied[0], length)};
	int *periods = standard->periods;

	given[1] = given[0] > 0 && implied[1] > given[0] + 1 ? whole_period(implied[1], length) : 0;
	periods[0] = given[0];
	periods[1] = given[1];
	if (points < 6)
		return;

	ArenaMark mark = arena_mark(arena);
	Variogram gram = variogram_of(standard->values + length - points, points, arena);

	weigh_evidence(&gram, arena);

	int found = strongest_period(&gram);
	int first = displaces(&gram, found, given) ? found : given[0];
	float first_evidence = evidence_near(&gram, first);
	int second = first > 0 ? second_period(&gram, first, given[1], length, arena) : 0;

	/* A cycle of 24, 48 or 96 steps is nearly always a day, so a week is worth trying. */
	if (second == 0 && given[0] == 0 && first > 0 && first % 24 == 0 && 96 % first == 0)
		second = whole_period(7 * first, length);

	bool swapped = second > 0 && second < first;

	periods[swapped] = first;
	periods[!swapped] = second == first ? 0 : second;
	standard->evidence[swapped] = first_evidence;
	standard->evidence[!swapped] = evidence_near(&gram, second);
	for (int i = 0; i < MAX_PERIODS; i++)
		standard->discovered[i] =
			periods[i] > 0 && periods[i] != given[0] && periods[i] != given[1];
	arena_release(arena, mark);
}
