/*
 * transformer.forecast_into: the work of one run of a job.
 *
 * The target is the job's only memory. A series is forecast unless the target has rows whose
 * origin is its latest time, so a run can be repeated, and a dump holds all of a job's state.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/forecast_queue.h"
#include "pg/job_target.h"
#include "pg/result_row.h"
#include "pg/times.h"

PG_FUNCTION_INFO_V1(transformer_forecast_into);

typedef struct JobRun
{
	ForecastOptions *options;
	Target target;
	bool force;
	SPIPlanPtr find;
	SPIPlanPtr remove;
	SPIPlanPtr insert;
	int64 series_count;
	int64 row_count;
	Failures failures;
} JobRun;

/* $1 is the origin, $2 the future times, and $3 their quantiles, [step, level] flattened. */
static char *
insert_statement(const JobRun *run)
{
	const Target *target = &run->target;
	int levels = run->options->level_count;
	bool has_extra = levels > AT_EXTRA;

	return psprintf(
		"INSERT INTO %s (%s%s, origin, step, forecast, lower, upper, model_digest, made_at%s)"
		" SELECT %stime, $1, step, $3[at + %d], $3[at + %d], $3[at + %d], %s, pg_catalog.now()%s"
		" FROM ROWS FROM (pg_catalog.unnest($2),"
		"  pg_catalog.generate_series(1, pg_catalog.cardinality($3), %d))"
		" WITH ORDINALITY future (time, at, step)",
		target->name, target->id_names, quote_identifier(target->columns->time_name),
		has_extra ? ", quantiles" : "", target->id_parameters, AT_MEDIAN, AT_LOWER, AT_UPPER,
		quote_literal_cstr(run->options->model->digest),
		has_extra ? psprintf(", $3[at + %d : at + %d]", AT_EXTRA, levels - 1) : "", levels);
}

static void
prepare_statements(JobRun *run)
{
	const Target *target = &run->target;
	Oid time_type = target->columns->time_type;
	Oid types[] = {time_type, get_array_type(time_type), FLOAT8ARRAYOID};

	/* Planned for each series, because the target grows meanwhile and an id may be NULL. */
	run->find = prepare_for_series(
		target,
		psprintf("SELECT FROM %s WHERE %s AND origin = $1", target->name, target->is_series), types,
		1, CURSOR_OPT_CUSTOM_PLAN | CURSOR_OPT_FAST_PLAN);

	/* A later origin is one whose row has since been taken out of the source. */
	run->remove = prepare_for_series(
		target,
		psprintf("DELETE FROM %s WHERE %s AND origin >= $1", target->name, target->is_series),
		types, 1, CURSOR_OPT_CUSTOM_PLAN);
	run->insert = prepare_for_series(target, insert_statement(run), types, lengthof(types),
									 CURSOR_OPT_GENERIC_PLAN);
}

static uint64
execute_for_series(SPIPlanPtr plan, const SeriesKey *key, const Datum *values, int count,
				   long row_limit)
{
	MemoryContext caller = CurrentMemoryContext;
	ParamListInfo parameters = series_parameters(plan, key, values, count);

	SPI_execute_plan_with_paramlist(plan, parameters, false, row_limit);
	SPI_freetuptable(SPI_tuptable);
	MemoryContextSwitchTo(caller);
	pfree(parameters);
	return SPI_processed;
}

static Datum
future_times(const Outlook *outlook, Oid type)
{
	Datum *times = palloc(sizeof(Datum) * outlook->steps);
	int16 size;
	bool by_value;
	char alignment;

	for (int i = 0; i < outlook->steps; i++)
		times[i] = time_to_datum(outlook->times[i], type);
	get_typlenbyvalalign(type, &size, &by_value, &alignment);
	return PointerGetDatum(construct_array(times, outlook->steps, type, size, by_value, alignment));
}

static void
store_forecast(const Forecast *forecast, void *state)
{
	JobRun *run = state;
	const Outlook *outlook = &forecast->outlook;
	Oid time_type = run->target.columns->time_type;

	if (outlook->problem)
	{
		count_failure(&run->failures, &forecast->key, outlook->problem);
		return;
	}

	Datum values[] = {
		time_to_datum(*(const int64 *) forecast->note, time_type),
		future_times(outlook, time_type),
		float_array(forecast->quantiles, outlook->steps * run->options->level_count),
	};

	if (run->force)
		execute_for_series(run->remove, &forecast->key, values, 1, 0);
	run->row_count +=
		(int64) execute_for_series(run->insert, &forecast->key, values, lengthof(values), 0);
	run->series_count++;
}

static bool
is_up_to_date(const JobRun *run, const KeyedSeries *series)
{
	/* A source without ids is a series even when it gives no rows, because none has changed. */
	if (series->rows.rows_read == 0)
		return true;
	if (run->force || series->rows.unusable_time || series->rows.latest_time <= -TIME_LIMIT)
		return false;

	Datum origin = time_to_datum(series->rows.latest_time, run->target.columns->time_type);

	return execute_for_series(run->find, &series->key, &origin, 1, 1) > 0;
}

/* Each series' newest forecast stays, however old: without it the next run would make it again. */
static void
remove_expired(const Target *target, Datum keep)
{
	char *later =
		psprintf("SELECT true FROM %s later WHERE later.origin > past.origin AND", target->name);

	/* Only the first test can use the whole index. Its order makes it, whatever the statistics say.
	 */
	SPI_execute_with_args(psprintf("DELETE FROM %s past WHERE made_at < pg_catalog.now() - $1"
								   " AND CASE WHEN %s THEN (%s %s ORDER BY later.origin LIMIT 1)"
								   " ELSE EXISTS (%s %s) END",
								   target->name, same_series(target, "past", "past", false), later,
								   same_series(target, "later", "past", false), later,
								   same_series(target, "later", "past", true)),
						  1, (Oid[]){INTERVALOID}, &keep, NULL, false, 0);
}

static void
forecast_changed_series(JobRun *run, SeriesReader *reader, int max_series)
{
	ForecastQueue *queue = begin_forecasts(run->options, store_forecast, run);

	for (const KeyedSeries *series;
		 (series = next_series(reader)) && series->key.number < max_series;)
	{
		if (is_up_to_date(run, series))
			continue;

		Forecast *forecast = queue_forecast(queue, series, END_OF_TIME);

		forecast->note =
			arena_copy(queue_arena(queue), &series->rows.latest_time, 1, sizeof(int64));
	}
	finish_forecasts(queue);
}

Datum
transformer_forecast_into(PG_FUNCTION_ARGS)
{
	JobRun run = {.options = read_forecast_options(fcinfo)};
	ResultRow row = {0};
	Datum argument;

	run.force = named_argument(fcinfo, "force", &argument) && DatumGetBool(argument);
	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	choose_forecaster(run.options);

	SeriesReader *reader = open_series(run.options, 0);

	run.target = describe_target(fcinfo, series_columns(reader));
	prepare_statements(&run);
	forecast_changed_series(&run, reader, count_argument(fcinfo, "max_series", INT_MAX, INT_MAX));
	if (named_argument(fcinfo, "keep", &argument))
		remove_expired(&run.target, argument);
	close_series(reader);
	SPI_finish();
	warn_of_failures(&run.failures);

	put_datum(&row, Int64GetDatum(run.series_count), false);
	put_datum(&row, Int64GetDatum(run.failures.count), false);
	put_datum(&row, Int64GetDatum(run.row_count), false);
	put_text(&row, run.failures.count ? run.failures.first : NULL);
	emit_row((ReturnSetInfo *) fcinfo->resultinfo, &row);
	return 0;
}
