/* Rounds the sides of the integer product, for the instruction set that includes this. */
#include "kernel/row_kernels.h"
#include "kernel/training.h"

/*
 * A 16-bit row is scaled to this Euclidean length. By Cauchy-Schwarz no element then overflows
 * 16 bits, and no dot product 32.
 */
#define INT16_LENGTH 32000.0f

/* Squared lengths of 8-bit groups, lane by lane. */
typedef struct Extent
{
	Floats halves[2]; /* of all the groups' first pairs, and of their second */
	Floats longest_pair;
} Extent;

/* -1 in the lanes whose bit is set, and 1 in the others. */
INLINE Floats
signs_of(uint16_t bits)
{
	return __builtin_convertvector(1 - 2 * ((bits + (Ints){0}) >> lane_numbers() & 1), Floats);
}

/* A Walsh-Hadamard transform. The signs keep a constant offset from piling up in one output. */
INLINE void
rotate_block(const float *x, const float *factors, float *out)
{
	Floats block[ROTATION / LANES];

	UNROLLED for (size_t v = 0; v < ROTATION / LANES; v++)
	{
		block[v] = load(x + v * LANES) * (0.125f * signs_of(0x9e3779b97f4a7c15 >> v * LANES));
		if (factors)
			block[v] *= load(factors + v * LANES);
	}
	UNROLLED for (int distance = 1; distance < LANES; distance *= 2)
	{
		/* A bit for each lane whose number has the distance's bit. */
		Floats signs = signs_of((0xffffu / ((1u << distance) + 1)) << distance);

		UNROLLED for (int v = 0; v < ROTATION / LANES; v++)
		{
			block[v] = block[v] * signs + swap_lanes(block[v], distance);
		}
	}
	UNROLLED for (int distance = 1; distance < ROTATION / LANES; distance *= 2)
	{
		UNROLLED for (int v = 0; v < ROTATION / LANES; v++)
		{
			if (v & distance)
				continue;

			Floats first = block[v];

			block[v] = first + block[v + distance];
			block[v + distance] = first - block[v + distance];
		}
	}
	UNROLLED for (int v = 0; v < ROTATION / LANES; v++) store(out + (size_t) v * LANES, block[v]);
}

static void
rotate(const float *x, const float *factors, int count, float *out)
{
	int i = 0;

	for (; i + ROTATION <= count; i += ROTATION)
		if (factors)
			rotate_block(x + i, factors + i, out + i);
		else
			rotate_block(x + i, NULL, out + i);
	if (i < count)
	{
		float padded[ROTATION] = {0};

		for (int j = i; j < count; j++)
			padded[j - i] = x[j] * (factors ? factors[j] : 1);
		rotate_block(padded, NULL, out + i);
	}
}

INLINE void
extend(Extent *extent, const Floats x[4])
{
	Floats first = x[0] * x[0] + x[1] * x[1];
	Floats second = x[2] * x[2] + x[3] * x[3];

	extent->halves[0] += first;
	extent->halves[1] += second;
	extent->longest_pair = larger(extent->longest_pair, larger(first, second));
}

/* The smallest unit that keeps within both limits. NaN survives the product with 0. */
INLINE Floats
units_for(const Extent *extent)
{
	Floats by_half = larger(extent->halves[0], extent->halves[1]) * (1 / (INT8_HALF * INT8_HALF));
	Floats by_pair = extent->longest_pair * (1 / (INT8_PAIR * INT8_PAIR));
	Floats units = larger(by_half, by_pair) + 0 * (extent->halves[0] + extent->halves[1]) + 1e-35f;

	for (int i = 0; i < LANES; i++)
		units[i] = sqrtf(units[i]);
	return units;
}

/* Bytes are gathered with 128 added, so that none borrows from the next. */
INLINE Ints
round_groups(const Floats x[4], Floats scale, Side side)
{
	uint32_t offset = side == SIDE_RIGHT ? INT8_OFFSET : 0;
	Bits bytes = {0};

	UNROLLED for (int i = 0; i < 4; i++) bytes += (Bits) (x[i] * scale + (ROUNDER + 128)) << 8 * i;
	bytes -= bits_of(ROUNDER) * 0x01010101u;
	return (Ints) (bytes ^ (128 - offset) * 0x01010101u);
}

/* Sums must start at minus what the weights' offset adds to them. */
INLINE Sums
less_offset(Sums start, Ints groups)
{
	Ints zero = {0}, offsets = zero + (int32_t) (INT8_OFFSET * 0x01010101u);

	return start - (Sums) dot_int8(zero, groups, offsets);
}

/* How many groups the next inputs make, when `count` are left: a vector, or fewer at the end. */
INLINE int
groups_from(int count)
{
	return LESSER(ROUND_UP(CEIL_DIV(count, 4), GROUP_STEP), LANES);
}

/* Where the next inputs lie, when `count` are left. */
typedef struct Runs
{
	int starts[4];
	int lengths[4];
	int groups;
	bool whole; /* known when compiling */
} Runs;

INLINE Runs
runs_of(int count, bool whole)
{
	Runs runs = {.groups = groups_from(count), .whole = whole};

	UNROLLED for (int i = 0; i < 4; i++)
	{
		runs.starts[i] = LESSER(i * runs.groups, count);
		runs.lengths[i] = LESSER(count - runs.starts[i], runs.groups);
	}
	return runs;
}

INLINE void
load_inputs(const float *x, const Runs *runs, Floats inputs[4])
{
	UNROLLED for (int i = 0; i < 4; i++)
	{
		inputs[i] = runs->whole ? load(x + (size_t) i * LANES)
								: load_first(x + runs->starts[i], runs->lengths[i], 0);
	}
}

/* One block of each of TILE_ROWS rows, of which the last is repeated if there are fewer. */
typedef struct Blocks
{
	const float *x[TILE_ROWS];
	int32_t *out[TILE_ROWS];
	int count;
	Side side;
} Blocks;

INLINE void
extend_each(const Blocks *blocks, int done, Runs runs, Extent extents[TILE_ROWS])
{
	UNROLLED for (int row = 0; row < TILE_ROWS; row++)
	{
		Floats inputs[4];

		load_inputs(blocks->x[row] + done, &runs, inputs);
		extend(&extents[row], inputs);
	}
}

/* A lane for each block. What is `ahead` of them is fetched meanwhile. */
INLINE Floats
units_of_blocks(const Blocks *blocks, size_t ahead)
{
	Floats halves[2][TILE_ROWS], pairs[TILE_ROWS];
	Extent extents[TILE_ROWS] = {0};
	int done = 0;

	for (; done + 4 * LANES <= blocks->count; done += 4 * LANES)
	{
		extend_each(blocks, done, runs_of(4 * LANES, true), extents);
		UNROLLED for (int row = 0; row < TILE_ROWS; row++)
		{
			fetch_bytes((const char *) (blocks->x[row] + ahead + done), sizeof(Floats[4]));
		}
	}
	if (done < blocks->count)
		extend_each(blocks, done, runs_of(blocks->count - done, false), extents);
	UNROLLED for (int row = 0; row < TILE_ROWS; row++)
	{
		const Floats *own = extents[row].halves;

		halves[0][row] = isinf(INT8_HALF) ? own[0] + own[1] : own[0];
		halves[1][row] = isinf(INT8_HALF) ? splat(0) : own[1];
		pairs[row] = extents[row].longest_pair;
	}
	return units_for(&(Extent){{reduce_four(SUM, halves[0]), reduce_four(SUM, halves[1])},
							   reduce_four(LARGEST, pairs)});
}

/* `starts` are the values at which sums start, spread over the lanes. */
INLINE void
round_each(const Blocks *blocks, int done, Runs runs, Floats scales, Floats starts[TILE_ROWS])
{
	UNROLLED for (int row = 0; row < TILE_ROWS; row++)
	{
		Floats inputs[4];

		load_inputs(blocks->x[row] + done, &runs, inputs);

		Ints rounded = round_groups(inputs, splat(scales[row]), blocks->side);

		store_some((float *) blocks->out[row] + HEAD_WORDS(blocks->side) + done / 4, runs.groups,
				   (Floats) rounded);
		starts[row] = (Floats) less_offset((Sums) starts[row], rounded);
	}
}

INLINE void
round_blocks(const Blocks *blocks, Floats units, Floats scales)
{
	Floats starts[TILE_ROWS] = {0};
	int done = 0;

	for (; done + 4 * LANES <= blocks->count; done += 4 * LANES)
		round_each(blocks, done, runs_of(4 * LANES, true), scales, starts);
	if (done < blocks->count)
		round_each(blocks, done, runs_of(blocks->count - done, false), scales, starts);

	Ints start = (Ints) reduce_four(SUM_OF_SUMS, starts);

	UNROLLED for (int row = 0; row < TILE_ROWS; row++)
	{
		blocks->out[row][0] = ((Ints) units)[row];
		if (blocks->side == SIDE_LEFT)
			blocks->out[row][1] = start[row];
	}
}

INLINE Blocks
blocks_at(const Rounding *job, int first, int block)
{
	int groups = LESSER(job->blocking.block_groups, job->blocking.groups);
	size_t words = rounded_words(job->blocking, job->side);
	Blocks blocks = {.count = LESSER(4 * groups, job->count - 4 * groups * block),
					 .side = job->side};

	UNROLLED for (int i = 0; i < TILE_ROWS; i++)
	{
		size_t row = LESSER(first + i, job->rows - 1);

		blocks.x[i] = job->x + row * job->stride + (size_t) 4 * groups * block;
		blocks.out[i] = job->out + row * words + (size_t) block * (groups + HEAD_WORDS(job->side));
	}
	return blocks;
}

/* A unit is slow to come, so the blocks before are rounded meanwhile. */
static void
round_int8(const Rounding *original)
{
	const Rounding job = *original;
	int blocks = CEIL_DIV(job.blocking.groups, job.blocking.block_groups);
	int waiting_row = -1, waiting_block = 0;
	Floats units = {0}, scales = {0};

	for (int row = 0, block = 0; waiting_row < job.rows;)
	{
		Floats next_units = units;

		if (row < job.rows)
		{
			Blocks next = blocks_at(&job, row, block);

			next_units = units_of_blocks(&next, TILE_ROWS * job.stride);
		}

		Floats next_scales = 1 / next_units;

		if (waiting_row >= 0)
		{
			Blocks waiting = blocks_at(&job, waiting_row, waiting_block);

			round_blocks(&waiting, units, scales);
		}
		units = next_units;
		scales = next_scales;
		waiting_row = row;
		waiting_block = block++;
		row += block == blocks ? TILE_ROWS : 0;
		block = block == blocks ? 0 : block;
	}
}

static void
round_int16(const Rounding *original)
{
	typedef uint16_t Short __attribute__((may_alias));
	const Rounding job = *original;
	size_t words = rounded_words(job.blocking, job.side);

	for (int row = 0; row < job.rows; row++)
	{
		const float *x = job.x + row * job.stride;
		int32_t *out = job.out + row * words;

		out[0] = (int32_t) bits_of(sqrtf(dot(x, x, job.count) + 1e-25f) / INT16_LENGTH);
		out[1] = 0;
		memset(out + words - GROUP_STEP, 0, GROUP_STEP * sizeof(int32_t));
	}
	for (int row = 0; row < job.rows; row++)
	{
		const float *restrict x = job.x + row * job.stride;
		Short *restrict out = (Short *) (job.out + row * words + HEAD_WORDS(job.side));
		float scale = 1 / unit_at(job.out + row * words);

		for (int i = 0; i < job.count; i++)
			out[i] = bits_of(x[i] * scale + ROUNDER);
	}
}

/* The four rows of a group; those past the end are zero. */
INLINE void
find_group(const Strip *strip, int group, const float *rows[4])
{
	static const float zeros[STRIP_COLUMNS];
	int first = group / LANES * 4 * LANES, apart = groups_from(strip->depth - first);

	for (int i = 0, row = first + group % LANES; i < 4; i++, row += apart)
		rows[i] = row < strip->depth ? strip->m + row * strip->stride : zeros;
}

INLINE void
load_group(const Strip *strip, const float *const rows[4], int column, Floats inputs[4])
{
	UNROLLED for (int i = 0; i < 4; i++)
	{
		inputs[i] = load_some(rows[i] + column, strip->columns - column, 0);
	}
}

/* One word for each of LANES columns. */
INLINE void
store_words(const Strip *strip, Side side, size_t word, size_t column, Ints words)
{
	size_t together = side == SIDE_LEFT ? TILE_ROWS : PANEL;
	size_t piece = LESSER(together, LANES);

	UNROLLED for (size_t lane = 0; lane < LANES; lane += piece)
	{
		size_t at = column + lane;

		memcpy(strip->out + (at / together * strip->words + strip->first_word + word) * together +
				   at % together,
			   (int32_t *) &words + lane, piece * sizeof(int32_t));
	}
}

/* Four rows make a group, so neighbouring columns are already neighbouring lanes. */
INLINE void
round_strip_of(const Strip *strip, Side side)
{
	int vectors = ROUND_UP(strip->columns, PANEL) / LANES;
	int groups = ROUND_UP(CEIL_DIV(strip->depth, 4), GROUP_STEP);
	Extent extents[STRIP_COLUMNS / LANES];
	Floats scales[STRIP_COLUMNS / LANES], inputs[4];
	Sums starts[STRIP_COLUMNS / LANES];
	const float *rows[4];

	memset(extents, 0, vectors * sizeof(Extent));
	for (int group = 0; group < groups; group++)
	{
		find_group(strip, group, rows);
		for (int v = 0; v < vectors; v++)
		{
			UNROLLED for (int i = 0; i < 4; i++)
			{
				__builtin_prefetch(rows[i] + 2 * strip->stride + (size_t) v * LANES);
			}
			load_group(strip, rows, v * LANES, inputs);
			extend(&extents[v], inputs);
		}
	}
	for (int v = 0; v < vectors; v++)
	{
		Floats units = units_for(&extents[v]);

		store_words(strip, side, 0, (size_t) v * LANES, (Ints) units);
		scales[v] = 1 / units;
		starts[v] = (Sums){0};
	}
	for (int group = 0; group < groups; group++)
	{
		find_group(strip, group, rows);
		for (int v = 0; v < vectors; v++)
		{
			load_group(strip, rows, v * LANES, inputs);

			Ints rounded = round_groups(inputs, scales[v], side);

			store_words(strip, side, HEAD_WORDS(side) + group, (size_t) v * LANES, rounded);
			if (side == SIDE_LEFT)
				starts[v] = less_offset(starts[v], rounded);
		}
	}
	for (int v = 0; side == SIDE_LEFT && v < vectors; v++)
		store_words(strip, side, 1, (size_t) v * LANES, (Ints) starts[v]);
}

static void
round_strip(const Strip *original, Side side)
{
	const Strip strip = *original;

	if (side == SIDE_LEFT)
		round_strip_of(&strip, SIDE_LEFT);
	else
		round_strip_of(&strip, SIDE_RIGHT);
}
