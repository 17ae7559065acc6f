/* The table that a job keeps its forecasts in, reached series by series. */
#ifndef PG_JOB_TARGET_H
#define PG_JOB_TARGET_H

#include "executor/spi.h"

#include "pg/series_reader.h"

/* A statement's parameters are these many of its own, and then the series' ids. */
#define OWN_PARAMETERS 3

typedef struct Target
{
	char *name; /* quoted and qualified */
	const SourceColumns *columns;
	char *id_names;		 /* each followed by a comma */
	char *id_parameters; /* likewise */
	char *is_series;	 /* the condition that a row's ids are those parameters */
} Target;

/* From the argument `target`, a table with the source's own id and time columns. */
Target describe_target(FunctionCallInfo fcinfo, const SourceColumns *columns);

/* The condition that the rows with these aliases have equal ids, or also both NULL ones. */
char *same_series(const Target *target, const char *left, const char *right, bool nulls_match);

/*
 * These need an SPI connection, and keep the current memory context. `types` and `values` have an
 * element for each own parameter that is used.
 */
SPIPlanPtr prepare_for_series(const Target *target, const char *sql, const Oid *types, int count,
							  int cursor_options);
ParamListInfo series_parameters(SPIPlanPtr plan, const SeriesKey *key, const Datum *values,
								int count);

#endif
