/* Rounds the sides of the integer product, for the instruction set that includes this. */
#include "kernel/row_kernels.h"
#include "kernel/training.h"

/*
 * A 16-bit row is scaled to this Euclidean length. By Cauchy-Schwarz no element then overflows
 * 16 bits, and no dot product 32.
 */
#define INT16_LENGTH 32000.0f

typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

/* Four vectors of inputs make a vector of 8-bit groups. These are squared lengths, lane by lane. */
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

/* The square of the smallest unit that keeps within both limits. NaN survives the product with 0.
 */
INLINE Floats
squared_unit(const Extent *extent)
{
	Floats by_half = larger(extent->halves[0], extent->halves[1]) * (1 / (INT8_HALF * INT8_HALF));
	Floats by_pair = extent->longest_pair * (1 / (INT8_PAIR * INT8_PAIR));

	return larger(by_half, by_pair) + 0 * (extent->halves[0] + extent->halves[1]) + 1e-35f;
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

INLINE float
unit_of_block(const float *x, size_t groups)
{
	Extent extent = {0};
	Floats inputs[4];

	for (size_t group = 0; group < groups; group += LANES)
	{
		UNROLLED for (size_t i = 0; i < 4; i++) inputs[i] = load(x + 4 * group + i * LANES);
		extend(&extent, inputs);
	}
	extent.halves[0] = lane_sums(extent.halves[0]);
	extent.halves[1] = lane_sums(extent.halves[1]);
	return sqrtf(largest_lane(squared_unit(&extent)));
}

INLINE void
round_block(const float *x, size_t groups, Side side, int32_t *out)
{
	Sums start = {0};
	Floats inputs[4];
	float unit;

	memcpy(&unit, out, sizeof unit);
	for (size_t group = 0; group < groups; group += LANES)
	{
		UNROLLED for (size_t i = 0; i < 4; i++) inputs[i] = load(x + 4 * group + i * LANES);

		Ints rounded = round_groups(inputs, splat(1 / unit), side);

		memcpy(out + HEAD_WORDS(side) + group, &rounded, sizeof rounded);
		start = less_offset(start, rounded);
	}
	UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2)
	{
		start += (Sums) swap_lanes((Floats) start, distance);
	}
	if (side == SIDE_LEFT)
		out[1] = ((Ints) start)[0];
}

/* All the units come first, so that no block waits for its own. */
static void
round_int8(const float *rotated, Blocking blocking, Side side, int32_t *out)
{
	size_t groups = blocking.groups, step = blocking.block_groups;

	for (size_t done = 0, word = 0; done < groups; done += step, word += step + HEAD_WORDS(side))
		out[word] =
			(int32_t) bits_of(unit_of_block(rotated + 4 * done, LESSER(step, groups - done)));
	for (size_t done = 0, word = 0; done < groups; done += step, word += step + HEAD_WORDS(side))
		round_block(rotated + 4 * done, LESSER(step, groups - done), side, out + word);
}

static void
round_int16(const float *restrict x, int count, Blocking blocking, Side side, int32_t *restrict out)
{
	typedef uint16_t Short __attribute__((may_alias));
	float unit = sqrtf(dot(x, x, count) + 1e-25f) / INT16_LENGTH;
	float scale = 1 / unit;
	int32_t *groups = out + HEAD_WORDS(side);

	memcpy(out, &unit, sizeof unit);
	out[1] = 0;
	memset(groups + blocking.groups - GROUP_STEP, 0, GROUP_STEP * sizeof(int32_t));
	for (int i = 0; i < count; i++)
		((Short *) groups)[i] = bits_of(x[i] * scale + ROUNDER);
}

/* The four rows of a group; those past the end are zero. */
INLINE void
find_group(const Strip *strip, int group, const float *rows[4])
{
	static const float zeros[STRIP_COLUMNS];

	for (int i = 0; i < 4; i++)
		rows[i] = 4 * group + i < strip->depth ? strip->m + (4 * group + i) * strip->stride : zeros;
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
				__builtin_prefetch(rows[i] + 8 * strip->stride + (size_t) v * LANES);
			}
			load_group(strip, rows, v * LANES, inputs);
			extend(&extents[v], inputs);
		}
	}
	for (int v = 0; v < vectors; v++)
	{
		Floats units = squared_unit(&extents[v]);

		for (int i = 0; i < LANES; i++)
			units[i] = sqrtf(units[i]);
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
