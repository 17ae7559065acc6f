/* transformer.score_target: a job's stored forecasts against the values that its source has now. */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/host.h"
#include "pg/job_target.h"
#include "pg/result_row.h"
#include "pg/times.h"
#include "series/hindsight.h"
#include "series/score.h"

#define MAX_SCORED_POINTS 1000000
#define ROWS_A_FETCH 1000

PG_FUNCTION_INFO_V1(transformer_score_target);

enum
{
	STORED_ORIGIN,
	STORED_TIME,
	STORED_FORECAST,
	STORED_LOWER,
	STORED_UPPER,
	STORED_COLUMNS,
};

typedef struct Scoring
{
	const Rules *rules;
	Oid time_type;
	SPIPlanPtr stored;
} Scoring;

static SPIPlanPtr
prepare_stored(const Target *target)
{
	const char *type = format_type_be_qualified(target->columns->time_type);
	char *sql = psprintf("SELECT origin::%s, %s::%s, forecast::float8, lower::float8, upper::float8"
						 " FROM %s WHERE %s",
						 type, quote_identifier(target->columns->time_name), type, target->name,
						 target->is_series);

	return prepare_for_series(target, sql, NULL, 0, CURSOR_OPT_CUSTOM_PLAN);
}

static void
tally_stored_row(Tally *tally, const Scoring *scoring, const Hindsight *hindsight, HeapTuple tuple)
{
	const Timing *timing = &scoring->rules->timing;
	Datum values[STORED_COLUMNS];
	bool nulls[STORED_COLUMNS];

	heap_deform_tuple(tuple, SPI_tuptable->tupdesc, values, nulls);
	if (memchr(nulls, true, sizeof nulls))
		return;

	int64 origin = time_from_datum(values[STORED_ORIGIN], scoring->time_type);
	int64 time = time_from_datum(values[STORED_TIME], scoring->time_type);

	if (Min(origin, time) <= -TIME_LIMIT || Max(origin, time) >= TIME_LIMIT)
		return;

	double naive = hindsight_value(hindsight, timing->agg ? bucket_start(timing, origin) : origin);
	Outcome outcome = {
		.actual = hindsight_value(hindsight, time),
		.forecast = DatumGetFloat8(values[STORED_FORECAST]),
		.lower = DatumGetFloat8(values[STORED_LOWER]),
		.upper = DatumGetFloat8(values[STORED_UPPER]),
		.naive = naive,
		.seasonal_naive = naive,
	};

	if (!isnan(outcome.actual) && !isnan(naive))
		tally_add(tally, &outcome);
}

static void
tally_stored(Tally *tally, const Scoring *scoring, const SeriesKey *key, const Hindsight *hindsight)
{
	MemoryContext caller = CurrentMemoryContext;
	Portal portal = SPI_cursor_open_with_paramlist(
		NULL, scoring->stored, series_parameters(scoring->stored, key, NULL, 0), true);

	do
	{
		SPI_cursor_fetch(portal, true, ROWS_A_FETCH);
		for (uint64 i = 0; i < SPI_processed; i++)
			tally_stored_row(tally, scoring, hindsight, SPI_tuptable->vals[i]);
		SPI_freetuptable(SPI_tuptable);
	} while (SPI_processed == ROWS_A_FETCH);
	SPI_cursor_close(portal);
	MemoryContextSwitchTo(caller);
}

static ResultRow
score_series(const Scoring *scoring, const KeyedSeries *series, Arena *arena)
{
	int steps = Min(2 * series->rows.count, MAX_SCORED_POINTS);
	Hindsight hindsight = hindsight_of(&series->rows, scoring->rules, steps, arena);
	Tally tally = {.arena = arena};
	ResultRow row = {0};

	if (!hindsight.problem)
		tally_stored(&tally, scoring, &series->key, &hindsight);

	Scores scores = tally_scores(&tally, 0);

	put_text(&row, series->key.text);
	put_datum(&row, Int64GetDatum(tally.count), false);
	put_float(&row, scores.mae);
	put_float(&row, scores.rmse);
	put_float(&row, scores.coverage);
	put_float(&row, scores.direction);
	put_float(&row, scores.naive_mae);
	put_float(&row, scores.skill);
	put_text(&row, hindsight.problem ? hindsight.problem : "ok");
	return row;
}

Datum
transformer_score_target(PG_FUNCTION_ARGS)
{
	ForecastOptions *options = read_forecast_options(fcinfo);

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();

	SeriesReader *reader = open_series(options, MAX_SCORED_POINTS);
	Target target = describe_target(fcinfo, series_columns(reader));
	Scoring scoring = {&options->rules, target.columns->time_type, prepare_stored(&target)};
	MemoryContext per_series =
		AllocSetContextCreate(CurrentMemoryContext, "job scores", ALLOCSET_DEFAULT_SIZES);

	for (const KeyedSeries *series; (series = next_series(reader));)
	{
		MemoryContext caller = MemoryContextSwitchTo(per_series);
		ResultRow row = score_series(&scoring, series, session_run(per_series).arena);

		emit_row((ReturnSetInfo *) fcinfo->resultinfo, &row);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_series);
	}
	close_series(reader);
	SPI_finish();
	return 0;
}
