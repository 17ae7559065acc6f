/* The inner loops that only the guides of a series need: kernels->series. */
#ifndef KERNEL_SERIES_H
#define KERNEL_SERIES_H

#include "kernel/kernels.h"

/* Four speeds of level under every season, then four kinds of trend under the first few. */
#define SMOOTHER_SPEEDS 4
#define SMOOTHED_SEASONS 6
#define TRENDED_SEASONS 3
#define SMOOTHER_GROUPS (SMOOTHED_SEASONS + TRENDED_SEASONS)
#define SMOOTHERS (SMOOTHER_GROUPS * SMOOTHER_SPEEDS)

typedef struct SmootherState
{
	float level[SMOOTHERS];
	float trend[SMOOTHERS];
} SmootherState;

/* What the smoothers settle to. At first they learn faster. */
typedef struct SmootherRates
{
	float level[SMOOTHER_SPEEDS];
	float trended_level[SMOOTHER_SPEEDS];
	float trend[SMOOTHER_SPEEDS];
	float damping[SMOOTHER_SPEEDS];
} SmootherRates;

/* A value is expected to be level * gain + offset. Arrays over time may be read 3 past the end. */
typedef struct Smoothing
{
	const float *values;
	const float *despiked; /* what the two slower levels follow */
	const float *gains[SMOOTHED_SEASONS];
	const float *offsets[SMOOTHED_SEASONS];
	SmootherRates rates;

	const int *origins; /* descending, from the history's length to no less than 1 */
	int origin_count;
	const float *weights; /* of the last `scored` one-step errors, after 3 zeros */
	int scored;

	SmootherState *states; /* at each origin */
	float *errors;		   /* [SMOOTHERS]: weighted sums */
} Smoothing;

/* For each time, the ratio of two sums over the times at its phase in other cycles. */
typedef struct CycleRatio
{
	const float *above; /* [length] */
	const float *below;
	int length;
	int period;
	float keep;		 /* a cycle's weight beside that of the next nearer one */
	float hindsight; /* the weight of later cycles beside earlier ones */
	float *space;	 /* [cycle_ratio_space] */
	float *out;		 /* [length + period], with room for a vector more */
} CycleRatio;

static inline size_t
cycle_ratio_space(int length, int period)
{
	return (size_t) (length / period + 2) * 2 * WIDEST_VECTOR;
}

typedef struct SeriesKernels
{
	void (*smooth)(const Smoothing *smoothing);
	void (*divide_cycles)(const CycleRatio *ratio);

	/* The sum of |a[i] - b[i]|, each times its weight unless `weights` is NULL. */
	float (*distance)(const float *a, const float *b, const float *weights, int count);

	/* totals[count + 1]: element i is the sum of the first i values. */
	void (*running_totals)(const float *values, int count, double *totals);

	/* out[count, count]: the dot product of each column with itself and with those before it. */
	void (*gram)(const float *const *columns, int count, int points, float *out);
} SeriesKernels;

#endif
