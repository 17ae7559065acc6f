/* Kernels for AVX-512 with VNNI. The unit test also compiles them over emulated instructions. */
#if defined(__AVX512VNNI__) || defined(EMULATED_KERNELS)

#ifdef EMULATED_KERNELS
#define KERNELS EMULATED_KERNELS
#else
#include <immintrin.h>
#define KERNELS avx512_kernels
#define first_lanes(count) ((1 << GREATER(count, 0)) - 1)
#define load_first(from, count, filler)                                                            \
	((Floats) _mm512_mask_loadu_ps(splat(filler), first_lanes(count), from))
#define store_first(to, count, x) _mm512_mask_storeu_ps(to, first_lanes(count), x)
#define broadcast_four(from) _mm512_broadcast_f32x4(_mm_loadu_ps(from))
#define load_as_doubles(from) _mm512_cvtps_pd(_mm256_loadu_ps(from))

/* Intel's cores have the instruction too, but only AMD's are known to gain by it. */
#define has_bfloat16() (__builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))

static inline __m512
dot_bfloat16(__m512 sum, __m512 a, __m512 b)
{
	__asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}
#endif

#define positive_bits(x) _mm512_cmp_ps_mask(x, splat(0), _CMP_NLE_UQ)
#define compress(x, bits) _mm512_mask_compress_ps(x, bits, x)

#define KERNELS_NAME "avx512"
#define LANES 16
#define REGISTERS 32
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

INLINE Ints
interleave(Ints a, Ints b, bool last)
{
	return (Ints) (last ? _mm512_unpackhi_epi16((__m512i) a, (__m512i) b)
						: _mm512_unpacklo_epi16((__m512i) a, (__m512i) b));
}

#include "kernel/kernel_table.h"

#endif
