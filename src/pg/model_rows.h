/* A model's rows in transformer.models, transformer.weights and transformer.files. */
#ifndef PG_MODEL_ROWS_H
#define PG_MODEL_ROWS_H

#include "executor/spi.h"

#include "format/source.h"
#include "pg/digest.h"

/* The layout of the rows that this library reads and writes. */
#define ROW_FORMAT_VERSION 1

#define MAX_STATEMENT_ARGUMENTS 8

/* A fixed statement, planned once in a session. Declare it static. */
typedef struct FixedStatement
{
	const char *sql;
	Oid types[MAX_STATEMENT_ARGUMENTS];
	SPIPlanPtr plan;
} FixedStatement;

/* Runs as the caller, between SPI_connect and SPI_finish. A SELECT uses the active snapshot. */
uint64 run_fixed_statement(FixedStatement *statement, Datum *arguments);

/*
 * Lets a volatile function see what its own statement has done so far, as in
 * prewarm(pull_model(...)). End with PopActiveSnapshot().
 */
void push_fresh_snapshot(void);

typedef struct RowList
{
	TupleDesc columns;
	HeapTuple *rows;
	int count;
} RowList;

/* Large values stay in the TOAST table until they are read, so the snapshot must stay too. */
typedef struct ModelRows
{
	const char *name;
	int format_version;
	Bytes config;
	RowList chunks;
	RowList files;
	char digest[DIGEST_CHARACTERS + 1]; /* of all the above but the name, in hex */
} ModelRows;

/* What the active snapshot and the caller's privileges show, in the current memory context. */
ModelRows *find_model_rows(const char *name); /* NULL if there is no such model */
ModelRows *require_model_rows(const char *name);

/* The names of all models, as a list of strings. */
List *model_names(void);

_Noreturn void report_unknown_model(const char *name);

/* Checks that the rows make whole tensors, since they can be edited by hand. */
Source *model_rows_source(const ModelRows *rows, Arena *arena);

extern const char *const dtype_names[];

#endif
