#include "series/recursion.h"

#include <math.h>
#include <string.h>

#include "series/sums.h"

#define FITTED_POINTS 2048

/* The variance that a weight is expected to have around its starting value. */
#define WEIGHT_VARIANCE 0.06

/* The modelled quantity, with zeros before the history and room for the horizon after it. */
typedef struct Fit
{
	Term terms[MAX_TERMS];
	int term_count;
	int reach;
	int difference;
	int length;
	float mean;
	float *modelled;
	double *totals; /* running totals of it */
	double limit;	/* on its size, which keeps an unstable fit in check */
} Fit;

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

/* A term's value at `count` times from `first`, in `space` if it has to be computed. */
static const float *
term_column(const Fit *fit, const Term *term, int first, int count, float *space)
{
	const double *ends = fit->totals + first - term->lag + 1;
	double share = 1.0 / term->width;

	if (term->width == 1)
		return fit->modelled + first - term->lag;
	for (int i = 0; i < count; i++)
		space[i] = (float) ((ends[i] - ends[i - term->width]) * share);
	return space;
}

/* Sets the weights from the points after `first`; returns the share of variance left over. */
static double
fit_weights(Fit *fit, int first, Arena *arena)
{
	int count = fit->term_count, points = fit->length - first;
	Term *terms = fit->terms;
	const float *target = fit->modelled + first;
	const float *columns[1 + MAX_TERMS] = {target};
	float products[1 + MAX_TERMS];
	double gram[MAX_TERMS * MAX_TERMS], moments[MAX_TERMS], pulled[MAX_TERMS];
	double ridge[MAX_TERMS], weights[MAX_TERMS];
	double squares = sum_of_products(target, target, points), left = squares;

	for (int i = 0; i < count; i++)
	{
		columns[1 + i] = term_column(fit, &terms[i], first, points, NEW(arena, float, points));
		kernels->dots(columns[1 + i], columns, 2 + i, points, products);
		moments[i] = products[0];
		for (int j = 0; j <= i; j++)
			gram[i * count + j] = products[1 + j];
		ridge[i] = 1e-6 * gram[i * count + i];
	}

	/* A plain fit measures the noise, and the noise says how far to trust the fit. */
	solve_ridge(gram, ridge, moments, count, weights, arena);
	for (int i = 0; i < count; i++)
		left -= weights[i] * (moments[i] + ridge[i] * weights[i]);
	left = GREATER(left, 0);
	for (int i = 0; i < count; i++)
	{
		ridge[i] += left / (points - count) / WEIGHT_VARIANCE;
		pulled[i] = moments[i] + ridge[i] * terms[i].weight;
	}
	solve_ridge(gram, ridge, pulled, count, weights, arena);
	for (int i = 0; i < count; i++)
		terms[i].weight = weights[i];
	return left / (squares + 1e-30);
}

static void
set_modelled(Fit *fit, const float *values, bool centred, int horizon, Arena *arena)
{
	int length = fit->length, difference = fit->difference, before = fit->reach;
	float *modelled = fit->modelled = NEW(arena, float, before + length) + before;
	double *totals = fit->totals = NEW(arena, double, before + length + horizon + 1) + before;
	double mean = 0;

	memset(modelled - before, 0, (before + difference) * sizeof(float));
	memset(totals - before, 0, before * sizeof(double));
	for (int t = difference; t < length; t++)
		modelled[t] = values[t] - (difference > 0 ? values[t - difference] : 0);
	fill_running_totals(modelled, length, totals);
	if (!centred)
		return;
	mean = fit->mean = (float) (totals[length] / (length - difference));
	for (int t = difference; t < length; t++)
	{
		modelled[t] -= fit->mean;
		totals[t + 1] -= mean * (t + 1 - difference);
	}
}

/*
 * Continues running totals for `count` steps, and writes each new value to `out`. A term is the
 * difference of two totals. The latest of all stays in a register, and the others are older.
 */
static void
continue_totals(const Fit *fit, double *totals, int count, double limit, float *out)
{
	const double *sources[2 * MAX_TERMS];
	double weights[2 * MAX_TERMS], latest = totals[0], latest_weight = 0;
	int source_count = 0;

	for (int k = 2 * fit->term_count - 1; k >= 0; k--)
	{
		const Term *term = &fit->terms[k / 2];
		int back = term->lag - 1 + k % 2 * term->width;
		double weight = (k % 2 ? -term->weight : term->weight) / term->width;

		latest_weight += back == 0 ? weight : 0;
		sources[source_count] = totals - back;
		weights[source_count] = weight;
		source_count += back > 0;
	}
	for (int t = 0; t < count; t++)
	{
		double next = 0;

		for (int k = 0; k < source_count; k++)
			next += weights[k] * sources[k][t];
		next += latest_weight * latest;
		if (__builtin_expect(fabs(next) > limit, false))
			next = copysign(limit, next);
		totals[t + 1] = latest += next;
		out[t] = (float) next;
	}
}

static void
forecast(const Fit *fit, const float *values, int horizon, float *out)
{
	int back = fit->difference;

	continue_totals(fit, fit->totals + fit->length, horizon, fit->limit, out);
	for (int t = 0; t < horizon; t++)
		out[t] += fit->mean + (back == 0  ? 0
							   : t < back ? values[fit->length + t - back]
										  : out[t - back]);
}

static void
respond_to_surprise(const Fit *fit, int count, float *out, Arena *arena)
{
	double *totals = NEW_ZEROED(arena, double, fit->reach + count + 2) + fit->reach + 1;

	out[0] = 1;
	totals[0] = 1;
	continue_totals(fit, totals, count - 1, 1000, out + 1);
	for (int t = fit->difference; fit->difference > 0 && t < count; t++)
		out[t] += out[t - fit->difference];
}

static void
expect_each(const Fit *fit, const float *values, int count, float *out, Arena *arena)
{
	int first = fit->length - count, back = fit->difference;
	int early = LESSER(GREATER(back - first, 0), count);
	float *space = NEW(arena, float, count);

	for (int i = 0; i < early; i++)
		out[i] = values[0];
	for (int i = early; i < count; i++)
		out[i] = fit->mean + (back > 0 ? values[first + i - back] : 0);
	for (int k = 0; k < fit->term_count; k++)
	{
		const float *column = term_column(fit, &fit->terms[k], first, count, space);
		float weight = (float) fit->terms[k].weight;

		for (int i = 0; i < count; i++)
			out[i] += weight * column[i];
	}
}

WIDELY Recursion
recursion_fit(const RecursionShape *shape, const float *values, const RecursionPlan *plan,
			  Arena *arena)
{
	Recursion recursion = {values + plan->length - plan->scored, NEW(arena, float, plan->scored),
						   NEW(arena, float, plan->horizon),
						   NEW_ZEROED(arena, float, (size_t) 2 * plan->reach) + plan->reach};
	ArenaMark mark = arena_mark(arena);
	Fit fit = {.difference = shape->difference, .length = plan->length, .limit = 1e6};

	choose_terms(&fit, shape);

	int needed =
		shape->fitted || shape->centred ? GREATER(FITTED_POINTS, plan->scored) : plan->scored;
	int lead = fit.reach + fit.difference;

	fit.length = LESSER(plan->length, lead + needed);
	values += plan->length - fit.length;
	set_modelled(&fit, values, shape->centred, plan->horizon, arena);

	/* An exact fit may grow as it likes. Any other stays near the sizes that it has seen. */
	if (shape->fitted && fit.term_count > 0 && fit_weights(&fit, lead, arena) > 1e-5)
		fit.limit = 6 * sqrtf(sum_of_products(fit.modelled, fit.modelled, fit.length) /
							  (float) (fit.length - fit.difference));
	expect_each(&fit, values, plan->scored, recursion.expected, arena);
	forecast(&fit, values, plan->horizon, recursion.future);
	respond_to_surprise(&fit, plan->reach, recursion.response, arena);
	arena_release(arena, mark);
	return recursion;
}

/*
 * The model is linear, so a forecast is the actual less the responses to the surprises since. Row
 * i of that product's right side is the response, i steps later.
 */
WIDELY float *
recursion_replay(const Recursion *recursion, const RecursionPlan *plan, const int *origins,
				 int count, Arena *arena)
{
	size_t reach = plan->reach;
	float *paths = NEW_ZEROED(arena, float, count *reach);
	ArenaMark mark = arena_mark(arena);
	float *misses = NEW_ZEROED(arena, float, count *reach);

	for (size_t i = 0; i < (size_t) count; i++)
	{
		int left = plan->length - origins[i], steps = LESSER(left, plan->reach);
		const float *history = recursion->history + plan->scored - left;
		const float *expected = recursion->expected + plan->scored - left;

		memcpy(paths + i * reach, history, steps * sizeof(float));
		for (int step = 0; step < steps; step++)
			misses[i * reach + step] = expected[step] - history[step];
	}
	kernels->multiply_floats(&(FloatProduct){count, plan->reach, plan->reach, misses, reach, 1,
											 recursion->response, -1, paths, reach, true});
	arena_release(arena, mark);
	return paths;
}
