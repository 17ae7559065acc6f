/* Kernels for AVX-512 with VNNI. The unit test also compiles them over emulated instructions. */
#if defined(__AVX512VNNI__) || defined(EMULATED_KERNELS)

#ifdef EMULATED_KERNELS
#define KERNELS EMULATED_KERNELS
#else
#include <immintrin.h>
#define KERNELS avx512_kernels
#define load_masked(from, mask)                                                                    \
	_mm512_maskz_loadu_ps(_mm512_test_epi32_mask((__m512i) (mask), (__m512i) (mask)), from)
#endif

#define KERNELS_NAME "avx512"
#define LANES 16
#define TILE_PANELS 4
#define INT8_OFFSET 128

#include "kernel/vector.h"

INLINE Floats
larger(Floats a, Floats b)
{
	return _mm512_max_ps(a, b);
}

INLINE Floats
load_bfloat16(const uint16_t *from)
{
	__m256i narrow = _mm256_loadu_si256((const void *) from);

	return (Floats) _mm512_slli_epi32(_mm512_cvtepu16_epi32(narrow), 16);
}

INLINE Ints
dot_int8(Ints sum, Ints x, Ints w)
{
	return (Ints) _mm512_dpbusd_epi32((__m512i) sum, (__m512i) w, (__m512i) x);
}

INLINE Ints
dot_int16(Ints sum, Ints x, Ints w)
{
	return (Ints) _mm512_dpwssd_epi32((__m512i) sum, (__m512i) w, (__m512i) x);
}

#include "kernel/kernel_table.h"

#endif
