/* backtest, backtest_points and forecast_anomalies: three views of a replay. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"

#include "pg/host.h"
#include "pg/replay.h"
#include "pg/result_row.h"

#define DEFAULT_ORIGINS 20
#define DEFAULT_LAST 100
#define MAX_SEASON 1000000

PG_FUNCTION_INFO_V1(transformer_backtest);
PG_FUNCTION_INFO_V1(transformer_backtest_points);
PG_FUNCTION_INFO_V1(transformer_forecast_anomalies);

typedef struct Backtest
{
	Replay replay;
	Tally tally;
	ArenaMark empty;
} Backtest;

static Replay
read_backtest(FunctionCallInfo fcinfo)
{
	static double deciles[] = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9};
	ForecastOptions *options = read_forecast_options(fcinfo);
	Replay replay = {
		.options = options,
		.result = (ReturnSetInfo *) fcinfo->resultinfo,
		.origins = count_argument(fcinfo, "origins", DEFAULT_ORIGINS, MAX_ORIGINS),
		.stride = count_argument(fcinfo, "stride", options->rules.horizon, INT_MAX),
		.season = count_argument(fcinfo, "season", 0, MAX_SEASON),
	};

	if (options->quantile_count <= 0)
	{
		options->quantiles = deciles;
		options->quantile_count = lengthof(deciles);
	}
	choose_forecaster(options);
	InitMaterializedSRF(fcinfo, 0);
	return replay;
}

static void
tally_point(Replay *replay, const SeriesKey *key, const ReplayedPoint *point)
{
	tally_add(&((Backtest *) replay)->tally, &point->outcome);
}

static void
emit_scores(Replay *replay, const SeriesKey *key, int season, const char *problem)
{
	Backtest *backtest = (Backtest *) replay;
	Tally *tally = &backtest->tally;
	Scores scores = tally_scores(tally, (replay->options->rules.horizon - 1) / replay->stride);
	ResultRow row = {0};

	put_text(&row, key->text);
	put_datum(&row, Int64GetDatum(tally->count), false);
	put_float(&row, scores.mae);
	put_float(&row, scores.rmse);
	put_float(&row, scores.mase);
	put_float(&row, scores.wql);
	put_float(&row, scores.coverage);
	put_float(&row, scores.direction);
	put_float(&row, scores.naive_mae);
	put_float(&row, scores.seasonal_naive_mae);
	put_float(&row, scores.skill);
	put_float(&row, scores.p_value);
	put_datum(&row, Int32GetDatum((int) tally->origin_count), false);
	put_datum(&row, Int32GetDatum(season), problem != NULL);
	put_text(&row, problem ? problem : "ok");
	emit_row(replay->result, &row);

	arena_release(tally->arena, backtest->empty);
	*tally = (Tally){.arena = tally->arena};
}

Datum
transformer_backtest(PG_FUNCTION_ARGS)
{
	Backtest backtest = {.replay = read_backtest(fcinfo),
						 .tally.arena = context_arena(CurrentMemoryContext, NO_LIMIT)};

	backtest.empty = arena_mark(backtest.tally.arena);
	backtest.replay.take_point = tally_point;
	backtest.replay.end_series = emit_scores;
	run_replay(&backtest.replay);
	return 0;
}

static void
put_band(ResultRow *row, const Outcome *outcome)
{
	put_float(row, outcome->actual);
	put_float(row, outcome->forecast);
	put_float(row, outcome->lower);
	put_float(row, outcome->upper);
}

static void
emit_point(Replay *replay, const SeriesKey *key, const ReplayedPoint *point)
{
	const Timing *timing = &replay->options->rules.timing;
	ResultRow row = {0};

	put_text(&row, key->text);
	put_time(&row, timing, point->origin, AS_INSTANT);
	put_datum(&row, Int32GetDatum(point->step), point->problem != NULL);
	put_time(&row, timing, point->time, AS_INSTANT);
	put_band(&row, &point->outcome);
	put_floats(&row, point->quantiles, replay->options->quantile_count);
	put_float(&row, point->outcome.naive);
	put_float(&row, point->outcome.seasonal_naive);
	put_float(&row, point->outcome.scale);
	put_text(&row, point->problem ? point->problem : "ok");
	put_time(&row, timing, point->origin, AS_WALL);
	put_time(&row, timing, point->time, AS_WALL);
	put_time(&row, timing, point->origin, AS_INTEGER);
	put_time(&row, timing, point->time, AS_INTEGER);
	emit_row(replay->result, &row);
}

static void
emit_problem(Replay *replay, const SeriesKey *key, int season, const char *problem)
{
	ReplayedPoint point = point_without_forecast(problem);

	if (problem)
		replay->take_point(replay, key, &point);
}

Datum
transformer_backtest_points(PG_FUNCTION_ARGS)
{
	Replay replay = read_backtest(fcinfo);

	replay.take_point = emit_point;
	replay.end_series = emit_problem;
	run_replay(&replay);
	return 0;
}

static void
emit_anomaly(Replay *replay, const SeriesKey *key, const ReplayedPoint *point)
{
	const Timing *timing = &replay->options->rules.timing;
	const Outcome *outcome = &point->outcome;
	bool is_outside = outcome->actual < outcome->lower || outcome->actual > outcome->upper;
	ResultRow row = {0};

	put_text(&row, key->text);
	put_time(&row, timing, point->time, AS_INSTANT);
	put_band(&row, outcome);
	put_datum(&row, BoolGetDatum(is_outside), point->problem != NULL);
	put_text(&row, point->problem ? point->problem : "ok");
	put_time(&row, timing, point->time, AS_WALL);
	put_time(&row, timing, point->time, AS_INTEGER);
	emit_row(replay->result, &row);
}

Datum
transformer_forecast_anomalies(PG_FUNCTION_ARGS)
{
	Replay replay = {
		.options = read_forecast_options(fcinfo),
		.result = (ReturnSetInfo *) fcinfo->resultinfo,
		.origins = count_argument(fcinfo, "last", DEFAULT_LAST, MAX_ORIGINS),
		.stride = 1,
		.season = 1,
		.next_value_only = true,
		.take_point = emit_anomaly,
		.end_series = emit_problem,
	};
	Datum level;

	if (!named_argument(fcinfo, "level", &level))
		replay.options->level = NAN;
	replay.options->rules.horizon = 1;
	choose_forecaster(replay.options);
	InitMaterializedSRF(fcinfo, 0);
	run_replay(&replay);
	return 0;
}
