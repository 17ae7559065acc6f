/*
 * The rows of one series as they arrive, in any order: bucketed if `agg` says so, and only as
 * many of the latest as are needed. What it ends up holding does not depend on the order.
 */
#ifndef PG_ROW_SET_H
#define PG_ROW_SET_H

#include "pg/forecast_options.h"

/* What the row sets of one call share. */
typedef struct RowFormat
{
	const Rules *rules;
	int64 as_of;
	int64 keep;	 /* rows with a value */
	int columns; /* the value and the covariates */
	int width;	 /* of a row, in words */
	bool keeps_future;
} RowFormat;

/* One flat chunk of memory, which may move as it grows. */
typedef struct RowSet RowSet;

RowFormat row_format(const ForecastOptions *options, int64 extra_rows);

/* It stays in the current memory context. */
RowSet *new_row_set(const RowFormat *format);

/* `values` is the value, then the covariates; NaN stands for NULL. Returns whether it grew. */
bool add_row(RowSet **set, const RowFormat *format, int64 time, const double *values);
void add_timeless_row(RowSet *set);

/* Says that a row is about to be added. */
void prefetch_row_set(RowSet *set, const RowFormat *format);

/* The set as a bytea, in place; and the merging of such a bytea into another set. */
Datum row_set_bytes(RowSet *set, const RowFormat *format);
void merge_row_set(RowSet **set, const RowFormat *format, Datum bytes);

/* In the current memory context. More rows may still be added to the set. */
Series row_set_series(RowSet *set, const RowFormat *format);

#endif
