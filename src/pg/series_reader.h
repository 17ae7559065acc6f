/*
 * A source, series by series in the order of their ids. It is read once, as the caller and
 * read-only, in half of transformer.work_mem; the rest spills through a sort.
 *
 *	ForecastOptions *options = read_forecast_options(fcinfo);
 *	choose_forecaster(options);
 *	SeriesReader *reader = open_series(options, 0);
 *	ForecastQueue *queue = begin_forecasts(options, deliver, state);
 *	for (const KeyedSeries *series; (series = next_series(reader));)
 *		queue_forecast(queue, series, END_OF_TIME);
 *	finish_forecasts(queue);
 *	close_series(reader);
 */
#ifndef PG_SERIES_READER_H
#define PG_SERIES_READER_H

#include "pg/source_columns.h"

typedef struct SeriesKey
{
	int64 number;  /* counts the series from 0 */
	char *text;	   /* the `series` column; may be NULL */
	Datum *values; /* one for each id column */
	bool *nulls;
	TupleDesc columns; /* the id columns, or NULL */
} SeriesKey;

typedef struct KeyedSeries
{
	SeriesKey key;
	Series rows;
} KeyedSeries;

typedef struct SeriesReader SeriesReader;

/*
 * Keeps what a forecast from each of a series' last `extra_rows` + 1 values needs. Rows after the
 * as_of option are left out or, with known_cols, have lost their values. Needs no model, and
 * reads nothing before next_series.
 */
SeriesReader *open_series(ForecastOptions *options, int64 extra_rows);
const SourceColumns *series_columns(const SeriesReader *reader);

/* Valid until the next call; NULL after the last. */
const KeyedSeries *next_series(SeriesReader *reader);
void close_series(SeriesReader *reader);

#endif
