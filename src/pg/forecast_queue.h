/* Runs forecasts in batches on the session's threads, and hands them back in the order queued. */
#ifndef PG_FORECAST_QUEUE_H
#define PG_FORECAST_QUEUE_H

#include "pg/series_reader.h"

typedef struct Forecast
{
	SeriesKey key;
	Outlook outlook;
	const double *quantiles; /* [outlook.steps, level_count], within bounds; NULL on a problem */
	void *note;				 /* the caller's */
} Forecast;

/* It runs in a memory context that is reset after each batch, as the forecast itself is. */
typedef void (*DeliverForecast)(const Forecast *forecast, void *state);

typedef struct ForecastQueue ForecastQueue;

/* The queue lives in the current memory context. */
ForecastQueue *begin_forecasts(const ForecastOptions *options, DeliverForecast deliver,
							   void *state);

/*
 * Queues the series as of a time, first delivering earlier ones if the batch is full. The result
 * has its outlook; the caller may set its note, in memory from queue_arena().
 */
Forecast *queue_forecast(ForecastQueue *queue, const KeyedSeries *series, int64 as_of);
Arena *queue_arena(ForecastQueue *queue);

/* Delivers all that is queued. The queue can be used again. */
void finish_forecasts(ForecastQueue *queue);

/* Counts series without a forecast, for one WARNING. Start from {0}. */
typedef struct Failures
{
	int64 count;
	char first[512];
} Failures;

void count_failure(Failures *failures, const SeriesKey *key, const char *problem);
void warn_of_failures(const Failures *failures);

#endif
