#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/categories.h"
#include "pg/numbers.h"
#include "pg/series_groups.h"
#include "pg/series_reader.h"
#include "pg/times.h"

/* As in SourceColumns.select. */
enum
{
	TIME_COLUMN,
	VALUE_COLUMN,
	FIRST_COVARIATE,
};

struct SeriesReader
{
	MemoryContext memory;
	MemoryContext series_memory;
	SourceQuery source;
	SourceColumns columns;
	RowFormat format;
	Categories *categories;
	double *values; /* of the row being read */

	/* Without id columns there is one series, even if there are no rows. */
	SeriesGroups *groups;
	RowSet *only;

	FmgrInfo namer; /* gives the ids' text */
	bool namer_gives_text;
	KeyedSeries current;
};

/* One id reads as its cast to text does, and several as json_build_array shows them. */
static void
choose_namer(SeriesReader *reader)
{
	TupleDesc ids = reader->columns.ids;
	Oid type = TupleDescAttr(ids, 0)->atttypid;
	Oid function = F_JSON_BUILD_ARRAY_ANY;
	List *arguments = NIL;
	bool varlena;

	reader->namer_gives_text =
		ids->natts > 1 ||
		find_coercion_pathway(TEXTOID, type, COERCION_EXPLICIT, &function) == COERCION_PATH_FUNC;
	if (!reader->namer_gives_text)
		getTypeOutputInfo(type, &function, &varlena);
	for (int i = 0; i < ids->natts; i++)
		arguments =
			lappend(arguments, makeNullConst(TupleDescAttr(ids, i)->atttypid, -1, InvalidOid));
	fmgr_info(function, &reader->namer);
	fmgr_info_set_expr((Node *) makeFuncExpr(function, get_func_rettype(function), arguments,
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &reader->namer);
}

static char *
name_series(SeriesReader *reader, const SeriesKey *key)
{
	LOCAL_FCINFO(call, INDEX_MAX_KEYS);
	int count = reader->columns.ids->natts;

	if (count == 0 || (count == 1 && key->nulls[0]))
		return NULL;
	InitFunctionCallInfoData(*call, &reader->namer, count, InvalidOid, NULL, NULL);
	for (int i = 0; i < count; i++)
		call->args[i] = (NullableDatum){key->values[i], key->nulls[i]};

	Datum name = FunctionCallInvoke(call);

	if (call->isnull)
		return NULL;
	return reader->namer_gives_text ? TextDatumGetCString(name) : DatumGetCString(name);
}

SeriesReader *
open_series(ForecastOptions *options, int64 extra_rows)
{
	SeriesReader *reader = palloc0(sizeof(SeriesReader));
	TimeKind kind;

	reader->source = describe_source(options->source, "source");
	reader->columns = choose_columns(&reader->source, options);
	time_kind_of(reader->columns.time_type, &kind);
	bind_time_kind(options, kind);
	options->rules.covariates = reader->columns.covariates;
	options->rules.covariate_count = reader->columns.covariate_count;

	/* The caller may go on to change its rules. */
	Rules *rules = palloc(sizeof(Rules));

	*rules = options->rules;
	reader->format = row_format(options, extra_rows);
	reader->format.rules = rules;
	reader->values = palloc(reader->format.columns * sizeof(double));
	reader->current.key = (SeriesKey){.number = -1, .columns = reader->columns.ids};
	reader->memory =
		AllocSetContextCreate(CurrentMemoryContext, "series reader", ALLOCSET_DEFAULT_SIZES);
	return reader;
}

const SourceColumns *
series_columns(const SeriesReader *reader)
{
	return &reader->columns;
}

static void
read_covariates(SeriesReader *reader, const Datum *values, const bool *nulls)
{
	const SourceColumns *columns = &reader->columns;

	for (int i = 0; i < columns->covariate_count; i++)
		if (nulls[i])
			reader->values[1 + i] = NAN;
		else if (columns->covariate_types[i] == TEXTOID)
			reader->values[1 + i] = category_code(reader->categories, DatumGetTextPP(values[i]),
												  columns->covariates[i].name);
		else
			reader->values[1 + i] = number_from_datum(values[i], columns->covariate_types[i]);
}

static void
take_row(const Datum *values, const bool *nulls, void *state)
{
	SeriesReader *reader = state;
	const SourceColumns *columns = &reader->columns;
	int first_id = FIRST_COVARIATE + columns->covariate_count;
	RowSet **set = reader->groups ? find_group(reader->groups, values + first_id, nulls + first_id)
								  : &reader->only;

	if (nulls[TIME_COLUMN])
	{
		/* No time is at or before as_of. */
		if (reader->format.as_of == END_OF_TIME)
			add_timeless_row(*set);
		return;
	}
	reader->values[0] =
		nulls[VALUE_COLUMN] ? NAN : number_from_datum(values[VALUE_COLUMN], columns->value_type);
	read_covariates(reader, values + FIRST_COVARIATE, nulls + FIRST_COVARIATE);
	if (add_row(set, &reader->format, time_from_datum(values[TIME_COLUMN], columns->time_type),
				reader->values) &&
		reader->groups)
		limit_group_memory(reader->groups);
}

/* as_of goes into the query where it can, for indexes, partitions and foreign servers to use. */
static void
scan_rows(SeriesReader *reader)
{
	static const Oid as_of_types[] = {[TIME_INTEGER] = INT8OID,
									  [TIME_DATE] = TIMESTAMPOID,
									  [TIME_WALL] = TIMESTAMPOID,
									  [TIME_INSTANT] = TIMESTAMPTZOID};
	const RowFormat *format = &reader->format;
	ParamListInfo parameters = NULL;
	char *where = NULL;

	if (format->as_of != END_OF_TIME && !format->keeps_future)
	{
		parameters = makeParamList(1);
		parameters->params[0] =
			(ParamExternData){Int64GetDatum(format->as_of), false, PARAM_FLAG_CONST,
							  as_of_types[format->rules->timing.kind]};
		where = psprintf("c%d OPERATOR(pg_catalog.<=) $1", reader->columns.time_position);
	}
	scan_source(&reader->source, reader->columns.select, where, parameters, take_row, reader);
}

static void
read_source(SeriesReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->memory);
	TupleDesc ids = reader->columns.ids;

	reader->series_memory =
		AllocSetContextCreate(reader->memory, "series", 1 << 16, 1 << 16, ALLOCSET_DEFAULT_MAXSIZE);
	reader->current.key.values = palloc(ids->natts * sizeof(Datum));
	reader->current.key.nulls = palloc(ids->natts * sizeof(bool));
	if (reader->columns.covariate_count)
		reader->categories = new_categories();
	if (ids->natts)
	{
		reader->groups = begin_groups(ids, &reader->format);
		choose_namer(reader);
	}
	else
		reader->only = new_row_set(&reader->format);
	scan_rows(reader);
	MemoryContextSwitchTo(caller);
}

static void
rank_categories(SeriesReader *reader, Series *rows)
{
	int count = reader->columns.covariate_count;
	double *covariates = unconstify(double *, rows->covariates);

	for (int column = 0; column < count; column++)
		if (reader->columns.covariate_types[column] == TEXTOID)
			for (size_t i = column; i < (size_t) rows->count * count; i += count)
				if (!isnan(covariates[i]))
					covariates[i] = category_rank(reader->categories, covariates[i]);
}

static bool
load_next_series(SeriesReader *reader)
{
	KeyedSeries *series = &reader->current;
	RowSet *set = reader->only;

	reader->only = NULL;
	do
	{
		MemoryContextReset(reader->series_memory);
		if (reader->groups)
			set = next_group(reader->groups, series->key.values, series->key.nulls);
		if (!set)
			return false;
		series->rows = row_set_series(set, &reader->format);

		/* A series that begins after as_of does not exist yet. */
	} while (reader->groups && series->rows.rows_read == 0);
	rank_categories(reader, &series->rows);
	series->key.text = name_series(reader, &series->key);
	series->key.number++;
	return true;
}

const KeyedSeries *
next_series(SeriesReader *reader)
{
	if (!reader->series_memory)
		read_source(reader);

	MemoryContext caller = MemoryContextSwitchTo(reader->series_memory);
	bool found = load_next_series(reader);

	MemoryContextSwitchTo(caller);
	return found ? &reader->current : NULL;
}

void
close_series(SeriesReader *reader)
{
	if (reader->groups)
		end_groups(reader->groups);
	MemoryContextDelete(reader->memory);
}
