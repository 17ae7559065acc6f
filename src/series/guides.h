/*
 * Guides: many simple forecasts of a standard history, and the errors that each of them made on
 * that history. Nothing about the first steps depends on how many more are asked for.
 */
#ifndef SERIES_GUIDES_H
#define SERIES_GUIDES_H

#include "series/smoothers.h"

#define RECURSIONS 11
#define MEDIANS 3
#define GUIDES (SMOOTHERS + RECURSIONS + MEDIANS)

/* The horizon is cut into spans that grow with their distance. The last has no end. */
#define SPANS 12

/* The index of a span's first step; span SPANS gives a nominal end. */
int span_start(int span);
int spans_covering(int horizon);

typedef struct Guides
{
	Seasons seasons;
	int steps;	  /* at least the horizon */
	float *paths; /* [GUIDES, steps] */

	/* Mean absolute errors: one step ahead, over the first `tested` steps, and in each span. */
	float next_errors[GUIDES];
	float overall_errors[GUIDES];
	float span_errors[SPANS][GUIDES]; /* a span too far to test repeats the one before */
	int tested;

	int reach;			/* the steps that backtests reached */
	float *step_errors; /* [GUIDES, reach] */

	float drift; /* for each step, in the long run and lately */
	float recent_drift;
} Guides;

Guides *guides_for(const Standard *standard, int horizon, Arena *arena);

#endif
