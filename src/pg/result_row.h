/* Builds a row of a table function's result, column by column. Start from {0}. */
#ifndef PG_RESULT_ROW_H
#define PG_RESULT_ROW_H

#include "nodes/execnodes.h"

#include "series/grid.h"

#define MAX_RESULT_COLUMNS 24

typedef struct ResultRow
{
	int count;
	Datum values[MAX_RESULT_COLUMNS];
	bool nulls[MAX_RESULT_COLUMNS];
} ResultRow;

/* How a column shows a time. It is NULL if the time is of the other kind, or END_OF_TIME. */
typedef enum TimeColumn
{
	AS_INSTANT,
	AS_WALL,
	AS_INTEGER,
} TimeColumn;

void put_datum(ResultRow *row, Datum value, bool is_null);
void put_time(ResultRow *row, const Timing *timing, int64 time, TimeColumn form);

/* NaN and null pointers become NULL. */
void put_float(ResultRow *row, double value);
void put_floats(ResultRow *row, const double *values, int count);
void put_text(ResultRow *row, const char *value);

/* Adds the row to a result that InitMaterializedSRF began. */
void emit_row(ReturnSetInfo *result, ResultRow *row);

Datum float_array(const double *values, int count);

#endif
