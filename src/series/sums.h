/* Sums over float arrays, in a fixed order that the compiler can vectorise, and a small solver. */
#ifndef SERIES_SUMS_H
#define SERIES_SUMS_H

#include "kernel/kernels.h"

/*
 * Marks a function that spends its time in loops over floats. It is compiled a second time, for
 * the wider vectors of most x86 processors. The choice is made before ThreadSanitizer is ready.
 */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
	!defined(__SANITIZE_THREAD__)
#define WIDELY __attribute__((target_clones("fma", "default"), flatten))
#else
#define WIDELY
#endif

static inline float
sum_of_products(const float *a, const float *b, int count)
{
	return kernels->dot(a, b, count);
}

/* The mean of |a[i] - b[i]|; 0 if there are none. */
float mean_distance(const float *a, const float *b, int count);

/* The sum of weights[i] * |a[i] - b[i]|. */
float weighted_distance(const float *a, const float *b, const float *weights, int count);

/* [count + 1]: element i is the sum of the first i values. */
double *running_totals(const float *values, int count, Arena *arena);
void fill_running_totals(const float *values, int count, double *totals);

typedef struct Range
{
	double least;
	double most;
} Range;

/* These two leave out NaN. The range of nothing is from infinity to minus infinity. */
Range range_of(const double *values, int count);

/* sums[p] = the sum of ((value - origin) * factor)^p. */
void sum_powers(const double *values, int count, double origin, double factor, double sums[4]);

/* The middle value, or the higher of two. Its time may grow as the square of `count`. */
float median_of_few(const float *values, int count);

/*
 * Solves (gram + diag(ridge)) solution = target. `gram` is [count, count], positive semidefinite,
 * and only its lower triangle is read. A direction that it lacks gets 0.
 */
void solve_ridge(const double *gram, const double *ridge, const double *target, int count,
				 double *solution, Arena *arena);

static inline float
clamp_float(float value, float least, float most)
{
	value = GREATER(value, least);
	return LESSER(value, most);
}

#endif
