/* Regressions on known weights, and autoregressions against running them step by step. */
#include "check.h"

#include <math.h>

#include "base/random.h"
#include "series/recursion.h"
#include "series/ridge.h"
#include "series/wide.h"

#define LENGTH 300
#define SYSTEMS 11

static Arena *arena;
static Random numbers = {1};

static float *
noise(void)
{
	float *values = padded_floats(arena, LENGTH);

	for (int t = 0; t < LENGTH; t++)
		values[t] = (float) random_normal(&numbers);
	return values;
}

/* The target is the sum of column k times k + 1, except for the last column, which is empty. */
static Regression
exact_regression(int count)
{
	float *target = NEW_ZEROED(arena, float, LENGTH);
	const float *series[1 + SYSTEMS] = {target};

	for (int k = 1; k < count; k++)
	{
		series[k] = noise();
		for (int t = 0; t < LENGTH; t++)
			target[t] += (float) k * series[k][t];
	}
	series[count] = NEW_ZEROED(arena, float, LENGTH);
	return regression_of(series, count, LENGTH, arena);
}

static void
test_regressions(void)
{
	Regression all[SYSTEMS];

	for (int i = 0; i < SYSTEMS; i++)
		all[i] = exact_regression(i * 7 % SYSTEMS + 1);
	solve_regressions(all, SYSTEMS, arena);
	for (const Regression *own = all; own < all + SYSTEMS; own++)
	{
		bool found = squares_left(own) <= 1e-5 * own->gram[0];

		for (int k = 0; k < own->count; k++)
			found &= fabs(own->weights[k] - (k + 1) % own->count) < 1e-4;
		check(found, "a regression on %d columns finds their weights", own->count);
	}

	/* A pull as strong as the column's own squares ends half way. */
	const float *column = noise();
	Regression pulled = regression_of((const float *[]){column, column}, 1, LENGTH, arena);

	pulled.ridge[0] = pulled.gram[0];
	pulled.weights[0] = 5;
	solve_regressions(&pulled, 1, arena);
	check(fabs(pulled.weights[0] - 3) < 1e-6, "a ridge pulls 1 towards 5, to %g",
		  pulled.weights[0]);
}

/* Returns the history up to `origin`, and then `steps` forecasts. */
static const double *
run_plainly(const Recursion *recursion, int origin, int steps)
{
	double *x = NEW(arena, double, origin + steps);
	int back = recursion->shape.difference;

	for (int t = 0; t < origin; t++)
		x[t] = recursion->values[t];
	for (int t = origin; t < origin + steps; t++)
	{
		x[t] = back > 0 ? x[t - back] : 0;
		for (const Term *term = recursion->shape.terms; term->lag > 0; term++)
			for (int at = t - term->lag; at > t - term->lag - term->width; at--)
				x[t] += term->weight / term->width * (x[at] - (back > 0 ? x[at - back] : 0));
	}
	return x;
}

static bool
follows(const Recursion *recursion, int origin, int steps, const float *got)
{
	const double *wanted = run_plainly(recursion, origin, steps) + origin;
	bool same = true;

	for (int step = 0; step < steps; step++)
		same &= fabs(got[step] - wanted[step]) < 1e-4;
	return same;
}

static void
test_recursions(int horizon, int reach)
{
	static const int origins[] = {299, 283, 240, 160};
	RecursionPlan plan = {LENGTH, horizon, 150, origins, COUNT_OF(origins), reach};
	Recursion all[] = {
		{{.terms = {{1, 1, 0.5}, {2, 3, 0.2}, {15, 2, 0.1}, {17, 30, 0.1}}}, .values = noise()},
		{{.difference = 1, .terms = {{1, 1, -0.4}, {7, 1, 0.3}}}, .values = noise()},
		{{.difference = 24, .terms = {{1, 24, 0.5}, {22, 5, 0.3}}}, .values = noise()},
		{{.difference = 7}, .values = noise()},
	};

	recursions_fit(all, COUNT_OF(all), &plan, arena);
	for (const Recursion *own = all; own < all + COUNT_OF(all); own++)
	{
		bool same = follows(own, LENGTH, horizon, own->future);

		for (int i = 0; i < plan.scored; i++)
			same &= follows(own, LENGTH - plan.scored + i, 1, own->expected + i);
		for (int i = 0; i < plan.origin_count; i++)
			same &= follows(own, origins[i], LESSER(reach, LENGTH - origins[i]),
							own->replays + (size_t) i * PADDED(reach));
		check(same, "changes over %d steps go on for %d, and are replayed for %d",
			  own->shape.difference, horizon, reach);
	}
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);
	test_regressions();
	test_recursions(1, 1);
	test_recursions(17, 16);
	test_recursions(200, 100);
	arena_destroy(arena);
	return checks_done();
}
