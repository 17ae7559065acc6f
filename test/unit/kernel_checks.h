/* What the tests share that compare each instruction set's kernels with plain loops in double. */
#ifndef TEST_KERNEL_CHECKS_H
#define TEST_KERNEL_CHECKS_H

#include "check.h"

#include <math.h>

#include "base/random.h"
#include "kernel/kernels.h"
#include "emulated.h"

static const int sizes[] = {1, 2, 3, 7, 16, 17, 33, 64, 100, 257};

static Arena *arena;
static Random source_of_numbers = {1};

static inline float *
random_floats(size_t count, double scale)
{
	float *values = NEW(arena, float, count);

	for (size_t i = 0; i < count; i++)
		values[i] = (float) (scale * random_normal(&source_of_numbers));
	return values;
}

/* The larger error; NaN counts as infinite. */
static inline double
worse(double worst, double got, double wanted)
{
	return isnan(got) ? INFINITY : fmax(worst, fabs(got - wanted));
}

static inline double
plain_activation(Activation activation, double x)
{
	switch (activation)
	{
		case ACTIVATION_RELU:
			return fmax(x, 0);
		case ACTIVATION_GELU:
			return x * (1 + erf(x / sqrt(2))) / 2;
		case ACTIVATION_GELU_TANH:
			return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
		case ACTIVATION_SILU:
			return x / (1 + exp(-x));
		default:
			return x;
	}
}

/* The body of main(). */
static inline int
check_each_kernels(void (*test)(void))
{
	arena = arena_create(NO_LIMIT);
	with_each_kernels(test);
	arena_destroy(arena);
	return checks_done();
}

#endif
