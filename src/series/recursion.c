#include "series/recursion.h"

#include <math.h>
#include <string.h>

#include "series/ridge.h"
#include "series/sums.h"

#define FITTED_POINTS 2048

/* The variance that a weight is expected to have around its starting value. */
#define WEIGHT_VARIANCE 0.06

/* Steps are forecast in blocks, and what lies before a block counts for all its steps at once. */
#define BLOCK WIDEST_VECTOR

/* The modelled quantity, with zeros before the history and room for the horizon after it. */
typedef struct Fit
{
	Term terms[MAX_TERMS];
	const float *columns[MAX_TERMS]; /* each term's value at the fitted and the scored times */
	int term_count;
	int reach;
	int difference;
	int length;
	const float *values;
	float mean;
	float *modelled;
	double *totals; /* running totals of it */
	double limit;	/* on its size, which keeps an unstable fit in check */
} Fit;

/* The next value as a weighted sum of running totals, each so many steps before the latest. */
typedef struct Taps
{
	int backs[2 * MAX_TERMS];
	double weights[2 * MAX_TERMS];
	int count;
} Taps;

static int
term_reach(const Term *term)
{
	return term->lag + term->width - 1;
}

/* Keeps the terms that are distinct and leave enough points to fit. */
static void
choose_terms(Fit *fit, const RecursionShape *wanted)
{
	int points = fit->length - wanted->difference;

	for (const Term *term = wanted->terms; term < wanted->terms + MAX_TERMS; term++)
	{
		int reach = GREATER(fit->reach, term_reach(term));
		int needed = wanted->fitted ? GREATER(reach, 3 * (fit->term_count + 1)) : 0;
		bool usable = term->lag > 0 && points - reach >= needed;

		for (int i = 0; i < fit->term_count; i++)
			usable &= fit->terms[i].lag != term->lag || fit->terms[i].width != term->width;
		if (usable)
		{
			fit->terms[fit->term_count++] = *term;
			fit->reach = reach;
		}
	}
}

static int
first_fitted(const Fit *fit)
{
	return fit->reach + fit->difference;
}

static void
set_modelled(Fit *fit, bool centred, int horizon, Arena *arena)
{
	int length = fit->length, difference = fit->difference, before = PADDED(fit->reach);
	float *modelled = fit->modelled = padded_floats(arena, before + length) + before;
	double *totals = fit->totals =
		NEW(arena, double, before + length + 1 + PADDED(horizon)) + before;
	const float *values = fit->values;

	memset(modelled - before, 0, (before + difference) * sizeof(float));
	memset(totals - before, 0, before * sizeof(double));
	memset(totals + length, 0, (BLOCK + 1) * sizeof(double));
	FOR_PADDED(i, length - difference)
		modelled[difference + i] = values[difference + i] - (difference > 0 ? values[i] : 0);
	if (fit->term_count > 0 || centred)
		kernels->series->running_totals(modelled, length, totals);
	if (!centred)
		return;

	float mean = fit->mean = (float) (totals[length] / (length - difference));

	FOR_PADDED(i, length - difference)
	{
		modelled[difference + i] -= mean;
		totals[difference + i + 1] -= (double) mean * ((int) i + 1);
	}
}

/* Indexed by time, from `first`. */
static const float *
term_column(const Fit *fit, const Term *term, int first, Arena *arena)
{
	if (term->width == 1)
		return fit->modelled - term->lag;

	const double *ends = fit->totals + first - term->lag + 1, *starts = ends - term->width;
	float *means = padded_floats(arena, fit->length);
	double share = 1.0 / term->width;

	FOR_PADDED(i, fit->length - first)
		means[first + i] = (float) ((ends[i] - starts[i]) * share);
	return means;
}

static void
prepare(Fit *fit, const Recursion *recursion, const RecursionPlan *plan, Arena *arena)
{
	const RecursionShape *shape = &recursion->shape;
	int needed =
		shape->fitted || shape->centred ? GREATER(FITTED_POINTS, plan->scored) : plan->scored;

	fit->difference = shape->difference;
	fit->length = plan->length;
	fit->limit = 1e6;
	choose_terms(fit, shape);
	fit->length = LESSER(plan->length, first_fitted(fit) + needed);
	fit->values = recursion->values + plan->length - fit->length;
	set_modelled(fit, shape->centred, plan->horizon, arena);
	for (int k = 0; k < fit->term_count; k++)
		fit->columns[k] = term_column(fit, &fit->terms[k],
									  LESSER(first_fitted(fit), fit->length - plan->scored), arena);
}

static Regression
regression_for(const Fit *fit, Arena *arena)
{
	int first = first_fitted(fit);
	const float *series[1 + MAX_TERMS] = {fit->modelled + first};

	for (int k = 0; k < fit->term_count; k++)
		series[1 + k] = fit->columns[k] + first;
	return regression_of(series, fit->term_count, fit->length - first, arena);
}

/* A plain fit measures the noise, and the noise says how far to trust the fit. */
static void
allow_for_noise(Fit *fit, const Regression *plain)
{
	double left = squares_left(plain);
	double pull = left / (fit->length - first_fitted(fit) - fit->term_count) / WEIGHT_VARIANCE;

	for (int k = 0; k < fit->term_count; k++)
	{
		plain->ridge[k] += pull;
		plain->weights[k] = fit->terms[k].weight;
	}

	/* An exact fit may grow as it likes. Any other stays near the sizes that it has seen. */
	if (left > 1e-5 * (plain->gram[0] + 1e-30))
		fit->limit = 6 * sqrtf(sum_of_products(fit->modelled, fit->modelled, fit->length) /
							   (float) (fit->length - fit->difference));
}

static void
set_weights(Fit *const *fits, Regression *regressions, int count, Arena *arena)
{
	solve_regressions(regressions, count, arena);
	for (int i = 0; i < count; i++)
		allow_for_noise(fits[i], &regressions[i]);
	solve_regressions(regressions, count, arena);
	for (int i = 0; i < count; i++)
		for (int k = 0; k < fits[i]->term_count; k++)
			fits[i]->terms[k].weight = regressions[i].weights[k];
}

static void
expect_each(const Fit *fit, int count, float *out)
{
	int first = fit->length - count, back = fit->difference;
	int early = LESSER(GREATER(back - first, 0), count);
	const float *values = fit->values;
	float mean = fit->mean;

	for (int i = 0; i < early; i++)
		out[i] = values[0];
	FOR_PADDED(i, count - early)
		out[early + i] = mean + (back > 0 ? values[first + early - back + i] : 0);
	for (int k = 0; k < fit->term_count; k++)
	{
		const float *column = fit->columns[k] + first;
		float weight = (float) fit->terms[k].weight;

		FOR_PADDED(i, count)
			out[i] += weight * column[i];
	}
}

static void
add_tap(Taps *taps, int back, double weight)
{
	taps->backs[taps->count] = back;
	taps->weights[taps->count++] = weight;
}

/* A term is the difference of two totals. Returns the weight of the latest total. */
static double
find_taps(const Fit *fit, Taps *near, Taps *far)
{
	double weights[BLOCK] = {0};

	near->count = far->count = 0;
	for (const Term *term = fit->terms; term < fit->terms + fit->term_count; term++)
	{
		double weight = term->weight / term->width;

		for (int end = 0, back = term->lag - 1; end < 2; end++, back += term->width)
		{
			if (back < BLOCK)
				weights[back] += end ? -weight : weight;
			else
				add_tap(far, back, end ? -weight : weight);
		}
	}
	for (int back = LESSER(BLOCK - 1, fit->reach); back > 0; back--)
		if (weights[back] != 0)
			add_tap(near, back, weights[back]);
	return weights[0];
}

/*
 * Continues two running totals, and writes each new value to `out`. Every step waits for the one
 * before, so the second comes for nothing.
 */
static void
continue_totals(const Fit *fit, double *const totals[2], const double limits[2], int count,
				float *const out[2])
{
	Taps near, far;
	double latest_weight = find_taps(fit, &near, &far), latest[2] = {totals[0][0], totals[1][0]};
	double older[2][BLOCK];

	for (int t = 0; t < count; t++)
	{
		for (int run = 0; t % BLOCK == 0 && run < 2; run++)
		{
			memset(older[run], 0, sizeof older[run]);
			for (int k = 0; k < far.count; k++)
				FOR_PADDED(i, BLOCK)
					older[run][i] += far.weights[k] * (totals[run] + t - far.backs[k])[i];
		}

		double next[2] = {older[0][t % BLOCK], older[1][t % BLOCK]};

		for (int k = 0; k < near.count; k++)
			for (int run = 0; run < 2; run++)
				next[run] += near.weights[k] * totals[run][t - near.backs[k]];
		for (int run = 0; run < 2; run++)
		{
			next[run] += latest_weight * latest[run];
			if (__builtin_expect(fabs(next[run]) > limits[run], false))
				next[run] = copysign(limits[run], next[run]);
			totals[run][t + 1] = latest[run] += next[run];
			out[run][t] = (float) next[run];
		}
	}
}

/* Sets the future, and returns what a surprise of 1 does to later values, with zeros around it. */
static const float *
forecast(const Fit *fit, const RecursionPlan *plan, float *future, Arena *arena)
{
	int horizon = plan->horizon, back = fit->difference, before = PADDED(plan->reach);
	float *response = NEW_ZEROED(arena, float, before + PADDED(horizon) + 1) + before;
	double *totals = NEW_ZEROED(arena, double, fit->reach + horizon + 1) + fit->reach;

	totals[0] = response[0] = 1;
	continue_totals(fit, (double *[]){fit->totals + fit->length, totals},
					(double[]){fit->limit, 1000}, horizon, (float *[]){future, response + 1});
	for (int t = 0; t < horizon; t++)
	{
		future[t] += fit->mean + (back == 0	 ? 0
								  : t < back ? fit->values[fit->length + t - back]
											 : future[t - back]);
		response[t] += back > 0 && t >= back ? response[t - back] : 0;
	}
	return response;
}

/*
 * The model is linear, so a forecast is the actual less the responses to the surprises since. Row
 * i of that product's right side is the response, i steps later.
 */
static void
replay(const Recursion *recursion, const float *response, const RecursionPlan *plan, Arena *arena)
{
	int width = PADDED(plan->reach), count = plan->origin_count;
	float *paths = recursion->replays, *misses = NEW(arena, float, (size_t) count *width);

	for (size_t i = 0; i < (size_t) count; i++)
	{
		int left = plan->length - plan->origins[i], known = LESSER(PADDED(left), width);
		const float *history = recursion->values + plan->origins[i];
		const float *expected = recursion->expected + plan->scored - left;

		FOR_PADDED(step, known)
		{
			paths[i * width + step] = history[step];
			misses[i * width + step] = expected[step] - history[step];
		}
		FOR_PADDED(step, width - known)
			paths[i * width + known + step] = misses[i * width + known + step] = 0;
	}
	for (int first = 0, part = 4 * WIDEST_VECTOR; first < width; first += part)
		kernels->multiply_floats(
			&(FloatProduct){count, LESSER(part, width - first), LESSER(first + part, plan->reach),
							misses, width, 1, response + first, -1, paths + first, width, true});
}

WIDELY void
recursions_fit(Recursion *recursions, int count, const RecursionPlan *plan, Arena *arena)
{
	Fit *fits = NEW_ZEROED(arena, Fit, count), **fitted = NEW(arena, Fit *, count);
	Regression *regressions = NEW(arena, Regression, count);
	int fitted_count = 0;

	for (int i = 0; i < count; i++)
	{
		prepare(&fits[i], &recursions[i], plan, arena);
		if (!recursions[i].shape.fitted || fits[i].term_count == 0)
			continue;
		fitted[fitted_count] = &fits[i];
		regressions[fitted_count++] = regression_for(&fits[i], arena);
	}
	set_weights(fitted, regressions, fitted_count, arena);
	for (int i = 0; i < count; i++)
	{
		Recursion *own = &recursions[i];

		own->expected = padded_floats(arena, plan->scored);
		own->future = padded_floats(arena, plan->horizon);
		own->replays = NEW(arena, float, (size_t) plan->origin_count *PADDED(plan->reach));

		ArenaMark mark = arena_mark(arena);

		expect_each(&fits[i], plan->scored, own->expected);
		replay(own, forecast(&fits[i], plan, own->future, arena), plan, arena);
		arena_release(arena, mark);
	}
}
