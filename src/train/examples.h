/* Users' series, cut into cases to learn from and cases, from their newest part, to be judged on.
 */
#ifndef TRAIN_EXAMPLES_H
#define TRAIN_EXAMPLES_H

#include "base/random.h"
#include "model/forecaster.h"

typedef struct History
{
	ForecastCase whole; /* the values and periods of the whole series, and the horizon to learn */
	double min_value;	/* forecasts are held within these */
	double max_value;
	int split;	  /* values from here on are held out */
	bool repeats; /* values often stay the same, as counts and stuck sensors do */
	double unit;  /* the mean change from step to step */
} History;

/* A forecast from the first `length` values of a history. */
typedef struct Origin
{
	int history;
	int length;
} Origin;

typedef struct OriginList
{
	Origin *items;
	size_t count;
} OriginList;

/* Start from {.arena = arena}, add the series, then call examples_split. */
typedef struct Examples
{
	Arena *arena;
	History *histories;
	size_t count;
	size_t capacity;
	size_t bytes; /* in all, once it is split */
	int context;
	OriginList training;
	OriginList held_out; /* shuffled, so that any first few are a fair sample */
} Examples;

/* Copies the values. */
void examples_add(Examples *examples, const ForecastCase *whole, double min_value,
				  double max_value);

/*
 * Training cases will have at most `context` steps of history. Fails if the series leave nothing
 * to learn from, or nothing to be judged on.
 */
void examples_split(Examples *examples, const Forecaster *model, int context);

/* The case at an origin. A training case's actuals stop short of the held-out part. */
ForecastCase example_at(const Examples *examples, Origin origin);

/* A random training case. */
ForecastCase draw_example(const Examples *examples, Random *random);

/*
 * The same for fine-tuning, where a capable model soon learns a seasonal table by heart. Half of
 * these start at the point of the cycle where the series ends, as its forecasts will. Long
 * histories are cut at random, and most are blended with another stretch in the same phase.
 */
ForecastCase draw_blended_example(const Examples *examples, Random *random, Arena *arena);

typedef struct Score
{
	double loss;		/* the pinball loss, in each series' own unit, summed over `points` */
	double error;		/* the median's absolute error, likewise summed */
	double naive_error; /* the same for the last value */
	int64_t points;
} Score;

/* Adds the model's errors on held-out cases [first, first + count) to the score. */
void score_held_out(const Examples *examples, const Forecaster *model, int first, int count,
					Run *run, Score *score);

#endif
