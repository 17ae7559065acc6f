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
	int reach;	/* the longest forecast from an earlier origin; at most the horizon */
} RecursionPlan;

typedef struct Recursion
{
	const float *history; /* [scored]: the latest points */
	float *expected;	  /* [scored]: each from the points before it */
	float *future;		  /* [horizon] */
	float *response; /* [reach], after as many zeros: what a surprise of 1 does to later values */
} Recursion;

Recursion recursion_fit(const RecursionShape *shape, const float *values, const RecursionPlan *plan,
						Arena *arena);

/* [count, reach]: what would have been forecast at each of these lengths of the history. */
float *recursion_replay(const Recursion *recursion, const RecursionPlan *plan, const int *origins,
						int count, Arena *arena);

#endif
