/* Calls of forecast_series that differ only in their two arrays, and so can share batches. */
#ifndef PG_FORECAST_H
#define PG_FORECAST_H

#include "fmgr.h"

#define SERIES_ARRAYS 2

/* It lives in the current memory context. All calls' rows go, in order, to this one's result. */
typedef struct SeriesCalls SeriesCalls;
SeriesCalls *begin_series_calls(FunctionCallInfo fcinfo);

/* The arrays are not needed afterwards. `rows` gets the call's number of rows by the finish. */
void add_series_call(SeriesCalls *calls, FunctionCallInfo fcinfo, int *rows);
void finish_series_calls(SeriesCalls *calls, FunctionCallInfo fcinfo);

#endif
