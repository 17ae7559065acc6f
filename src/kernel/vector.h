/*
 * Vectors of LANES floats or integers. An instruction set's file defines LANES, REGISTERS and
 * TILE_PANELS, includes this, defines the five functions declared here, and then includes
 * kernel_table.h. If it has the instructions, it first defines these too:
 *
 *   load_first(from, count, filler), store_first(to, count, x)   touch only the first lanes
 *   broadcast_four(from) and load_as_doubles(from)       loads that the compiler would split
 *   dot_bfloat16(sum, a, b) and has_bfloat16()           sum + a . b, for lanes made by pair_of
 *   compress(x, bits) and positive_bits(x)               move the lanes with a bit to the front
 */
#ifndef KERNEL_VECTOR_H
#define KERNEL_VECTOR_H

#include <math.h>
#include <string.h>

#include "base/pages.h"
#include "kernel/kernels.h"

#define INLINE static inline __attribute__((always_inline))

/* With every access checked, the unrolled loops would take minutes to compile. */
#if CHECKING_ADDRESSES
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* Keeps the compiler from giving each use of a pointer a counter, and running out of registers. */
#define PIN(pointer) __asm__("" : "+r"(pointer))

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));
typedef uint16_t Shorts __attribute__((vector_size(4 * LANES)));

/* Unless the instruction set says otherwise, a whole 8-bit row is one block, summed in 32 bits. */
#ifndef INT8_SUM
#define INT8_SUM uint32_t
#define INT8_BLOCK (1 << 16)
#define INT8_HALF INFINITY /* the longest that a block's first pairs, or its second, may be */
#define INT8_PAIR 127.0f   /* and any one pair */
#define widen_sums(sums) (sums)
#endif

#ifndef has_bfloat16
#define has_bfloat16() false
#define dot_bfloat16(sum, a, b) (sum)
#endif

typedef INT8_SUM Sums __attribute__((vector_size(4 * LANES)));

/* The larger in each lane; b where either is NaN. */
INLINE Floats larger(Floats a, Floats b);

INLINE Floats load_bfloat16(const uint16_t *from);

/* sum + x . w, where each lane is a group of four 8-bit or two 16-bit numbers. */
INLINE Ints dot_int8(Ints sum, Ints x, Ints w);
INLINE Ints dot_int16(Ints sum, Ints x, Ints w);

/* Of each eight 16-bit numbers in a and in b, the first four or the last four, in turns. */
INLINE Ints interleave(Ints a, Ints b, bool last);

INLINE Floats
splat(float value)
{
	return value - (Floats){0};
}

INLINE Floats
load(const void *from)
{
	Floats vector;

	memcpy(&vector, from, sizeof vector);
	return vector;
}

/* The first word of a rounded block. */
INLINE float
unit_at(const int32_t *block)
{
	float unit;

	memcpy(&unit, block, sizeof unit);
	return unit;
}

INLINE void
store(float *to, Floats vector)
{
	memcpy(to, &vector, sizeof vector);
}

/* Each lane's number. */
INLINE Ints
lane_numbers(void)
{
	static const union
	{
		int32_t all[WIDEST_VECTOR];
		Ints first;
	} numbers = {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};

	return numbers.first;
}

#ifndef load_first
INLINE Floats
load_first(const float *from, int count, float filler)
{
	float lanes[LANES];

	for (int i = 0; i < LANES; i++)
		lanes[i] = i < count ? from[i] : filler;
	return load(lanes);
}
#endif

/* The first `count` lanes, if there are fewer than LANES; the rest are `filler`. */
INLINE Floats
load_some(const float *from, int count, float filler)
{
	return __builtin_expect(count >= LANES, true) ? load(from) : load_first(from, count, filler);
}

INLINE void
store_some(float *to, int count, Floats vector)
{
	if (__builtin_expect(count >= LANES, true))
	{
		store(to, vector);
		return;
	}
#ifdef store_first
	store_first(to, count, vector);
#else
	float lanes[LANES];

	store(lanes, vector);
	for (int i = 0; i < LANES; i++)
		if (i < count)
			to[i] = lanes[i];
#endif
}

/* Two numbers in each lane, rounded to bfloat16. */
INLINE Floats
pair_of(Floats low, Floats high)
{
	return (Floats) (((Bits) low + 0x8000) >> 16 | (((Bits) high + 0x8000) & 0xffff0000));
}

/* `lanes` count through a and then b. They should be known when compiling. */
INLINE Floats
shuffle(Floats a, Floats b, Ints lanes)
{
#ifdef __clang__
	Floats chosen = a;

	UNROLLED for (int i = 0; i < LANES; i++)
	{
		chosen[i] = (lanes[i] < LANES ? a : b)[lanes[i] % LANES];
	}
	return chosen;
#else
	return __builtin_shuffle(a, b, lanes);
#endif
}

INLINE Floats
swap_lanes(Floats vector, int distance)
{
	return shuffle(vector, vector, lane_numbers() ^ distance);
}

/* Four floats, again and again. */
INLINE Floats
repeat_four(const float *from)
{
#ifdef broadcast_four
	return broadcast_four(from);
#else
	Floats repeated = {0};

	UNROLLED for (int i = 0; i < LANES; i++) repeated[i] = from[i % 4];
	return repeated;
#endif
}

/* The sum of all lanes, in each. */
INLINE Floats
lane_sums(Floats vector)
{
	UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2)
	{
		vector += swap_lanes(vector, distance);
	}
	return vector;
}

INLINE float
sum_of_lanes(Floats vector)
{
	return lane_sums(vector)[0];
}

INLINE float
largest_lane(Floats vector)
{
	UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2)
	{
		vector = larger(vector, swap_lanes(vector, distance));
	}
	return vector[0];
}

typedef enum Reduction
{
	SUM,
	LARGEST,
	SUM_OF_SUMS, /* the lanes are Sums */
} Reduction;

INLINE Floats
combine(Reduction how, Floats a, Floats b)
{
	return how == SUM ? a + b : how == LARGEST ? larger(a, b) : (Floats) ((Sums) a + (Sums) b);
}

/* Half of a's lanes combined with the other half, and the same for b in the lanes between. */
INLINE Floats
merge(Reduction how, Floats a, Floats b, int distance)
{
	Ints traded = ((Ints) a ^ (Ints) b) & ((lane_numbers() & distance) != 0);

	return combine(how, (Floats) ((Ints) a ^ traded),
				   swap_lanes((Floats) ((Ints) b ^ traded), distance));
}

/* Reduces four vectors in little more than the time of one. Lane i has the result for vector i. */
INLINE Floats
reduce_four(Reduction how, const Floats vectors[4])
{
	Floats all =
		merge(how, merge(how, vectors[0], vectors[1], 1), merge(how, vectors[2], vectors[3], 1), 2);

	UNROLLED for (int distance = 4; distance < LANES; distance *= 2)
	{
		all = combine(how, all, swap_lanes(all, distance));
	}
	return all;
}

INLINE Floats
magnitude(Floats x)
{
	return (Floats) ((Ints) x & INT32_MAX);
}

/* Adding this to a small float leaves the nearest integer in the low bits. */
#define ROUNDER 0x1.8p23f

/* Within 3e-7 of exp(x) in ratio. It is 0 below -80, which keeps subnormals out of later sums. */
INLINE Floats
exponential(Floats x)
{
	Ints vanishes = x < -80;

	x = -larger(splat(-87), -x);

	Floats rounded = x * (float) M_LOG2E + ROUNDER;
	Floats power = rounded - ROUNDER;
	Floats r = x - power * 0.693359375f + power * 2.12194440e-4f;
	Floats series = r * (1.0f / 720) + 1.0f / 120;

	series = series * r + 1.0f / 24;
	series = series * r + 1.0f / 6;
	series = series * r + 0.5f;
	series = series * r + 1;
	series = series * r + 1;
	return (Floats) ((Ints) (series * (Floats) ((((Ints) rounded + 127) & 255) << 23)) & ~vanishes);
}

/* x times the normal distribution function, by formula 7.1.26 of Abramowitz and Stegun. */
INLINE Floats
gelu(Floats x)
{
	Floats t = 1 / (1 + magnitude(x) * (float) (0.3275911 * M_SQRT1_2));
	Floats tail = t * 1.061405429f - 1.453152027f;

	tail = tail * t + 1.421413741f;
	tail = tail * t - 0.284496736f;
	tail = tail * t + 0.254829592f;
	return larger(splat(0), x) - 0.5f * magnitude(x) * tail * t * exponential(-0.5f * x * x);
}

INLINE Floats
activated(Activation activation, Floats x)
{
	switch (activation)
	{
		case ACTIVATION_NONE:
			break;
		case ACTIVATION_RELU:
			return larger(splat(0), x);
		case ACTIVATION_GELU:
			return gelu(x);
		case ACTIVATION_GELU_TANH:
			return x / (1 + exponential(-1.5957691216f * (x + 0.044715f * x * x * x)));
		case ACTIVATION_SILU:
			return x / (1 + exponential(-x));
	}
	return x;
}

#endif
