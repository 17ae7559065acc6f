/* The kernels of series.h, for the instruction set that includes this. */
#include "kernel/smoothing_kernel.h"

/* The sums of a square of this many columns fit in the registers. */
#define GRAM_TILE (REGISTERS == 32 ? 5 : 3)

typedef float HalfFloats __attribute__((vector_size(2 * LANES), aligned(4), may_alias));
typedef double Doubles __attribute__((vector_size(4 * LANES), aligned(8), may_alias));

#ifndef load_as_doubles
#define load_as_doubles(from) __builtin_convertvector(*(const HalfFloats *) (from), Doubles)
#endif

/*
 * A vector of phases at a time, through all cycles, so that the sums stay in registers. The last
 * phases go first, because lanes past the period write over the first phases of the next cycle.
 */
static void
divide_cycles(const CycleRatio *original)
{
	const CycleRatio job = *original;
	const float *sides[2] = {job.above, job.below};

	for (int phase = (job.period - 1) / LANES * LANES; phase >= 0; phase -= LANES)
	{
		int cycles = CEIL_DIV(job.length - phase, job.period) + 1;
		Floats later[2] = {0}, earlier[2] = {0};

		for (size_t cycle = cycles; cycle-- > 0;)
		{
			int t = phase + (int) cycle * job.period;

			UNROLLED for (size_t side = 0; side < 2; side++)
			{
				store(job.space + (2 * cycle + side) * LANES, later[side]);
				later[side] = job.keep * later[side] +
							  load_some(sides[side] + LESSER(t, job.length), job.length - t, 0);
			}
		}
		for (size_t cycle = 0; cycle < (size_t) cycles; cycle++)
		{
			int t = phase + (int) cycle * job.period;
			Floats sums[2];

			UNROLLED for (size_t side = 0; side < 2; side++)
			{
				sums[side] =
					earlier[side] + job.hindsight * load(job.space + (2 * cycle + side) * LANES);
				earlier[side] = job.keep * earlier[side] +
								load_some(sides[side] + LESSER(t, job.length), job.length - t, 0);
			}
			store(job.out + t, sums[0] / (sums[1] + 1e-12f));
		}
	}
}

static float
distance(const float *a, const float *b, const float *weights, int count)
{
	Floats sum = {0};

	for (int i = 0; i < count; i += LANES)
	{
		Floats apart = magnitude(load_some(a + i, count - i, 0) - load_some(b + i, count - i, 0));

		sum += apart * (weights ? load_some(weights + i, count - i, 0) : splat(1));
	}
	return sum_of_lanes(sum);
}

/* The second half of each run of 2 * `half` doubles gets the last of the first; the rest get 0. */
INLINE Doubles
last_of_first_half(Doubles x, int half)
{
	Ints words = lane_numbers();

	return (Doubles) ((Ints) shuffle((Floats) x, (Floats) x,
									 (words & -4 * half) + 2 * half - 2 + (words & 1)) &
					  ((words & 2 * half) != 0));
}

static void
running_totals(const float *values, int count, double *totals)
{
	Doubles before = {0};
	int i = 0;

	for (; i + LANES / 2 <= count; i += LANES / 2)
	{
		Doubles own = load_as_doubles(values + i), sums = own;

		UNROLLED for (int half = 1; half < LANES / 2; half *= 2)
		{
			sums += last_of_first_half(sums, half);
		}
		*(Doubles *) (totals + i) = before + (sums - own);
		before += (Doubles) shuffle((Floats) sums, (Floats) sums, LANES - 2 + (lane_numbers() & 1));
	}
	for (totals[i] = before[0]; i < count; i++)
		totals[i + 1] = totals[i] + values[i];
}

/* On the diagonal, the lower half is enough. */
INLINE void
add_products(const float *const *rows, const float *const *columns, bool diagonal, int at, int left,
			 Floats sums[GRAM_TILE * GRAM_TILE])
{
	Floats across[GRAM_TILE];

	UNROLLED for (int j = 0; j < GRAM_TILE; j++) across[j] = load_some(columns[j] + at, left, 0);
	UNROLLED for (int i = 0; i < GRAM_TILE; i++)
	{
		Floats down = diagonal ? across[i] : load_some(rows[i] + at, left, 0);

		UNROLLED for (int j = 0; j < GRAM_TILE; j++)
		{
			if (!diagonal || j <= i)
				sums[(diagonal ? i * (i + 1) / 2 : i * GRAM_TILE) + j] += down * across[j];
		}
	}
}

/* Columns past the end repeat the last one. */
INLINE void
gram_tile(const float *const *all, int count, int points, int row, int column, bool diagonal,
		  float *out)
{
	int sum_count = diagonal ? GRAM_TILE * (GRAM_TILE + 1) / 2 : GRAM_TILE * GRAM_TILE, at = 0;
	Floats sums[ROUND_UP(GRAM_TILE * GRAM_TILE, 4)] = {0};
	const float *rows[GRAM_TILE], *columns[GRAM_TILE];
	float totals[COUNT_OF(sums) + LANES];

	UNROLLED for (int i = 0; i < GRAM_TILE; i++)
	{
		rows[i] = all[LESSER(row + i, count - 1)];
		columns[i] = all[LESSER(column + i, count - 1)];
	}
	for (; at + LANES <= points; at += LANES)
		add_products(rows, columns, diagonal, at, LANES, sums);
	if (at < points)
		add_products(rows, columns, diagonal, at, LESSER(points - at, LANES - 1), sums);
	UNROLLED for (int i = 0; i < sum_count; i += 4) store(totals + i, reduce_four(SUM, sums + i));
	at = 0;
	for (int i = row; i < LESSER(row + GRAM_TILE, count); i++)
		for (int j = column; j <= (diagonal ? i : column + GRAM_TILE - 1); j++)
			out[i * count + j] = totals[at++];
}

static void
gram(const float *const *columns, int count, int points, float *out)
{
	for (int row = 0; row < count; row += GRAM_TILE)
	{
		for (int column = 0; column < row; column += GRAM_TILE)
			gram_tile(columns, count, points, row, column, false, out);
		gram_tile(columns, count, points, row, row, true, out);
	}
}

static const SeriesKernels series_kernels = {
	.smooth = smooth,
	.divide_cycles = divide_cycles,
	.distance = distance,
	.running_totals = running_totals,
	.gram = gram,
};
