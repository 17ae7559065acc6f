/*
 * Guides: many simple forecasts of a standard history, and the errors that each of them made on
 * that history. Nothing about the first steps depends on how many more are asked for.
 */
#ifndef SERIES_GUIDES_H
#define SERIES_GUIDES_H

#include "series/smoothers.h"
#include "series/wide.h"

#define RECURSIONS 11
#define MEDIANS 3
#define GUIDES (SMOOTHERS + RECURSIONS + MEDIANS)

/* A number for each guide, and then zeros. */
typedef float EachGuide[PADDED(GUIDES)];

/* The horizon is cut into spans that grow with their distance. The last has no end. */
#define SPANS 12

/* The index of a span's first step; span SPANS gives a nominal end. */
int span_start(int span);
int spans_covering(int horizon);

typedef struct Guides
{
	Seasons seasons;
	EachGuide *paths; /* [horizon] */

	/* Mean absolute errors: one step ahead, over the first `tested` steps, and in each span. */
	EachGuide next_errors;
	EachGuide overall_errors;
	EachGuide span_errors[SPANS]; /* a span too far to test repeats the one before */
	int tested;

	int reach;				/* the steps that backtests reached */
	EachGuide *step_errors; /* [reach] */

	float drift; /* for each step, in the long run and lately */
	float recent_drift;
} Guides;

Guides *guides_for(const Standard *standard, int horizon, Arena *arena);

#endif
