/* From the rows of one series to a case for the model, and from its quantiles back to times. */
#ifndef SERIES_OUTLOOK_H
#define SERIES_OUTLOOK_H

#include "series/case.h"
#include "series/grid.h"

/* A forecast looks no further back than this many rows, or its context if that is longer. */
#define ROWS_CONSIDERED 16384

/* Rows in time order. With `agg` they are already bucketed; without it, times may repeat. */
typedef struct Series
{
	int count;
	const int64_t *times;
	const double *values;	  /* NaN for NULL */
	const double *covariates; /* [count, covariate_count]; categories are ranked by their text */
	int64_t rows_read;		  /* including those too old to keep */
	int64_t latest_time;	  /* of the last row with a value, before bucketing */
	bool unusable_time;		  /* a row's time was infinite or out of range */
} Series;

typedef struct CovariateColumn
{
	const char *name;
	bool known;
	bool categorical;
} CovariateColumn;

/* What is the same for every series of a call. */
typedef struct Rules
{
	Timing timing;
	int horizon;	/* 0 asks for the history alone */
	int64_t until;	/* replaces horizon, unless it is END_OF_TIME */
	int max_points; /* the `context` option, or 0 */
	int max_steps;	/* the model's context; training may ask for a whole history */
	int min_points;
	double min_value; /* NaN: zero, unless the history has a negative value */
	double max_value;
	const CovariateColumn *covariates;
	int covariate_count;
	Arena *scratch;
} Rules;

typedef struct Outlook
{
	/* NULL, or why there is no forecast; only the counts below can be relied on then. */
	const char *problem;

	/* Its horizon exceeds `steps` where a calendar skips days. Its quantiles are not allocated. */
	ForecastCase item;
	Grid grid;
	int64_t origin;		/* the time of the last row with a value */
	int64_t first_time; /* of the oldest row used */
	int64_t last_slot;	/* item.values[i] is at slot_time(&grid, last_slot - item.length + 1 + i) */

	int steps;
	const int64_t *times;  /* [steps] */
	const int *positions;  /* [steps]: the index of each in the item's horizon */
	const double *actuals; /* [steps]: from the rows after as_of, else NaN */
	double min_value;
	double max_value;

	int points;		/* values used */
	int gaps;		/* open slots among them that have no value */
	int ignored;	/* rows among them that lie off the grid */
	int duplicates; /* rows that repeat a time */
} Outlook;

/* Then a bucket without rows is a zero. */
static inline bool
sums_buckets(const Timing *timing)
{
	return timing->agg == AGG_SUM && (timing->frequency.span || timing->frequency.months);
}

/*
 * The series as it stood at `as_of` (END_OF_TIME for all of it). Later rows supply only actuals
 * and known covariates. The result lives in `arena` and does not point into `series`.
 */
Outlook make_outlook(const Series *series, const Rules *rules, int64_t as_of, Arena *arena);

#endif
