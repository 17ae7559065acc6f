/*
 * The arguments that the forecasting functions share. They are found by name, so a function may
 * declare any of them in any order; sql/install/20_forecast.sql has the full list. Such functions
 * must not be STRICT.
 */
#ifndef PG_FORECAST_OPTIONS_H
#define PG_FORECAST_OPTIONS_H

#include "fmgr.h"
#include "nodes/pg_list.h"

#include "model/forecaster.h"
#include "pg/models.h"
#include "series/outlook.h"

/* Where each level is in a step's quantiles. */
enum
{
	AT_MEDIAN,
	AT_LOWER,
	AT_UPPER,
	AT_EXTRA, /* the `quantiles` argument, in its order */
};

typedef struct ForecastOptions
{
	char *source;
	char *time_col;
	char *value_col;
	List *id_cols; /* of char * */
	List *past_cols;
	List *known_cols;
	char *model_name; /* never NULL */
	char *calendar;
	double level; /* 0.8 for NULL; set it to NaN, before choose_forecaster, for the widest */
	double *quantiles;
	int quantile_count; /* -1 for NULL */
	Datum as_of_value;
	Oid as_of_type; /* InvalidOid for NULL */
	int64 until_instant;

	/* Complete once the type of the times is known (open_series) and a model is chosen. */
	Rules rules;
	int64 as_of; /* END_OF_TIME for none */

	/* Set by choose_forecaster. */
	const LoadedModel *model;
	double levels[MAX_LEVELS];
	int level_count;
} ForecastOptions;

/* The argument of this name. Returns false if it is NULL or the function has none. */
bool named_argument(FunctionCallInfo fcinfo, const char *name, Datum *value);

/* An integer argument that must be from 1 to `limit`, or `otherwise` for NULL. */
int count_argument(FunctionCallInfo fcinfo, const char *name, int otherwise, int limit);

/* Checks each option by itself. Everything here lives in the current memory context. */
ForecastOptions *read_forecast_options(FunctionCallInfo fcinfo);

/* The same for the aggregate, from a jsonb object of the options that it takes, or 0. */
ForecastOptions *options_from_json(Datum object, int horizon);

/* Acquires the model, checks levels and covariates against it, and sets the rules' limits. */
void choose_forecaster(ForecastOptions *options);

/* Fails unless `frequency` suits times of this kind. */
void set_time_kind(ForecastOptions *options, TimeKind kind);

/* Also reads as_of, until and the calendar as times of this kind. open_series calls it. */
void bind_time_kind(ForecastOptions *options, TimeKind kind);

#endif
