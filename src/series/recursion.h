/* Autoregressions on a few chosen lags, fitted by ridge regression or given outright. */
#ifndef SERIES_RECURSION_H
#define SERIES_RECURSION_H

#include "base/arena.h"

#define MAX_TERMS 10

/* The mean of `width` values, of which the latest is `lag` steps back. */
typedef struct Term
{
	int lag; /* 0 leaves the term out */
	int width;
	double weight; /* what the fit starts from and shrinks towards */
} Term;

typedef struct RecursionShape
{
	int difference; /* it models the change over this many steps; 0 for the values themselves */
	bool centred;	/* around their mean, and not around zero */
	bool fitted;
	Term terms[MAX_TERMS];
} RecursionShape;

typedef struct RecursionPlan
{
	int length;
	int horizon;
	int scored; /* how many of the latest points are forecast one step ahead */

	const int *origins; /* earlier lengths of the history, within those points */
	int origin_count;
	int reach; /* the longest forecast from one of them; at most the horizon */
} RecursionPlan;

typedef struct Recursion
{
	RecursionShape shape;
	const float *values; /* [length] */

	/* What recursions_fit gives. All are padded, as the values must be. */
	float *expected; /* [scored]: each from the points before it */
	float *future;	 /* [horizon] */
	float *replays;	 /* [origins, PADDED(reach)]: what would have been forecast, up to the end */
} Recursion;

void recursions_fit(Recursion *recursions, int count, const RecursionPlan *plan, Arena *arena);

#endif
