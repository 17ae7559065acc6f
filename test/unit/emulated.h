/* AVX-512 is also tested where the CPU lacks it, over SIMDe's versions of its instructions. */
#ifndef TEST_EMULATED_H
#define TEST_EMULATED_H

#include <stdio.h>

#include "kernel/kernels.h"

#if defined(__x86_64__) && __has_include(<simde/x86/avx512/dpwssd.h>)
#pragma GCC diagnostic ignored "-Wpsabi"
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define EMULATED_KERNELS emulated_kernels
#ifndef _mm512_cvtepu16_epi32 /* older versions lack it */
#define _mm512_cvtepu16_epi32(narrow) ((__m512i) __builtin_convertvector((Narrow) (narrow), Ints))
typedef uint16_t Narrow __attribute__((vector_size(32)));
#endif
#define has_bfloat16() true
#define dot_bfloat16(sum, a, b)                                                                    \
	((sum) + (Floats) ((Bits) (a) << 16) * (Floats) ((Bits) (b) << 16) +                           \
	 (Floats) ((Bits) (a) &0xffff0000) * (Floats) ((Bits) (b) &0xffff0000))
#include "kernel/avx512.c" /* NOLINT(bugprone-suspicious-include) */
#endif

/* Runs a test with `kernels` set to each instruction set in turn. */
static inline void
with_each_kernels(void (*test)(void))
{
	for (const Kernels *const *each = usable_kernels(); *each; each++)
	{
		kernels = *each;
		test();
	}
#ifdef EMULATED_KERNELS
	kernels = &emulated_kernels;
	test();
#elif defined(__x86_64__)
	printf("# skipped: emulated AVX-512, because SIMDe is not installed\n");
#endif
}

#endif
