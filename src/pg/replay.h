/* Forecasts each series of a source from past origins, and pairs the forecasts with what followed.
 */
#ifndef PG_REPLAY_H
#define PG_REPLAY_H

#include "pg/forecast_queue.h"
#include "series/score.h"

#define MAX_ORIGINS 100000

/* A step of a forecast that has an actual value. */
typedef struct ReplayedPoint
{
	int64 origin; /* an `as_of` that gives this forecast */
	int step;
	int64 time;
	const double *quantiles; /* those after AT_EXTRA */
	Outcome outcome;
	const char *problem; /* set if there is no forecast */
} ReplayedPoint;

ReplayedPoint point_without_forecast(const char *problem);

typedef struct Replay Replay;

struct Replay
{
	ForecastOptions *options; /* with a forecaster chosen */
	ReturnSetInfo *result;
	int origins;
	int stride; /* in values, as is the distance from the last origin to the end: the horizon */
	int season; /* 0: inferred */

	/* Only the next value is forecast, however far off it is, and it keeps its own time. */
	bool next_value_only;

	/* For each series, its points in order and then its end. `problem` is set if it had none. */
	void (*take_point)(Replay *replay, const SeriesKey *key, const ReplayedPoint *point);
	void (*end_series)(Replay *replay, const SeriesKey *key, int season, const char *problem);
};

/* Warns once if some series had no points. */
void run_replay(Replay *replay);

#endif
