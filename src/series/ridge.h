/* Ridge regressions, solved a few at a time for the price of one. */
#ifndef SERIES_RIDGE_H
#define SERIES_RIDGE_H

#include "base/arena.h"

typedef struct Regression
{
	int count;		   /* of columns */
	const float *gram; /* [count + 1, count + 1], lower half: of the target and then the columns */
	double *ridge;	   /* [count]: what pulls each weight towards the value that it starts with */
	double *weights;   /* [count] */
} Regression;

/* `series` are the target and then the columns. Weights start at 0, with next to no pull. */
Regression regression_of(const float *const *series, int count, int points, Arena *arena);

/* A direction that the columns lack gets no weight. */
void solve_regressions(const Regression *regressions, int count, Arena *arena);

/* The squared errors that weights which were solved from 0 leave, summed. */
double squares_left(const Regression *regression);

#endif
