/* Kernels for AVX2 with FMA. */
#if defined(__AVX2__)

#include <immintrin.h>

#define KERNELS avx2_kernels
#define KERNELS_NAME "avx2"
#define LANES 8
#define REGISTERS 16
#define TILE_PANELS 1
#define INT8_OFFSET 128
#define first_lanes(count) (lane_numbers() < (count))
#define load_first(from, count, filler)                                                            \
	((Floats) ((Ints) _mm256_maskload_ps(from, (__m256i) first_lanes(count)) |                     \
			   ((Ints) splat(filler) & ~first_lanes(count))))
#define broadcast_four(from) _mm256_broadcast_ps((const void *) (from))
#define load_as_doubles(from) _mm256_cvtps_pd(_mm_loadu_ps(from))
#define positive_bits(x) _mm256_movemask_ps(_mm256_cmp_ps(x, splat(0), _CMP_NLE_UQ))
#define compress(x, bits) _mm256_permutevar8x32_ps(x, (__m256i) lanes_with(bits))

/*
 * The first pairs of a block's 8-bit groups are summed in 16 bits, and likewise the second. Such a
 * half has 64 inputs, whose rounding adds at most 4 to its length. By Cauchy-Schwarz the result is
 * then within 181 * 181 < 32768, however the sum wraps on the way. A pair's two products do not
 * wrap but saturate, so they must fit even with the offset: (128 * sqrt(2) + 111.8) * 111.8 does.
 */
#define INT8_SUM uint16_t
#define INT8_BLOCK 128
#define INT8_HALF 177.0f
#define INT8_PAIR 111.0f

#include "kernel/vector.h"

/* The numbers of the bits that are set, one in the low end of each lane. */
INLINE Bits
lanes_with(unsigned bits)
{
	static const uint16_t of_four[] = {0, 0,	1,	  0x10,	 2,	   0x20,  0x21,	 0x210,
									   3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
	uint32_t digits = of_four[bits % 16] | (of_four[bits / 16] + 0x4444u)
											   << 4 * __builtin_popcount(bits % 16);

	return digits >> 4 * (Bits) lane_numbers();
}

INLINE Floats
larger(Floats a, Floats b)
{
	return _mm256_max_ps(a, b);
}

INLINE Floats
load_bfloat16(const uint16_t *from)
{
	return (Floats) _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *) from)),
									  16);
}

/* Keeps the compiler from reordering sums, which makes it run out of registers. */
INLINE Ints
settled(Ints sum)
{
	__asm__("" : "+x"(sum));
	return sum;
}

INLINE Ints
dot_int8(Ints sum, Ints x, Ints w)
{
	return settled((Ints) ((Sums) sum + (Sums) _mm256_maddubs_epi16((__m256i) w, (__m256i) x)));
}

INLINE Ints
widen_sums(Ints sums)
{
	return (Ints) _mm256_madd_epi16((__m256i) sums, _mm256_set1_epi16(1));
}

INLINE Ints
dot_int16(Ints sum, Ints x, Ints w)
{
	return settled(sum + (Ints) _mm256_madd_epi16((__m256i) w, (__m256i) x));
}

INLINE Ints
interleave(Ints a, Ints b, bool last)
{
	return (Ints) (last ? _mm256_unpackhi_epi16((__m256i) a, (__m256i) b)
						: _mm256_unpacklo_epi16((__m256i) a, (__m256i) b));
}

#include "kernel/kernel_table.h"

#endif
