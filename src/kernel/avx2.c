/* Kernels for AVX2 with FMA. */
#if defined(__AVX2__)

#include <immintrin.h>

#define KERNELS avx2_kernels
#define KERNELS_NAME "avx2"
#define LANES 8
#define TILE_PANELS 1
#define INT8_OFFSET 128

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

/* Four products meet in 16 bits. matrix_pack bounds the weights so that they always fit. */
INLINE Ints
dot_int8(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1)
{
	__m256i fours = _mm256_add_epi16(_mm256_maddubs_epi16((__m256i) a0, (__m256i) w0),
									 _mm256_maddubs_epi16((__m256i) a1, (__m256i) w1));

	return settled(sum + (Ints) _mm256_madd_epi16(fours, _mm256_set1_epi16(1)));
}

INLINE Ints
dot_int16(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1)
{
	sum = settled(sum + (Ints) _mm256_madd_epi16((__m256i) a0, (__m256i) w0));
	return settled(sum + (Ints) _mm256_madd_epi16((__m256i) a1, (__m256i) w1));
}

/* Sums stay in 16 bits and may wrap: coarse_kernel.h bounds what is left after the offset. */
#define WRAPPING_SUMS

INLINE Ints
dot_coarse(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1)
{
	sum = settled(
		(Ints) _mm256_add_epi16((__m256i) sum, _mm256_maddubs_epi16((__m256i) a0, (__m256i) w0)));
	return settled(
		(Ints) _mm256_add_epi16((__m256i) sum, _mm256_maddubs_epi16((__m256i) a1, (__m256i) w1)));
}

INLINE Ints
coarse_total(Ints sum, Ints offset)
{
	return (Ints) _mm256_madd_epi16(_mm256_sub_epi16((__m256i) sum, (__m256i) offset),
									_mm256_set1_epi16(1));
}

#include "kernel/kernel_table.h"

#endif
