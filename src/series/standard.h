/*
 * A history in standard form: centred, scaled, turned the right way up and without gaps. A series
 * and its negation have the same standard form, and so have all shifts of it far from zero.
 */
#ifndef SERIES_STANDARD_H
#define SERIES_STANDARD_H

#include "base/arena.h"
#include "series/case.h"

/* Its arrays are padded: see wide.h. */
typedef struct Standard
{
	int length;
	const float *values;  /* [length], with mean 0 and deviation 1 */
	const float *present; /* [length]: 1, or 0 where a gap was filled */
	double centre;		  /* an original value is centre + spread * value */
	double spread;		  /* negative if the series was turned over */

	/* What multiplicative seasons are proportional to: zero if `anchored`, or a stand-in. */
	float zero;
	bool anchored;

	/* Bounds that the series keeps coming back to, as counts do to zero; infinite if none. */
	float floor;
	float ceiling;
	double lowest; /* the original values at the two ends of the standard range */
	double highest;

	float skew;
	float lowest_share;	 /* of the values that equal the lowest */
	float highest_share; /* and the highest */
	float repeat_share;	 /* that equal the one before */
	float missing_share;
	float doubt; /* the least error to expect, because the latest values are mostly filled in */

	/* In whole steps, shortest first and shorter than the history; 0 where there is none. */
	int periods[MAX_PERIODS];
	float evidence[MAX_PERIODS];  /* for each, in standard errors; 0 if too long to judge */
	bool discovered[MAX_PERIODS]; /* found in the values, not given by the times */
} Standard;

/* Whether the values that are present differ. The first must be present. */
bool history_varies(const double *values, int length);

/* As Standard.anchored, for a history that varies. */
bool history_is_anchored(const double *values, int length);

/* Gives the case these values, made to vary, and if it has actuals, those that follow them. */
void replace_values(ForecastCase *item, double *values);

/* The case's history must vary. */
Standard standardize(const ForecastCase *item, Arena *arena);

/* A standard value in the original units, kept within the floor and the ceiling. */
static inline double
standard_restore(const Standard *standard, double value)
{
	if (value <= standard->floor)
		return standard->lowest;
	if (value >= standard->ceiling)
		return standard->highest;
	return standard->centre + standard->spread * value;
}

#endif
