/* The parts that synthetic series are made of. Each adds itself to a canvas. */
#ifndef TRAIN_SIGNALS_H
#define TRAIN_SIGNALS_H

#include "base/arena.h"
#include "base/random.h"

typedef struct Canvas
{
	Random *random;
	Arena *arena;
	double *values; /* [length], with the future */
	int length;
	int period; /* 1 if there is none */
	int longer; /* the second period, or 0 */

	double *volatility; /* [length]: around 1 */
	double tails;		/* the chance of a shock several times the usual */
} Canvas;

static inline bool
chance(Canvas *canvas, double probability)
{
	return random_uniform(canvas->random) < probability;
}

static inline double
between(Canvas *canvas, double least, double most)
{
	return least + (most - least) * random_uniform(canvas->random);
}

static inline double
log_between(Canvas *canvas, double least, double most)
{
	return least * pow(most / least, random_uniform(canvas->random));
}

/* Nearly normal, at a twentieth of the cost: the sum of four uniform numbers. */
static inline double
bell(Canvas *canvas)
{
	uint64_t bits = random_bits(canvas->random);
	uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);

	return ((double) sum - 131070) * (1.7320508 / 65536);
}

/* Sets the volatility, which comes in spells of about this size, and the tails. */
void draw_volatility(Canvas *canvas, double size);

typedef struct Wander
{
	double size;		/* of a step's shock */
	double memory;		/* 1 for a random walk, less for a level that comes back */
	double drift;		/* added at each step */
	double bend;		/* of the shocks to the slope */
	double persistence; /* of the slope */
	double jumps;		/* the chance of a new level at each step */
	double jump_size;
	double breaks; /* the chance of a new drift at each step */
} Wander;

void add_wander(Canvas *canvas, const Wander *wander);

/* Noise of this deviation that keeps `memory` of itself at each step, smoothed by `inertia`. */
void add_noise(Canvas *canvas, double size, double memory, double inertia);

/* A smooth curve of this deviation that turns about once in `steps`. */
void add_swell(Canvas *canvas, double size, double steps);

/* The first period, with a shape and size that drift; with weekends and holidays if weekly. */
void add_season(Canvas *canvas, double size, double unsteadiness);

/* A fixed shape with any period. */
void add_fixed_season(Canvas *canvas, double size, int period);

/* Changes from one cycle to the next that last, as in a seasonal ARIMA model. */
void add_seasonal_walk(Canvas *canvas, double size);

/* Outliers that die away, mostly upwards. */
void add_spikes(Canvas *canvas, double size);

#endif
