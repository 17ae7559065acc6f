/* A table, view or query that a user named in text. It runs as the caller and cannot write. */
#ifndef PG_SOURCE_QUERY_H
#define PG_SOURCE_QUERY_H

#include "access/tupdesc.h"
#include "nodes/params.h"

typedef struct SourceQuery
{
	Oid relation; /* InvalidOid for a query */
	char *from;	  /* a qualified name, or one query in parentheses */
	char *label;  /* for messages */
	TupleDesc columns;
} SourceQuery;

/* Parses the text and runs nothing. `what` is the argument's name, for errors. */
SourceQuery describe_source(const char *text, const char *what);

/* It runs in a memory context that is reset after each row. */
typedef void (*TakeRow)(const Datum *values, const bool *nulls, void *state);

/*
 * Passes on each row of "SELECT `select` FROM source WHERE `where`", in which the source's
 * columns are called c0, c1 and so on. `where` and `parameters` may be NULL.
 */
void scan_source(const SourceQuery *source, const char *select, const char *where,
				 ParamListInfo parameters, TakeRow take, void *state);

#endif
