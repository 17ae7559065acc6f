/*
 * A series as it turned out, on its grid: what forecasts are judged by. Nothing here depends on
 * the model, so two models' scores on one series can be compared.
 */
#ifndef SERIES_HINDSIGHT_H
#define SERIES_HINDSIGHT_H

#include "series/outlook.h"

/* The baselines see this many steps before an origin. */
#define BASELINE_STEPS 2048

typedef struct Hindsight
{
	const char *problem; /* if set, nothing else is */
	Grid grid;
	int64_t first_slot;
	const double *values; /* NaN is missing */
	int length;
	double period; /* the shortest cycle that the times imply, or 0 */

	/* Only on a grid that drifts, where a time's slot follows from that of the nearest row. */
	const int64_t *row_times;
	int64_t *row_slots;
	int row_count;
} Hindsight;

/* The latest `steps` steps, and the history that the baselines need before them. It
 * points into `series`. */
Hindsight hindsight_of(const Series *series, const Rules *rules, int steps, Arena *arena);

/* In steps: that period, or for integer times one that the values show; otherwise 1. */
int hindsight_season(const Hindsight *hindsight, TimeKind kind, Arena *arena);

/* The index in `values` of the slot nearest to a time. It may lie outside them. */
int64_t hindsight_index(const Hindsight *hindsight, int64_t time);

/* NaN if it is missing, or the time is outside the values or between openings. */
double hindsight_value(const Hindsight *hindsight, int64_t time);

/* The series with a row for each empty bucket of a sum, among the latest `steps` steps. */
Series with_empty_buckets(const Series *series, const Hindsight *hindsight, int steps,
						  int covariate_count, Arena *arena);

/* The numbers of the rows that have a value, one for each time. */
int *observed_rows(const Series *series, int *count, Arena *arena);

#endif
