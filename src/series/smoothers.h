/* A bank of exponential smoothers, each of a level and perhaps a trend under one of the seasons. */
#ifndef SERIES_SMOOTHERS_H
#define SERIES_SMOOTHERS_H

#include "kernel/series.h"
#include "series/seasons.h"

_Static_assert(SMOOTHED_SEASONS == SEASON_KINDS, "every kind of season has its smoothers");

/* The smoothers with a trend under SEASON_SCALED: the long-run drift, and a recent one. */
#define SMOOTHER_DRIFT ((SEASON_KINDS + SEASON_SCALED) * SMOOTHER_SPEEDS)
#define SMOOTHER_DAMPED (SMOOTHER_DRIFT + 2)

typedef struct Smoothers
{
	const Seasons *seasons;
	SmootherState *states; /* at each origin */
	float errors[SMOOTHERS];
	float *trend_sums[SMOOTHER_SPEEDS]; /* [steps]: how far a unit of each kind of trend carries */
	Season room;						/* [steps] of working space */
} Smoothers;

typedef struct SmootherPlan
{
	const int *origins; /* descending, from the history's length to no less than 1 */
	int origin_count;
	const float *weights; /* of the last `scored` one-step errors; zeros lie on both sides */
	int scored;
	int steps; /* the longest forecast to come */
} SmootherPlan;

Smoothers smoothers_run(const Standard *standard, const Seasons *seasons, const SmootherPlan *plan,
						Arena *arena);

/* Writes each one's `count` steps from `origin` to out[smoother * stride + step], padded. */
void smoothers_forecast(const Smoothers *smoothers, const SmootherState *state, int origin,
						int count, float *out, size_t stride);

#endif
