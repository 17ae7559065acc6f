/* Rolling origins over one reading of the source. */
#include "postgres.h"

#include <math.h>

#include "nodes/execnodes.h"

#include "pg/host.h"
#include "pg/replay.h"
#include "series/hindsight.h"

/* The empty buckets of a sum are origins too, this far back. */
#define MOST_BUCKETS 500000

/* What a forecast is compared with, worked out while its series is still at hand. */
typedef struct Note
{
	const char *problem; /* of the whole series; the forecast then only keeps its place in line */
	bool is_last;
	int number;
	int season;
	int64 next_time;
	double next_value;
	double scale;
	double *seasonal_naive; /* [steps] */
} Note;

typedef struct Progress
{
	Replay *replay;
	ForecastQueue *queue;
	Arena *scratch;
	bool has_points; /* of the series being delivered */
	Failures failures;
} Progress;

ReplayedPoint
point_without_forecast(const char *problem)
{
	return (ReplayedPoint){.origin = END_OF_TIME,
						   .time = END_OF_TIME,
						   .outcome = {0, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN},
						   .problem = problem};
}

/* A bucket is named for its start, but the forecast was made once all of it was known. */
static int64
origin_of(const Outlook *outlook, const Timing *timing)
{
	if (timing->agg == AGG_NONE)
		return outlook->origin;
	return slot_time(&outlook->grid, outlook->last_slot + 1) -
		   (timing->kind == TIME_DATE ? ONE_DAY : 1);
}

static void
deliver_step(Progress *progress, const Forecast *forecast, int step, int64 time)
{
	const ForecastOptions *options = progress->replay->options;
	const Outlook *outlook = &forecast->outlook;
	const Note *note = forecast->note;
	const double *quantiles = forecast->quantiles + (size_t) step * options->level_count;
	double actual = outlook->actuals[step];
	ReplayedPoint point = {
		.origin = origin_of(outlook, &options->rules.timing),
		.step = step + 1,
		.time = time,
		.quantiles = quantiles + AT_EXTRA,
	};

	point.outcome = (Outcome){
		.origin = note->number,
		.actual = actual,
		.forecast = quantiles[AT_MEDIAN],
		.lower = quantiles[AT_LOWER],
		.upper = quantiles[AT_UPPER],
		.naive = outlook->item.values[outlook->item.length - 1],
		.seasonal_naive = note->seasonal_naive[step],
		.scale = note->scale,
		.quantile_loss = quantile_loss(actual, point.quantiles, options->levels + AT_EXTRA,
									   options->level_count - AT_EXTRA),
	};
	progress->replay->take_point(progress->replay, &forecast->key, &point);
	progress->has_points = true;
}

static void
deliver_next_value(Progress *progress, const Forecast *forecast)
{
	const Outlook *outlook = &forecast->outlook;
	const Note *note = forecast->note;

	for (int step = 0; !outlook->problem && step < outlook->steps; step++)
		if (!isnan(outlook->actuals[step]) &&
			llabs(note->next_time - outlook->times[step]) <= grid_spacing(&outlook->grid) / 2)
		{
			deliver_step(progress, forecast, step, note->next_time);
			return;
		}

	/* The first values of a series have no history to be judged by. */
	if (outlook->problem && !progress->has_points)
		return;

	ReplayedPoint point = point_without_forecast(
		outlook->problem ? outlook->problem : "the earlier times did not lead to this one");

	point.time = note->next_time;
	point.outcome.actual = note->next_value;
	progress->replay->take_point(progress->replay, &forecast->key, &point);
	progress->has_points = true;
}

static void
deliver(const Forecast *forecast, void *state)
{
	Progress *progress = state;
	const Outlook *outlook = &forecast->outlook;
	const Note *note = forecast->note;
	const char *problem = note->problem ? note->problem : outlook->problem;

	if (progress->replay->next_value_only && !note->problem)
		deliver_next_value(progress, forecast);
	else if (!problem)
		for (int step = 0; step < outlook->steps; step++)
			if (!isnan(outlook->actuals[step]))
				deliver_step(progress, forecast, step, outlook->times[step]);
	if (!note->is_last)
		return;
	if (progress->has_points)
		problem = NULL;
	else
	{
		problem = problem ? problem : "no time that was forecast has a value";
		count_failure(&progress->failures, &forecast->key, problem);
	}
	progress->replay->end_series(progress->replay, &forecast->key, note->season, problem);
	progress->has_points = false;
}

static void
note_baselines(Note *note, const Outlook *outlook, const Hindsight *hindsight, Arena *arena)
{
	int64 origin = hindsight_index(hindsight, outlook->origin);
	bool in_hindsight = isfinite(hindsight_value(hindsight, outlook->origin));
	int known = in_hindsight ? (int) origin + 1 : outlook->item.length;
	int length = (int) Min(known, Max(BASELINE_STEPS, 2 * (int64) note->season));
	const double *history =
		(in_hindsight ? hindsight->values : outlook->item.values) + known - length;

	note->scale = seasonal_change(history, length, note->season);
	note->seasonal_naive = NEW(arena, double, outlook->steps);
	for (int i = 0; i < outlook->steps; i++)
	{
		int64 step = in_hindsight ? hindsight_index(hindsight, outlook->times[i]) - origin
								  : outlook->positions[i] + 1;

		note->seasonal_naive[i] = seasonal_naive(history, length, note->season, Max(step, 1));
	}
}

static Forecast *
queue_noted(Progress *progress, const KeyedSeries *series, int64 as_of, Note note)
{
	Forecast *forecast = queue_forecast(progress->queue, series, as_of);

	forecast->note = arena_copy(queue_arena(progress->queue), &note, 1, sizeof note);
	return forecast;
}

static void
queue_problem(Progress *progress, const KeyedSeries *series, const char *problem)
{
	Note *note = queue_noted(progress, series, -TIME_LIMIT, (Note){.is_last = true})->note;

	note->problem = arena_printf(queue_arena(progress->queue), "%s", problem);
}

static void
queue_origin(Progress *progress, const KeyedSeries *series, const Hindsight *hindsight,
			 int64 origin, Note note)
{
	if (progress->replay->next_value_only)
	{
		int64 gap = hindsight_index(hindsight, note.next_time) - hindsight_index(hindsight, origin);

		progress->replay->options->rules.horizon = (int) Min(Max(gap, 1), MAX_HORIZON);
	}

	Forecast *forecast = queue_noted(progress, series, origin, note);

	if (!forecast->outlook.problem)
		note_baselines(forecast->note, &forecast->outlook, hindsight, queue_arena(progress->queue));
}

static void
queue_series(Progress *progress, const KeyedSeries *read, int horizon, int64 span)
{
	const Replay *replay = progress->replay;
	const Rules *rules = &replay->options->rules;
	Arena *scratch = progress->scratch;
	KeyedSeries filled = *read, *series = &filled;
	bool summed = sums_buckets(&rules->timing);

	/* Twice the steps leave room for gaps. */
	int steps = (int) (2 * Min(span + replay->season, summed ? MOST_BUCKETS : read->rows.count));
	Hindsight hindsight = hindsight_of(&read->rows, rules, steps, scratch);

	/* Origins only after a sale would flatter the model, and wrong the last value. */
	if (summed && !hindsight.problem)
		filled.rows =
			with_empty_buckets(&read->rows, &hindsight, steps, rules->covariate_count, scratch);

	int count;
	const int *rows = observed_rows(&series->rows, &count, scratch);
	int last = count - 1 - horizon;

	if (!hindsight.problem && last < 0)
		hindsight.problem = arena_printf(
			scratch, "too few points: %d leave no history before a horizon of %d", count, horizon);
	if (hindsight.problem)
	{
		queue_problem(progress, series, hindsight.problem);
		return;
	}

	int origins = Min(replay->origins, last / replay->stride + 1);
	int season =
		replay->season ? replay->season : hindsight_season(&hindsight, rules->timing.kind, scratch);

	for (int number = 0; number < origins; number++)
	{
		int at = last - (origins - 1 - number) * replay->stride;

		queue_origin(progress, series, &hindsight, series->rows.times[rows[at]],
					 (Note){.is_last = at == last,
							.number = number,
							.season = season,
							.next_time = series->rows.times[rows[at + 1]],
							.next_value = series->rows.values[rows[at + 1]]});
	}
}

void
run_replay(Replay *replay)
{
	int horizon = replay->options->rules.horizon;
	int64 span = horizon + (int64) (replay->origins - 1) * replay->stride;
	SeriesReader *reader = open_series(replay->options, span + replay->season);
	Progress progress = {.replay = replay, .scratch = session_run(CurrentMemoryContext).arena};
	ArenaMark empty = arena_mark(progress.scratch);

	progress.queue = begin_forecasts(replay->options, deliver, &progress);
	for (const KeyedSeries *series; (series = next_series(reader));)
	{
		queue_series(&progress, series, horizon, span);
		arena_release(progress.scratch, empty);
	}
	finish_forecasts(progress.queue);
	close_series(reader);
	warn_of_failures(&progress.failures);
}
