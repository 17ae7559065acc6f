/* How far each day of a daily history lies from what the days around it suggest. */
#ifndef SERIES_SURPRISES_H
#define SERIES_SURPRISES_H

#include "base/arena.h"
#include "series/case.h"

#define FEWEST_WEEKS 8

/* Its arrays are [length], and padded: see wide.h. */
typedef struct Days
{
	const ForecastCase *item;
	int week;	   /* in steps */
	float *values; /* less the first, and with gaps filled */
	float *present;

	/* The caller's, from zero: what it has explained, and the mean size of its error there. */
	float *explained;
	float *doubts;

	float *away;	  /* the rest, less what the days around suggest */
	float *units;	  /* the mean size of that, within a few months */
	float *surprises; /* `away` in those units, or in doubts where they are larger; 0 in a gap */
} Days;

/* The case has dates, and at least FEWEST_WEEKS of them. */
Days read_days(const ForecastCase *item, Arena *arena);

/*
 * Compares each day with the same day of the weeks around. With `brief`, only what lasts up to
 * three days counts, which also stands out in a series that wanders.
 */
void measure_surprises(Days *days, bool brief, Arena *arena);

#endif
