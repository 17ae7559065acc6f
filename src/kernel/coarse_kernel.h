/* The coarse product of training.h, for the instruction set that includes this. */
#include "kernel/training.h"

#ifndef WRAPPING_SUMS
#define dot_coarse dot_int8
#define coarse_total(sum, offset) ((sum) - (offset))
#endif

#define COARSE_ROWS (LANES == PANEL ? PANEL : 4)

/*
 * AVX2 sums the first two numbers of every group in 16 bits, and likewise the last two. Each such
 * half of a block is scaled to at most these lengths, to which rounding adds at most 4. By
 * Cauchy-Schwarz a sum is then within 217 * 151 = 32767. A pair of products must fit as well.
 */
static const float coarse_length[] = {[SIDE_LEFT] = 213, [SIDE_RIGHT] = 147};
static const float coarse_largest[] = {[SIDE_LEFT] = 127, [SIDE_RIGHT] = 64};

/* A group's rows; those past the end are zero. */
INLINE void
find_group(const float *m, int depth, size_t stride, int group, const float *rows[4])
{
	static const float zeros[COARSE_STRIP];

	for (int i = 0; i < 4; i++)
		rows[i] = 4 * group + i < depth ? m + (4 * group + i) * stride : zeros;
}

/* The value of one unit in each column, which is not finite if any of its values is not. */
INLINE void
measure_columns(const float *m, int depth, int columns, size_t stride, Side side, float *units)
{
	Floats halves[COARSE_STRIP / LANES][2] = {0};
	Floats largest[COARSE_STRIP / LANES] = {0};
	int vectors = ROUND_UP(columns, PANEL) / LANES;
	const float *rows[4];

	for (int group = 0; 4 * group < depth; group++)
	{
		find_group(m, depth, stride, group, rows);
		for (int v = 0; v < vectors; v++)
		{
			Floats squares[4];

			UNROLLED for (int i = 0; i < 4; i++)
			{
				squares[i] = load_some(rows[i] + (size_t) v * LANES, columns - v * LANES, 0);
				squares[i] *= squares[i];
				__builtin_prefetch(rows[i] + 8 * stride + (size_t) v * LANES);
			}
			halves[v][0] += squares[0] + squares[1];
			halves[v][1] += squares[2] + squares[3];
			largest[v] = larger(
				largest[v], larger(larger(squares[0], squares[1]), larger(squares[2], squares[3])));
		}
	}
	for (int v = 0; v < vectors; v++)
	{
		Floats by_length =
			larger(halves[v][0], halves[v][1]) / (coarse_length[side] * coarse_length[side]);
		Floats by_largest = largest[v] / (coarse_largest[side] * coarse_largest[side]);

		store(units + (size_t) v * LANES,
			  larger(by_largest, by_length) + 0 * halves[v][0] + 1e-35f);
	}
	for (int i = 0; i < vectors * LANES; i++)
		units[i] = sqrtf(units[i]);
}

INLINE void
sum_offsets(CoarseBlock *block, int groups)
{
	Ints offsets = (Ints){0} + (int32_t) (INT8_OFFSET * 0x01010101u);

	for (int lane = 0; lane < PANEL; lane += LANES)
	{
		Ints sum = {0};

		for (int group = 0; group < groups; group += 2)
			sum = dot_coarse(sum, offsets, (Ints) load(&block->groups[group][lane]), offsets,
							 (Ints) load(&block->groups[group + 1][lane]));
		memcpy(&block->offset[lane], &sum, sizeof sum);
	}
}

/* Four rows make a group, so neighbouring columns are already neighbouring lanes. */
static void
pack_coarse(const float *m, int depth, int columns, size_t stride, Side side, CoarseBlock *blocks,
			size_t spacing)
{
	typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
	size_t padded = ROUND_UP(columns, PANEL);
	int groups = ROUND_UP(depth, 8) / 4;
	float rounder = ROUNDER + (side == SIDE_LEFT ? INT8_OFFSET : 0);
	float scales[COARSE_STRIP];
	const float *rows[4];

	measure_columns(m, depth, columns, stride, side, scales);
	for (size_t first = 0; first < padded; first += PANEL)
		memcpy(blocks[first / PANEL * spacing].scale, scales + first, sizeof blocks->scale);
	for (size_t i = 0; i < padded; i++)
		scales[i] = 1 / scales[i];
	for (int group = 0; group < groups; group++)
	{
		find_group(m, depth, stride, group, rows);
		for (size_t column = 0; column < padded; column += LANES)
		{
			Bits bytes = {0};

			UNROLLED for (int i = 0; i < 4; i++)
			{
				Floats x = load_some(rows[i] + column, columns - (int) column, 0);

				bytes |= ((Bits) (x * load(scales + column) + rounder) & 255) << 8 * i;
			}
			memcpy(&blocks[column / PANEL * spacing].groups[group][column % PANEL], &bytes,
				   sizeof bytes);
		}
	}
	for (size_t first = 0; side == SIDE_RIGHT && first < padded; first += PANEL)
		sum_offsets(&blocks[first / PANEL * spacing], groups);
}

INLINE void
add_coarse_rows(const CoarseBlock *left, const CoarseBlock *right, size_t groups, size_t first,
				Floats totals[PANEL][PANEL_VECTORS])
{
	Ints sums[COARSE_ROWS][PANEL_VECTORS] = {0};

	for (size_t group = 0; group < groups; group += 2)
	{
		Ints w0[PANEL_VECTORS], w1[PANEL_VECTORS];

		UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++)
		{
			w0[v] = (Ints) load(&right->groups[group][v * LANES]);
			w1[v] = (Ints) load(&right->groups[group + 1][v * LANES]);
		}
		UNROLLED for (size_t row = 0; row < COARSE_ROWS; row++)
		{
			Ints a0 = left->groups[group][first + row] + (Ints){0};
			Ints a1 = left->groups[group + 1][first + row] + (Ints){0};

			UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
			{
				sums[row][v] = dot_coarse(sums[row][v], a0, w0[v], a1, w1[v]);
			}
		}
	}
	UNROLLED for (size_t v = 0; v < PANEL_VECTORS; v++)
	{
		UNROLLED for (size_t row = 0; row < COARSE_ROWS; row++)
		{
			Ints total = coarse_total(sums[row][v], (Ints) load(&right->offset[v * LANES]));

			totals[first + row][v] += __builtin_convertvector(total, Floats) *
									  load(&right->scale[v * LANES]) * left->scale[first + row];
		}
	}
}

/* Not inlined, so that the loop has every register to itself. */
__attribute__((noinline)) static void
sum_coarse_tile(const CoarseBlock *left, const CoarseBlock *right, int depth, int rows,
				Floats totals[PANEL][PANEL_VECTORS])
{
	for (; depth > 0; depth -= COARSE_DEPTH, left++, right++)
		for (int first = 0; first < rows; first += COARSE_ROWS)
			add_coarse_rows(left, right, CEIL_DIV(LESSER(depth, COARSE_DEPTH), 4), first, totals);
}

INLINE void
finish_coarse_tile(const CoarseProduct *coarse, int row, int column,
				   Floats totals[PANEL][PANEL_VECTORS])
{
	const Product product = coarse->product;

	/* Row by row, because rows that are a power of two apart push each other out of the cache. */
	for (int i = 0; i < LESSER(PANEL, product.rows - row); i++)
		for (int v = 0, first = column; v < PANEL_VECTORS && first < coarse->columns;
			 v++, first += LANES)
		{
			int left = coarse->columns - first;
			size_t at = (row + i) * product.out_stride + first;
			Floats bias = product.bias ? load_some(product.bias + first, left, 0) : splat(0);
			Floats y = activated(product.activation, totals[i][v] + bias);

			if (product.residual)
				y += load_some(product.residual + at, left, 0);
			store_some(product.out + at, left, y);
		}
}

static void
multiply_coarse(const CoarseProduct *coarse)
{
	const Product product = coarse->product;
	size_t blocks = CEIL_DIV(coarse->depth, COARSE_DEPTH);

	for (int row = 0; row < product.rows; row += PANEL)
		for (int column = 0; column < coarse->columns; column += PANEL)
		{
			Floats totals[PANEL][PANEL_VECTORS];

			UNROLLED for (int i = 0; i < PANEL; i++)
			{
				__builtin_prefetch(product.out + (row + i) * product.out_stride + column);
				UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) totals[i][v] = splat(0);
			}
			sum_coarse_tile(coarse->left + row / PANEL * blocks,
							coarse->right + column / PANEL * blocks, coarse->depth,
							LESSER(PANEL, product.rows - row), totals);
			finish_coarse_tile(coarse, row, column, totals);
		}
}
