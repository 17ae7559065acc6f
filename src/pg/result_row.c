/* Rows for the table functions that return their whole result in a tuplestore. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "pg/result_row.h"
#include "pg/times.h"

void
put_datum(ResultRow *row, Datum value, bool is_null)
{
	Assert(row->count < MAX_RESULT_COLUMNS);
	row->values[row->count] = value;
	row->nulls[row->count++] = is_null;
}

void
put_time(ResultRow *row, const Timing *timing, int64 time, TimeColumn form)
{
	bool is_null = time == END_OF_TIME || (timing->kind == TIME_INTEGER) != (form == AS_INTEGER);

	if (!is_null && form != AS_INTEGER)
		time = form == AS_INSTANT ? time_as_instant(timing, time) : time_as_wall(timing, time);
	put_datum(row, Int64GetDatum(time), is_null);
}

void
put_float(ResultRow *row, double value)
{
	put_datum(row, Float8GetDatum(value), isnan(value));
}

Datum
float_array(const double *values, int count)
{
	Datum *elements = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		elements[i] = Float8GetDatum(values[i]);
	return PointerGetDatum(construct_array(elements, count, FLOAT8OID, sizeof(float8),
										   FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

void
put_floats(ResultRow *row, const double *values, int count)
{
	put_datum(row, values ? float_array(values, count) : 0, !values);
}

void
put_text(ResultRow *row, const char *value)
{
	put_datum(row, value ? CStringGetTextDatum(value) : 0, !value);
}

void
emit_row(ReturnSetInfo *result, ResultRow *row)
{
	Assert(row->count == result->setDesc->natts);
	tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}
