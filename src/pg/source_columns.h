/* Which of a source's columns hold the times, the values, the ids and the covariates. */
#ifndef PG_SOURCE_COLUMNS_H
#define PG_SOURCE_COLUMNS_H

#include "pg/forecast_options.h"
#include "pg/source_query.h"

/* The columns that the options named or left to be inferred. Types are below any domain. */
typedef struct SourceColumns
{
	TupleDesc ids; /* as declared, but an id of a type that cannot be sorted is read as text */
	char *time_name;
	Oid time_type;
	char *value_name;
	Oid value_type;
	CovariateColumn *covariates; /* past_cols, then known_cols */
	Oid *covariate_types;		 /* categories other than booleans are read as text */
	int covariate_count;

	/* For scan_source: the time, the value, the covariates, then the ids. */
	char *select;
	int time_position;
} SourceColumns;

SourceColumns choose_columns(const SourceQuery *source, const ForecastOptions *options);

/* The open days or times in a table or query, as times of the series' kind. */
Calendar *read_calendar(const char *text, const Timing *timing);

#endif
