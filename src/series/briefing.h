/*
 * What the built-in network is told about one case. Every number is of order 1, and is the same
 * for the series negated or rescaled. The guides are given as departures from their own blend,
 * in units of the error that the blend is expected to make.
 */
#ifndef SERIES_BRIEFING_H
#define SERIES_BRIEFING_H

#include "series/guides.h"

/* The history, as patches of cells: first the latest points one by one, then whole stretches. */
#define PATCH_CELLS 12
#define CELL_WIDTH 5
#define PATCH_WIDTH (PATCH_CELLS * CELL_WIDTH)
#define PATCHES_A_SCALE 4
#define PATCH_PLACES (2 * PATCHES_A_SCALE)

#define SUMMARY_WIDTH (2 * GUIDES + 44)
#define SPAN_WIDTH (2 * GUIDES + 4)
#define STEP_WIDTH (GUIDES + 22)

/* A guide has a penalty for each: its error one step ahead, overall, and in the step's span. */
#define PENALTIES 3
#define TRENDS 2

/* The blend weighs a guide by exp(-sum of penalty_rates[i] * its penalty i). */
extern const float penalty_rates[PENALTIES];

/* One future step. A standard value is blend + scale * departure. */
typedef struct StepBrief
{
	float inputs[STEP_WIDTH];
	EachGuide departures;
	float trends[TRENDS];			   /* how far the two drifts lead, as departures */
	const float *penalties[PENALTIES]; /* each [GUIDES] */
	float blend;
	float scale;
	int step;
	int span;
} StepBrief;

typedef struct Briefing
{
	Standard standard; /* without its arrays */
	float summary[SUMMARY_WIDTH];

	float patches[PATCH_PLACES][PATCH_WIDTH];
	int patch_places[PATCH_PLACES];
	int patch_count;

	float spans[SPANS][SPAN_WIDTH];
	int span_count;

	/* Every step of the horizon or, if the case has actuals, those whose actual is present. */
	StepBrief *steps;
	int step_count;

	EachGuide next_penalties;
	EachGuide overall_penalties;
	EachGuide span_penalties[SPANS];
} Briefing;

/* The history has at least 3 points and is not constant. */
void brief_case(const ForecastCase *item, Briefing *briefing, Arena *arena);

#endif
