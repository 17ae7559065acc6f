/* The table functions forecast, forecast_series and forecast_inspect. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/forecast.h"
#include "pg/forecast_queue.h"
#include "pg/host.h"
#include "pg/result_row.h"
#include "pg/row_set.h"
#include "pg/times.h"

typedef struct Output
{
	ReturnSetInfo *result;
	const ForecastOptions *options;
	Failures failures;

	/* forecast_series only: the type of the times, which may be a domain, and its base. */
	Oid declared_type;
	Oid time_type;
} Output;

static Output
begin_output(FunctionCallInfo fcinfo, const ForecastOptions *options)
{
	InitMaterializedSRF(fcinfo, 0);
	return (Output){(ReturnSetInfo *) fcinfo->resultinfo, .options = options};
}

/* The columns forecast, lower, upper, quantiles and status. */
static void
put_step(ResultRow *row, const Output *output, const Forecast *forecast, int step)
{
	const ForecastOptions *options = output->options;
	const double *quantiles =
		forecast->quantiles ? forecast->quantiles + (size_t) step * options->level_count : NULL;

	put_float(row, quantiles ? quantiles[AT_MEDIAN] : NAN);
	put_float(row, quantiles ? quantiles[AT_LOWER] : NAN);
	put_float(row, quantiles ? quantiles[AT_UPPER] : NAN);
	put_floats(row, quantiles && options->quantile_count >= 0 ? quantiles + AT_EXTRA : NULL,
			   options->quantile_count);
	put_text(row, quantiles ? "ok" : forecast->outlook.problem);
}

/* A series without a forecast has one row, for its status. */
static int
count_rows(Output *output, const Forecast *forecast)
{
	if (!forecast->outlook.problem)
		return forecast->outlook.steps;
	count_failure(&output->failures, &forecast->key, forecast->outlook.problem);
	return 1;
}

static void
emit_table_rows(const Forecast *forecast, void *state)
{
	Output *output = state;
	const Timing *timing = &output->options->rules.timing;
	bool failed = forecast->outlook.problem != NULL;
	int rows = count_rows(output, forecast);
	ResultRow row = {0};

	put_text(&row, forecast->key.text);
	for (int step = 0; step < rows; step++)
	{
		int64 time = failed ? END_OF_TIME : forecast->outlook.times[step];

		row.count = 1;
		put_datum(&row, Int32GetDatum(step + 1), failed);
		put_time(&row, timing, time, AS_INSTANT);
		put_step(&row, output, forecast, step);
		put_time(&row, timing, time, AS_WALL);
		emit_row(output->result, &row);
	}
}

PG_FUNCTION_INFO_V1(transformer_forecast);

Datum
transformer_forecast(PG_FUNCTION_ARGS)
{
	ForecastOptions *options = read_forecast_options(fcinfo);
	Output output = begin_output(fcinfo, options);

	choose_forecaster(options);

	SeriesReader *reader = open_series(options, 0);
	ForecastQueue *queue = begin_forecasts(options, emit_table_rows, &output);

	for (const KeyedSeries *series; (series = next_series(reader));)
		queue_forecast(queue, series, END_OF_TIME);
	finish_forecasts(queue);
	close_series(reader);
	warn_of_failures(&output.failures);
	return (Datum) 0;
}

static void
emit_series_rows(const Forecast *forecast, void *state)
{
	Output *output = state;
	bool failed = forecast->outlook.problem != NULL;
	int rows = count_rows(output, forecast);

	*(int *) forecast->note = rows;
	for (int step = 0; step < rows; step++)
	{
		Datum time = failed ? 0 : time_to_datum(forecast->outlook.times[step], output->time_type);
		ResultRow row = {0};

		if (!failed && output->declared_type != output->time_type)
			domain_check(time, false, output->declared_type, NULL, NULL);
		put_datum(&row, Int32GetDatum(step + 1), failed);
		put_datum(&row, time, failed);
		put_step(&row, output, forecast, step);
		emit_row(output->result, &row);
	}
}

static int
element_count(const ArrayType *array)
{
	return ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
}

/* A NULL array, which is what array_agg makes of no rows, is an empty one. */
static ArrayType *
array_or_empty(FunctionCallInfo fcinfo, int position, Oid element)
{
	return PG_ARGISNULL(position) ? construct_empty_array(element)
								  : PG_GETARG_ARRAYTYPE_P(position);
}

static Series
series_of_arrays(ArrayType *times, Oid time_type, ArrayType *values, const ForecastOptions *options)
{
	if (element_count(times) != element_count(values) || ARR_NDIM(times) > 1 ||
		ARR_NDIM(values) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("times and vals must be one-dimensional and of the same length, but have %d "
					   "and %d elements",
					   element_count(times), element_count(values)));

	RowFormat format = row_format(options, 0);
	RowSet *set = new_row_set(&format);
	ArrayIterator each_time = array_create_iterator(times, 0, NULL);
	ArrayIterator each_value = array_create_iterator(values, 0, NULL);
	NullableDatum time, value;

	while (array_iterate(each_time, &time.value, &time.isnull) &&
		   array_iterate(each_value, &value.value, &value.isnull))
	{
		double number = value.isnull ? NAN : DatumGetFloat8(value.value);

		CHECK_FOR_INTERRUPTS();
		if (time.isnull)
			add_timeless_row(set);
		else
			add_row(&set, &format, time_from_datum(time.value, time_type), &number);
	}
	return row_set_series(set, &format);
}

struct SeriesCalls
{
	Output output;
	ForecastQueue *queue;
	MemoryContext memory; /* for one call's rows */
};

SeriesCalls *
begin_series_calls(FunctionCallInfo fcinfo)
{
	ForecastOptions *options = read_forecast_options(fcinfo);
	SeriesCalls *calls = palloc(sizeof(SeriesCalls));
	TimeKind kind;

	calls->output = begin_output(fcinfo, options);
	calls->output.declared_type = TupleDescAttr(calls->output.result->setDesc, 1)->atttypid;
	calls->output.time_type = getBaseType(calls->output.declared_type);
	if (!time_kind_of(calls->output.time_type, &kind))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("times are of type %s, but must be date, timestamp, timestamptz or an integer",
				   format_type_be(calls->output.declared_type)));
	choose_forecaster(options);
	bind_time_kind(options, kind);
	calls->queue = begin_forecasts(options, emit_series_rows, &calls->output);
	calls->memory = AllocSetContextCreate(CurrentMemoryContext, "series", ALLOCSET_DEFAULT_SIZES);
	return calls;
}

void
add_series_call(SeriesCalls *calls, FunctionCallInfo fcinfo, int *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(calls->memory);
	KeyedSeries series = {
		.rows = series_of_arrays(array_or_empty(fcinfo, 0, calls->output.declared_type),
								 calls->output.time_type, array_or_empty(fcinfo, 1, FLOAT8OID),
								 calls->output.options)};

	MemoryContextSwitchTo(caller);
	queue_forecast(calls->queue, &series, END_OF_TIME)->note = rows;
	MemoryContextReset(calls->memory);
}

void
finish_series_calls(SeriesCalls *calls, FunctionCallInfo fcinfo)
{
	finish_forecasts(calls->queue);

	/* In a lateral join this runs many times, but the statement should warn once. */
	if (calls->output.failures.count && !fcinfo->flinfo->fn_extra)
	{
		fcinfo->flinfo->fn_extra = fcinfo->flinfo;
		ereport(WARNING, errmsg("at least 1 series has no forecast"),
				errdetail("%s", calls->output.failures.first));
	}
}

PG_FUNCTION_INFO_V1(transformer_forecast_series);

Datum
transformer_forecast_series(PG_FUNCTION_ARGS)
{
	SeriesCalls *calls = begin_series_calls(fcinfo);
	int rows;

	add_series_call(calls, fcinfo, &rows);
	finish_series_calls(calls, fcinfo);
	return (Datum) 0;
}

static void
put_frequency(ResultRow *row, const Grid *grid, TimeKind kind)
{
	Interval *interval = palloc0(sizeof(Interval));
	int64 span = grid->shape == GRID_MONTHS ? grid_spacing(grid) : grid->step.span;

	if (grid->shape == GRID_MONTHS && grid->anchor.rule != MONTH_TWICE)
		interval->month = grid->step.months;
	else if (span % ONE_DAY == 0)
		interval->day = (int32) (span / ONE_DAY);
	else
		interval->time = span;
	put_datum(row, IntervalPGetDatum(interval), grid->shape == GRID_NONE || kind == TIME_INTEGER);
}

static void
emit_inspection(Output *output, const KeyedSeries *series, Arena *arena)
{
	const Rules *rules = &output->options->rules;
	const Timing *timing = &rules->timing;
	Outlook outlook = make_outlook(&series->rows, rules, END_OF_TIME, arena);
	const double *periods = outlook.item.periods;
	bool has_grid = outlook.grid.shape != GRID_NONE;
	ResultRow row = {0};

	put_text(&row, series->key.text);
	put_frequency(&row, &outlook.grid, timing->kind);
	put_text(&row, has_grid ? describe_grid(&outlook.grid, timing, arena) : NULL);
	put_datum(&row, Int32GetDatum(outlook.points), false);
	put_datum(&row, Int32GetDatum(outlook.gaps), false);
	put_datum(&row, Int32GetDatum(outlook.duplicates), false);
	put_text(&row, outlook.problem ? outlook.problem : "ok");
	put_datum(&row, Int64GetDatum(series->rows.rows_read), false);
	put_datum(&row, Int32GetDatum(outlook.ignored), false);
	put_time(&row, timing, outlook.points ? outlook.first_time : END_OF_TIME, AS_INSTANT);
	put_time(&row, timing, outlook.points ? outlook.origin : END_OF_TIME, AS_INSTANT);
	put_time(&row, timing, outlook.steps ? outlook.times[0] : END_OF_TIME, AS_INSTANT);
	put_floats(&row, has_grid ? periods : NULL, (periods[0] > 0) + (periods[1] > 0));
	emit_row(output->result, &row);
}

PG_FUNCTION_INFO_V1(transformer_forecast_inspect);

Datum
transformer_forecast_inspect(PG_FUNCTION_ARGS)
{
	ForecastOptions *options = read_forecast_options(fcinfo);
	Output output = begin_output(fcinfo, options);

	choose_forecaster(options);

	SeriesReader *reader = open_series(options, 0);
	Arena *arena = context_arena(CurrentMemoryContext, NO_LIMIT);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "inspection", ALLOCSET_DEFAULT_SIZES);

	for (const KeyedSeries *series; (series = next_series(reader));)
	{
		MemoryContext caller = MemoryContextSwitchTo(memory);

		emit_inspection(&output, series, arena);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(memory);
		arena_release(arena, (ArenaMark){0});
	}
	close_series(reader);
	return (Datum) 0;
}
