/* Kernels for AVX2 with FMA. */
#if defined(__AVX2__)

#include <immintrin.h>

#define KERNELS avx2_kernels
#define KERNELS_NAME "avx2"
#define LANES 8
#define REGISTERS 16
#define TILE_PANELS 1
#define INT8_OFFSET 128
#define load_masked(from, mask) _mm256_maskload_ps(from, (__m256i) (mask))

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

#include "kernel/kernel_table.h"

#endif
