/* Sums over float arrays, in a fixed order that the compiler can vectorise. */
#ifndef SERIES_SUMS_H
#define SERIES_SUMS_H

#include "kernel/series.h"
#include "series/wide.h"

static inline float
sum_of_products(const float *a, const float *b, int count)
{
	return kernels->dot(a, b, count);
}

/* The sum of weights[i] * |a[i] - b[i]|. */
static inline float
weighted_distance(const float *a, const float *b, const float *weights, int count)
{
	return kernels->series->distance(a, b, weights, count);
}

/* The mean of |a[i] - b[i]|; 0 if there are none. */
static inline float
mean_distance(const float *a, const float *b, int count)
{
	return count > 0 ? weighted_distance(a, b, NULL, count) / (float) count : 0;
}

/* [count + 1]: element i is the sum of the first i values. */
double *running_totals(const float *values, int count, Arena *arena);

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

static inline float
clamp_float(float value, float least, float most)
{
	value = GREATER(value, least);
	return LESSER(value, most);
}

#endif
