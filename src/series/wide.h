/* What lets the compiler turn the guides' loops into whole vectors. */
#ifndef SERIES_WIDE_H
#define SERIES_WIDE_H

#include "kernel/kernels.h"

/*
 * Marks a function that spends its time in loops over floats. It is compiled again for the wider
 * vectors of most x86 processors. The choice is made before ThreadSanitizer is ready.
 */
#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(__clang__) ||                           \
	defined(__SANITIZE_THREAD__)
#define WIDELY
#elif __GNUC__ >= 12
#define WIDELY __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), flatten))
#else
#define WIDELY __attribute__((target_clones("avx2", "default"), flatten))
#endif

#define PADDED(count) (((count) + WIDEST_VECTOR - 1) & -WIDEST_VECTOR)

#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/*
 * A loop of independent turns that runs on to the end of a vector. A short one would otherwise
 * spend most of its time on the last few.
 */
#define FOR_PADDED(index, count)                                                                   \
	INDEPENDENT for (size_t index = 0, index##_end = PADDED(count); (index) < index##_end;         \
					 (index)++)

/* Followed by a vector of zeros, so that such a loop may start anywhere in it. */
static inline float *
padded_floats(Arena *arena, size_t count)
{
	float *floats =
		NEW(arena, float, GREATER(count + WIDEST_VECTOR, ALIGNED_BYTES / sizeof(float)));

	memset(floats + count, 0, WIDEST_VECTOR * sizeof(float));
	return floats;
}

#endif
