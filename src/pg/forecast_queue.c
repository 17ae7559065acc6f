#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/forecast_queue.h"
#include "pg/host.h"

/* Enough to keep the threads busy, and few enough to stay in the processor's cache. */
#define BATCH_FORECASTS 512

/*
 * Of transformer.work_mem, the rows being read have a half and their sort an eighth. The model
 * takes half of what its run is given.
 */
#define BATCH_SHARE 16
#define MODEL_SHARE 2

struct ForecastQueue
{
	const ForecastOptions *options;
	DeliverForecast deliver;
	void *state;
	Run run;

	/* The batch. */
	MemoryContext memory;
	Arena *arena;
	List *forecasts;
	size_t bytes;
};

ForecastQueue *
begin_forecasts(const ForecastOptions *options, DeliverForecast deliver, void *state)
{
	ForecastQueue *queue = palloc(sizeof(ForecastQueue));

	*queue = (ForecastQueue){
		.options = options,
		.deliver = deliver,
		.state = state,
		.run = session_run(CurrentMemoryContext),
		.memory = AllocSetContextCreate(CurrentMemoryContext, "forecasts", ALLOCSET_DEFAULT_SIZES),
		.arena = context_arena(CurrentMemoryContext, NO_LIMIT),
	};
	queue->run.memory /= MODEL_SHARE;
	return queue;
}

Arena *
queue_arena(ForecastQueue *queue)
{
	return queue->arena;
}

static SeriesKey
copy_key(const SeriesKey *key)
{
	int count = key->columns ? key->columns->natts : 0;
	SeriesKey copy = {key->number, key->text ? pstrdup(key->text) : NULL,
					  palloc0(count * sizeof(Datum)), palloc(count * sizeof(bool)), key->columns};

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column = TupleDescAttr(key->columns, i);

		copy.nulls[i] = key->nulls[i];
		if (!key->nulls[i])
			copy.values[i] = datumCopy(key->values[i], column->attbyval, column->attlen);
	}
	return copy;
}

/* Roughly, with the quantiles that it will have. */
static size_t
forecast_size(const Forecast *forecast, int level_count)
{
	const ForecastCase *item = &forecast->outlook.item;
	size_t numbers = (size_t) (item->length + item->horizon) * (1 + item->covariate_count) +
					 (size_t) item->horizon * (2 * level_count + 4) +
					 forecast->outlook.grid.opening_count;

	return numbers * sizeof(double) + (forecast->key.text ? 2 * strlen(forecast->key.text) : 0);
}

Forecast *
queue_forecast(ForecastQueue *queue, const KeyedSeries *series, int64 as_of)
{
	if (list_length(queue->forecasts) >= BATCH_FORECASTS ||
		queue->bytes > (size_t) settings.work_mem * 1024 / BATCH_SHARE)
		finish_forecasts(queue);

	MemoryContext caller = MemoryContextSwitchTo(queue->memory);
	Forecast *forecast = palloc0(sizeof(Forecast));

	forecast->key = copy_key(&series->key);
	forecast->outlook = make_outlook(&series->rows, &queue->options->rules, as_of, queue->arena);
	queue->forecasts = lappend(queue->forecasts, forecast);
	queue->bytes += forecast_size(forecast, queue->options->level_count);
	MemoryContextSwitchTo(caller);
	return forecast;
}

static void
run_model(ForecastQueue *queue)
{
	const ForecastOptions *options = queue->options;
	ForecastCase *cases = NEW(queue->arena, ForecastCase, list_length(queue->forecasts));
	int count = 0;
	ListCell *cell;

	foreach(cell, queue->forecasts)
	{
		Outlook *outlook = &((Forecast *) lfirst(cell))->outlook;

		if (outlook->problem)
			continue;
		outlook->item.quantiles =
			NEW(queue->arena, double, (size_t) outlook->item.horizon * options->level_count);
		cases[count++] = outlook->item;
	}
	if (count > 0)
		forecast_cases(options->model->model->forecaster, cases, count, options->levels,
					   options->level_count, &queue->run);
}

/* Picks the wanted steps from the model's, within the bounds. */
static void
take_quantiles(ForecastQueue *queue, Forecast *forecast)
{
	Outlook *outlook = &forecast->outlook;
	size_t levels = queue->options->level_count;
	double *quantiles = NEW(queue->arena, double, outlook->steps *levels);

	for (int step = 0; step < outlook->steps; step++)
		for (size_t level = 0; level < levels; level++)
		{
			double value = outlook->item.quantiles[outlook->positions[step] * levels + level];

			if (!isfinite(value))
			{
				outlook->problem = "the model's forecast is not finite";
				return;
			}
			quantiles[step * levels + level] =
				Min(Max(value, outlook->min_value), outlook->max_value);
		}
	forecast->quantiles = quantiles;
}

void
finish_forecasts(ForecastQueue *queue)
{
	MemoryContext caller = MemoryContextSwitchTo(queue->memory);
	ListCell *cell;

	run_model(queue);
	foreach(cell, queue->forecasts)
	{
		Forecast *forecast = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!forecast->outlook.problem)
			take_quantiles(queue, forecast);
		queue->deliver(forecast, queue->state);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(queue->memory);
	arena_release(queue->arena, (ArenaMark){0});
	queue->forecasts = NIL;
	queue->bytes = 0;
}

void
count_failure(Failures *failures, const SeriesKey *key, const char *problem)
{
	if (failures->count++ > 0)
		return;

	char *text = key->text ? psprintf("For %s: %s.", key->text, problem)
						   : psprintf("Its status is: %s.", problem);

	strlcpy(failures->first, text,
			pg_mbcliplen(text, (int) strlen(text), sizeof failures->first - 1) + 1);
}

void
warn_of_failures(const Failures *failures)
{
	if (failures->count > 0)
		ereport(WARNING,
				errmsg_plural("%lld series has no forecast", "%lld series have no forecast",
							  failures->count, (long long) failures->count),
				errdetail("%s", failures->first));
}
