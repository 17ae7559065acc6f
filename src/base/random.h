/* Seeded random numbers (SplitMix64): the same stream on every machine. Start from {seed}. */
#ifndef BASE_RANDOM_H
#define BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

typedef struct Random
{
	uint64_t state;
} Random;

static inline uint64_t
random_bits(Random *random)
{
	uint64_t bits = random->state += 0x9e3779b97f4a7c15;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
	return bits ^ (bits >> 31);
}

/* Strictly between 0 and 1. */
static inline double
random_uniform(Random *random)
{
	return ((double) (random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

static inline int64_t
random_below(Random *random, int64_t limit)
{
	return (int64_t) (random_bits(random) % (uint64_t) limit);
}

static inline double
random_normal(Random *random)
{
	double radius = sqrt(-2 * log(random_uniform(random)));

	return radius * cos(2 * M_PI * random_uniform(random));
}

#endif
