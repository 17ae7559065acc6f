#include "series/sums.h"

#include <math.h>
#include <string.h>

#define PARTS 4

typedef float Four __attribute__((vector_size(16)));
typedef int32_t FourBits __attribute__((vector_size(16)));
typedef double Doubles __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t DoubleBits __attribute__((vector_size(32)));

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

/* The compiler makes a vector of the parts, unless it has unrolled them first. */
WIDELY Range
range_of(const double *values, int count)
{
	double least[PARTS], most[PARTS];
	Range range = {INFINITY, -INFINITY};
	int whole = count / PARTS * PARTS;

	for (int part = 0; part < PARTS; part++)
	{
		least[part] = INFINITY;
		most[part] = -INFINITY;
	}
	for (int i = 0; i < whole; i += PARTS)
#pragma GCC unroll 1
		for (int part = 0; part < PARTS; part++)
		{
			least[part] = LESSER(values[i + part], least[part]);
			most[part] = GREATER(values[i + part], most[part]);
		}
	for (int part = 0; part < PARTS; part++)
		range = (Range){LESSER(least[part], range.least), GREATER(most[part], range.most)};
	for (int i = whole; i < count; i++)
		range = (Range){LESSER(values[i], range.least), GREATER(values[i], range.most)};
	return range;
}

WIDELY void
sum_powers(const double *values, int count, double origin, double factor, double sums[4])
{
	Doubles powers[4] = {0};

	for (int i = 0; i < count; i += 4)
	{
		Doubles x = i + 4 <= count ? *(const Doubles *) (values + i)
								   : (Doubles){values[i], i + 1 < count ? values[i + 1] : NAN,
											   i + 2 < count ? values[i + 2] : NAN, NAN};
		DoubleBits present = x > -INFINITY;

		x = (Doubles) ((DoubleBits) ((x - origin) * factor) & present);
		powers[0] += (Doubles) ((DoubleBits) (Doubles){1, 1, 1, 1} & present);
		powers[1] += x;
		powers[2] += x * x;
		powers[3] += x * x * x;
	}
	for (int i = 0; i < 4; i++)
		sums[i] = (powers[i][0] + powers[i][1]) + (powers[i][2] + powers[i][3]);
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

/*
 * By Gaussian elimination of the upper triangle, with the target as one more column. The pivots
 * are kept inverted, so a lost one is a zero.
 */
WIDELY void
solve_ridge(const double *gram, const double *ridge, const double *target, int count,
			double *solution, Arena *arena)
{
	size_t vectors = count / 4 + 1, stride = 4 * vectors;
	double *rows = NEW_ZEROED(arena, double, count *(stride + 1)),
		   *inverses = rows + count * stride;

	for (int i = 0; i < count; i++)
	{
		for (int j = i; j < count; j++)
			rows[i * stride + j] = gram[j * count + i];
		rows[i * stride + i] += ridge[i];
		rows[i * stride + count] = target[i];
	}
	for (int k = 0; k < count; k++)
	{
		const double *own = rows + k * stride;
		double least = GREATER(1e-9 * (gram[k * count + k] + ridge[k]), 1e-30);

		inverses[k] = own[k] > least ? 1 / own[k] : 0;
		for (size_t i = k + 1; i < (size_t) count; i++)
			for (size_t at = i / 4 * 4; at < stride; at += 4)
				*(Doubles *) (rows + i * stride + at) -=
					own[i] * inverses[k] * *(const Doubles *) (own + at);
	}
	for (int i = count - 1; i >= 0; i--)
	{
		double rest = rows[i * stride + count];

		for (int j = count - 1; j > i; j--)
			rest -= rows[i * stride + j] * solution[j];
		solution[i] = rest * inverses[i];
	}
}
