#include "series/sums.h"

#include <math.h>
#include <string.h>

typedef float Four __attribute__((vector_size(16)));
typedef int32_t FourBits __attribute__((vector_size(16)));

static inline Four
load(const float *from)
{
	Four four;

	memcpy(&four, from, sizeof four);
	return four;
}

static inline Four
distance(const float *a, const float *b)
{
	return (Four) ((FourBits) (load(a) - load(b)) & INT32_MAX);
}

static inline double
total(Four four)
{
	return ((double) four[0] + four[1]) + ((double) four[2] + four[3]);
}

float
mean_distance(const float *a, const float *b, int count)
{
	Four sum = {0};
	double rest = 0;
	int i = 0;

	for (; i + 4 <= count; i += 4)
		sum += distance(a + i, b + i);
	for (; i < count; i++)
		rest += fabsf(a[i] - b[i]);
	return count > 0 ? (float) ((total(sum) + rest) / count) : 0;
}

float
weighted_distance(const float *a, const float *b, const float *weights, int count)
{
	Four sum = {0};
	float rest = 0;
	int i = 0;

	for (; i + 4 <= count; i += 4)
		sum += load(weights + i) * distance(a + i, b + i);
	for (; i < count; i++)
		rest += weights[i] * fabsf(a[i] - b[i]);
	return (float) total(sum) + rest;
}

/* Four at a time, so that only one addition in four waits for the one before. */
void
fill_running_totals(const float *values, int count, double *totals)
{
	double sum = totals[0] = 0;
	int i = 0;

	for (; i + 4 <= count; i += 4)
	{
		double one = values[i], two = one + values[i + 1], three = two + values[i + 2];

		totals[i + 1] = sum + one;
		totals[i + 2] = sum + two;
		totals[i + 3] = sum + three;
		totals[i + 4] = sum += three + values[i + 3];
	}
	for (; i < count; i++)
		totals[i + 1] = sum += values[i];
}

double *
running_totals(const float *values, int count, Arena *arena)
{
	double *totals = NEW(arena, double, count + 1);

	fill_running_totals(values, count, totals);
	return totals;
}

/* Counting has no branches to mispredict, and each count narrows the range that is left to try. */
WIDELY float
median_of_few(const float *values, int count)
{
	float low = -INFINITY, high = INFINITY;

	for (int tried = 0; tried < count; tried++)
	{
		float value = values[tried];
		int below = 0;

		if (value <= low || value >= high)
			continue;
		for (int i = 0; i < count; i++)
			below += values[i] < value;
		low = below <= count / 2 ? value : low;
		high = below <= count / 2 ? high : value;
	}
	return low;
}

/* By Cholesky's method. The factor's diagonal is kept inverted, so a lost pivot is a zero. */
void
solve_ridge(const double *gram, const double *ridge, const double *target, int count,
			double *solution, Arena *arena)
{
	double *factor = NEW(arena, double, (size_t) count *count);

	for (int i = 0; i < count; i++)
	{
		double *row = factor + (size_t) i * count;
		double diagonal = gram[i * count + i] + ridge[i];
		double rest = diagonal, right = target[i];

		for (int j = 0; j < i; j++)
		{
			double sum = gram[i * count + j];

			for (int k = 0; k < j; k++)
				sum -= row[k] * factor[j * count + k];
			row[j] = sum * factor[j * count + j];
			rest -= row[j] * row[j];
			right -= row[j] * solution[j];
		}
		row[i] = rest > 1e-9 * diagonal && rest > 1e-30 ? 1 / sqrt(rest) : 0;
		solution[i] = right * row[i];
	}
	for (int i = count - 1; i >= 0; i--)
	{
		for (int j = i + 1; j < count; j++)
			solution[i] -= factor[j * count + i] * solution[j];
		solution[i] *= factor[i * count + i];
	}
}
