/*
 * Two series that both wander, or both follow the seasons, look related when they are not. So the
 * regression is between surprises: what is left of the series and of each covariate once their
 * seasons, and what their own recent past foretells, are taken out. A covariate is used only as
 * far as its effect stands out from chance, judged over whole blocks of time.
 */
#include "series/drivers.h"

#include <math.h>
#include <string.h>

#include "series/ridge.h"
#include "series/standard.h"
#include "series/sums.h"

/* A number is a column and its bend; a category is one for each code but the commonest. */
#define MAX_COLUMNS 320
#define MAX_CODES 32

#define FITTED_POINTS 2048
#define ROBUST_PASSES 3

/* In logarithms: how far a future proportion may lie beyond all those in the history. */
#define MOST_BEYOND 1.0

/* This share of the mean is added before the logarithm is taken, for the sake of zeros. */
#define NEAR_ZERO 0.02

/* The cycles on each side of a point that give its season. */
#define NEIGHBOURS 3

typedef struct Design
{
	int length;
	int total; /* with the horizon */
	int count;
	float *columns[MAX_COLUMNS]; /* each [total], in deviations from its mean */
	Arena *arena;
} Design;

/* From a history to its surprises. The series and the covariates go through the same one. */
typedef struct Filter
{
	int length;
	int period; /* 0 for no season */
	int lag;
	float carry; /* the share of a departure that is still expected `lag` steps later */
	int points;	 /* the latest, which are kept */
} Filter;

/* The regression, on [points] surprises. */
typedef struct Problem
{
	int points;
	int block; /* points this far apart are taken to be independent */
	const float *present;
	float *target;
	float *columns[MAX_COLUMNS];
	int chosen[MAX_COLUMNS];
	double trust[MAX_COLUMNS]; /* in each chosen column, from 0 to 1 */
	int chosen_count;
} Problem;

/* Adds [total] values as a column, unless they never vary. A missing one repeats the one before. */
static void
add_column(Design *design, const double *values)
{
	Range range = range_of(values, design->length);
	double inverse = 1 / (range.most - range.least), sums[4];

	if (!(range.most > range.least) || !isnormal(inverse) || design->count == MAX_COLUMNS)
		return;
	sum_powers(values, design->length, range.least, inverse, sums);

	double mean = sums[1] / sums[0], deviation = sqrt(sums[2] / sums[0] - mean * mean);
	float *column = NEW(design->arena, float, design->total), held = 0;

	for (int t = 0; t < design->total; t++)
	{
		double share = (values[t] - range.least) * inverse;

		held = isnan(share) ? held : (float) ((fmin(fmax(share, -1e6), 1e6) - mean) / deviation);
		column[t] = held;
	}
	design->columns[design->count++] = column;
}

/* The part of a column above its mean. With both, an effect can be a V, as that of temperature. */
static void
add_bend(Design *design, const float *column)
{
	double *above = NEW(design->arena, double, design->total);
	bool binary = true;
	float other = column[0];

	for (int t = 0; t < design->total; t++)
	{
		above[t] = GREATER(column[t], 0);
		other = other == column[0] ? column[t] : other;
		binary &= t >= design->length || column[t] == column[0] || column[t] == other;
	}
	if (!binary)
		add_column(design, above);
}

static int
take_commonest(int *counts, int codes)
{
	int best = 0;

	for (int code = 1; code < codes; code++)
		best = counts[code] > counts[best] ? code : best;
	best = counts[best] > 0 ? best : -1;
	if (best >= 0)
		counts[best] = 0;
	return best;
}

static void
add_category(Design *design, const double *values)
{
	int codes = 1;

	for (int t = 0; t < design->length; t++)
		codes = values[t] >= codes && values[t] < 1 << 20 ? (int) values[t] + 1 : codes;

	/* The last count is of missing values: a label is often NULL on ordinary days. */
	int *counts = NEW_ZEROED(design->arena, int, codes + 1);
	double *marks = NEW(design->arena, double, design->total);

	for (int t = 0; t < design->length; t++)
		counts[values[t] >= 0 && values[t] < codes ? (int) values[t] : codes]++;
	take_commonest(counts, codes + 1);
	for (int i = 0, code; i < MAX_CODES && (code = take_commonest(counts, codes + 1)) >= 0; i++)
	{
		for (int t = 0; t < design->total; t++)
			marks[t] = code == codes ? isnan(values[t]) != 0 : values[t] == code;
		add_column(design, marks);
	}
}

static void
centre(float *values, int count)
{
	double sum = 0;

	for (int t = 0; t < count; t++)
		sum += values[t];
	for (int t = 0; t < count; t++)
		values[t] -= (float) (sum / count);
}

/* [points + lag]: the latest values, less their mean at the same phase of nearby cycles. */
static float *
departures(const Filter *filter, const float *values, Arena *arena)
{
	int count = filter->points + filter->lag, first = filter->length - count,
		period = filter->period;
	float *usual = NEW_ZEROED(arena, float, count), *cycles = NEW_ZEROED(arena, float, count);

	for (int apart = -NEIGHBOURS * period; period > 0 && apart <= NEIGHBOURS * period;
		 apart += period)
		for (int i = GREATER(-apart - first, 0); apart != 0 && i < LESSER(count, count - apart);
			 i++)
		{
			usual[i] += values[first + i + apart];
			cycles[i]++;
		}
	for (int i = 0; i < count; i++)
		usual[i] = values[first + i] - usual[i] / GREATER(cycles[i], 1);
	centre(usual, count);
	return usual;
}

static float *
surprises(const Filter *filter, const float *values, Arena *arena)
{
	float *result = departures(filter, values, arena);

	for (int i = 0; i < filter->points; i++)
		result[i] = result[i + filter->lag] - filter->carry * result[i];
	centre(result, filter->points);
	return result;
}

/* Hourly data is forecast about a day ahead, so a day is how far its surprises look back. */
static Filter
filter_for(const Standard *standard, const float *unexplained, Arena *arena)
{
	int length = standard->length, first = standard->periods[0], second = standard->periods[1];
	Filter filter = {.length = length, .lag = first >= 20 && length >= 8 * first ? first : 1};

	if (first > 0 && length >= 3 * first && !standard->discovered[0])
		filter.period =
			second % first == 0 && second > 0 && !standard->discovered[1] && length >= 3 * second
				? second
				: first;
	filter.points = LESSER(length - filter.lag, FITTED_POINTS);

	float *away = departures(&filter, unexplained, arena);
	float limit = 2 * sqrtf(sum_of_products(away, away, filter.points) / (float) filter.points);

	for (int i = 0; i < filter.points + filter.lag; i++)
		away[i] = clamp_float(away[i], -limit, limit);
	filter.carry = clamp_float(sum_of_products(away, away + filter.lag, filter.points) /
								   (sum_of_products(away, away, filter.points) + 1e-20f),
							   0, 1);
	return filter;
}

static float *
weighted_copy(const Problem *problem, const float *values, const float *weights, Arena *arena)
{
	float *copy = NEW(arena, float, problem->points);

	for (int t = 0; t < problem->points; t++)
		copy[t] = values[t] * weights[t];
	return copy;
}

/* Takes out of `values` their part along `direction`. */
static void
project_out(const Problem *problem, float *values, const float *direction)
{
	float share = sum_of_products(values, direction, problem->points) /
				  sum_of_products(direction, direction, problem->points);

	for (int t = 0; t < problem->points; t++)
		values[t] -= share * direction[t];
}

/* The square of a column's t statistic, by the larger of the plain and the blockwise variance. */
static double
significance(const Problem *problem, const float *column, const float *residual, double freedom)
{
	int points = problem->points;
	double squares = sum_of_products(column, column, points);
	double moment = sum_of_products(column, residual, points), blockwise = 0;

	if (squares < 1e-4 || freedom < 2)
		return 0;
	for (int t = 0; t < points; t += problem->block)
	{
		int count = LESSER(problem->block, points - t);
		double pull = sum_of_products(column + t, residual + t, count) -
					  moment / squares * sum_of_products(column + t, column + t, count);

		blockwise += pull * pull;
	}

	double plain =
		(squares * sum_of_products(residual, residual, points) - moment * moment) / freedom;

	/* With few points a large statistic comes by chance more often. */
	return moment * moment / (GREATER(plain, blockwise) + 1e-20) * freedom / (freedom + 6);
}

/* Weights whose squares are Huber's: a residual counts in full up to about twice the usual size. */
static void
reweigh(const Problem *problem, const float *residual, float *weights)
{
	float sum = 0, count = 1e-9f;

	for (int t = 0; t < problem->points; t++)
	{
		sum += problem->present[t] * fabsf(residual[t]);
		count += problem->present[t];
	}

	float limit = 2 * sum / count + 1e-9f;

	for (int t = 0; t < problem->points; t++)
		weights[t] = problem->present[t] * sqrtf(limit / GREATER(fabsf(residual[t]), limit));
}

/* Takes the most telling column again and again, while one tells more than chance would. */
static void
choose_columns(Problem *problem, int count, const float *weights, Arena *arena)
{
	float *residual = weighted_copy(problem, problem->target, weights, arena), *rest[MAX_COLUMNS];
	double freedom = sum_of_products(problem->present, problem->present, problem->points) - 2;
	bool taken[MAX_COLUMNS] = {false};
	double threshold = 3 + log(problem->points) + 2 * log(count);

	for (int i = 0; i < count; i++)
		rest[i] = weighted_copy(problem, problem->columns[i], weights, arena);
	for (problem->chosen_count = 0; problem->chosen_count < count; problem->chosen_count++)
	{
		double most = threshold;
		int best = -1;

		check_cancel();
		for (int i = 0; i < count; i++)
		{
			double score = taken[i] ? 0 : significance(problem, rest[i], residual, freedom);

			best = score > most ? i : best;
			most = GREATER(score, most);
		}
		if (best < 0)
			break;

		const float *direction = rest[best];

		problem->chosen[problem->chosen_count] = best;
		problem->trust[problem->chosen_count] = 1 - threshold / 2 / most;
		taken[best] = true;
		freedom--;
		project_out(problem, residual, direction);
		for (int i = 0; i < count; i++)
			if (!taken[i])
				project_out(problem, rest[i], direction);
	}
}

/* Fits the chosen columns together, and sets the weights anew from what they leave. */
static void
fit_chosen(const Problem *problem, float *weights, double *slopes, Arena *arena)
{
	int count = problem->chosen_count, points = problem->points;
	const float *series[1 + MAX_COLUMNS] = {
		weighted_copy(problem, problem->target, weights, arena)};
	float *residual = arena_copy(arena, problem->target, points, sizeof(float));

	for (int i = 0; i < count; i++)
		series[1 + i] =
			weighted_copy(problem, problem->columns[problem->chosen[i]], weights, arena);

	Regression regression = regression_of(series, count, points, arena);

	solve_regressions(&regression, 1, arena);
	memcpy(slopes, regression.weights, count * sizeof(double));
	for (int i = 0; i < count; i++)
		for (int t = 0; t < points; t++)
			residual[t] -= (float) slopes[i] * problem->columns[problem->chosen[i]][t];
	reweigh(problem, residual, weights);
}

/* [total] effects in standard units, or NULL if there are none. */
static float *
regress(const Design *design, const Standard *standard, const float *unexplained, Arena *arena)
{
	Filter filter = filter_for(standard, unexplained, arena);
	int points = filter.points;
	const float *present = standard->present + standard->length - points;
	Problem problem = {.points = points,
					   .block = GREATER(2 * filter.lag, (int) cbrt(points)),
					   .target = surprises(&filter, standard->values, arena)};
	double slopes[MAX_COLUMNS];

	problem.present = weighted_copy(&problem, present, present - filter.lag, arena);
	for (int i = 0; i < design->count; i++)
		problem.columns[i] = surprises(&filter, design->columns[i], arena);

	/* The first pass is plain, since a rare event looks like an outlier until it is explained. */
	float *weights = arena_copy(arena, problem.present, points, sizeof(float));

	for (int pass = 0; pass < ROBUST_PASSES; pass++)
	{
		ArenaMark mark = arena_mark(arena);

		choose_columns(&problem, design->count, weights, arena);
		fit_chosen(&problem, weights, slopes, arena);
		arena_release(arena, mark);
	}

	float *effects = NEW_ZEROED(arena, float, design->total);

	for (int i = 0; i < problem.chosen_count; i++)
		for (int t = 0; t < design->total; t++)
			effects[t] +=
				(float) (slopes[i] * problem.trust[i]) * design->columns[problem.chosen[i]][t];
	return problem.chosen_count > 0 ? effects : NULL;
}

/* The filter should suit what the covariates leave, which only a first regression can tell. */
static const float *
regress_twice(const Design *design, const Standard *standard, Arena *arena)
{
	const float *first = regress(design, standard, standard->values, arena);

	if (!first)
		return NULL;

	float *unexplained = NEW(arena, float, standard->length);

	for (int t = 0; t < standard->length; t++)
		unexplained[t] = standard->values[t] - first[t];
	return regress(design, standard, unexplained, arena);
}

static void
add_covariates(Design *design, const ForecastCase *item)
{
	/* If the columns run out, it is bends and then categories that are left out. */
	for (int i = 0; i < item->covariate_count; i++)
		if (item->covariates[i].known && !item->covariates[i].categorical)
			add_column(design, item->covariates[i].values);

	int numbers = design->count;

	for (int i = 0; i < item->covariate_count; i++)
		if (item->covariates[i].known && item->covariates[i].categorical)
			add_category(design, item->covariates[i].values);
	for (int i = 0; i < numbers; i++)
		add_bend(design, design->columns[i]);
}

static double
without_effect(double value, Effect effect)
{
	return (value - effect.shift) / (1 + effect.gain);
}

/* The sum of the surprises that these effects leave, in the series' standard units. */
static double
misfit(const Standard *standard, const Effect *effects, Arena *arena)
{
	float *rest = NEW(arena, float, standard->length);
	double zero = -standard->centre / standard->spread, sum = 0;

	for (int t = 0; t < standard->length; t++)
		rest[t] =
			(float) (zero + without_effect(standard->values[t] - zero,
										   (Effect){effects[t].gain,
													.shift = effects[t].shift / standard->spread}));

	Filter filter = filter_for(standard, rest, arena);
	const float *left = surprises(&filter, rest, arena);

	for (int i = 0, t = standard->length - filter.points; i < filter.points; i++, t++)
		sum += standard->present[t] * fabsf(left[i]) * (1 + effects[t].gain);
	return sum;
}

/* [total] effects in proportion, from the series' logarithm, or NULL if there are none. */
static const Effect *
find_gains(const Design *design, ForecastCase item, double mean, Arena *arena)
{
	double *logs = NEW(arena, double, item.length), least = 0, most = 0;

	for (int t = 0; t < item.length; t++)
		logs[t] = log(fabs(item.values[t]) + NEAR_ZERO * fabs(mean));
	item.values = logs;

	Standard standard = standardize(&item, arena);
	const float *found = regress_twice(design, &standard, arena);
	Effect *effects = found ? NEW_ZEROED(arena, Effect, design->total) : NULL;

	for (int t = 0; found && t < design->total; t++)
	{
		double power = standard.spread * found[t];

		least = t < item.length ? fmin(least, power) : least;
		most = t < item.length ? fmax(most, power) : most;
		effects[t].gain = expm1(fmin(fmax(power, least - MOST_BEYOND), most + MOST_BEYOND));
	}
	return effects;
}

/* Sets [length + horizon] amounts or proportions, and returns whether there are any. */
static bool
find_effects(const ForecastCase *item, Effect *effects, Arena *arena)
{
	ArenaMark mark = arena_mark(arena);
	Design design = {.length = item->length, .total = item->length + item->horizon, .arena = arena};
	Standard standard = standardize(item, arena);

	add_covariates(&design, item);

	const float *found = design.count > 0 ? regress_twice(&design, &standard, arena) : NULL;

	for (int t = 0; found && t < design.total; t++)
		effects[t] = (Effect){.shift = standard.spread * found[t]};

	const Effect *gains =
		found && standard.anchored ? find_gains(&design, *item, standard.centre, arena) : NULL;

	if (gains && misfit(&standard, gains, arena) < misfit(&standard, effects, arena))
		memcpy(effects, gains, design.total * sizeof(Effect));
	arena_release(arena, mark);
	return found != NULL;
}

const Effect *
remove_drivers(ForecastCase *item, Arena *arena)
{
	int length = item->length, total = length + item->horizon;

	if (item->covariate_count == 0)
		return NULL;

	Effect *effects = NEW(arena, Effect, total);
	bool found = find_effects(item, effects, arena);

	item->covariate_count = 0;
	if (!found)
		return NULL;

	double *rest = NEW(arena, double, total);

	for (int t = 0; t < (item->actuals ? total : length); t++)
		rest[t] =
			without_effect(t < length ? item->values[t] : item->actuals[t - length], effects[t]);
	replace_values(item, rest);
	return effects + length;
}
