#include "series/sums.h"

#include <math.h>
#include <string.h>

#define PARTS 4

typedef double Doubles __attribute__((vector_size(32), aligned(8), may_alias));
typedef int64_t DoubleBits __attribute__((vector_size(32)));

double *
running_totals(const float *values, int count, Arena *arena)
{
	double *totals = NEW(arena, double, count + 1);

	kernels->series->running_totals(values, count, totals);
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
