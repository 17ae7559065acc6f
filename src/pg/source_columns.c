#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "pg/numbers.h"
#include "pg/source_columns.h"
#include "pg/times.h"

#define MAX_CALENDAR_TIMES (1 << 22)

typedef struct Role
{
	const char *argument;
	const char *adjective; /* "its ... columns" */
	const char *types;
	bool (*fits)(Oid type);
} Role;

typedef struct Choice
{
	const SourceQuery *source;
	Bitmapset *taken;
} Choice;

static bool
is_date_type(Oid type)
{
	TimeKind kind;

	return time_kind_of(type, &kind) && kind != TIME_INTEGER;
}

static bool
is_time_type(Oid type)
{
	TimeKind kind;

	return time_kind_of(type, &kind);
}

static bool
is_any_type(Oid type)
{
	return true;
}

#define TIME_TYPES "date, timestamp, timestamptz or an integer"

static const Role date_role = {"time_col", "date and time ", TIME_TYPES, is_date_type};
static const Role time_role = {"time_col", "date, time and integer ", TIME_TYPES, is_time_type};
static const Role value_role = {"value_col", "numeric ", "a number", is_number_type};
static const Role other_role = {NULL, "", NULL, is_any_type};

static char *
column_name(const SourceQuery *source, int column)
{
	return NameStr(TupleDescAttr(source->columns, column)->attname);
}

static Oid
column_type(const SourceQuery *source, int column)
{
	return getBaseType(TupleDescAttr(source->columns, column)->atttypid);
}

static List *
candidates_for(const Choice *choice, const Role *role)
{
	List *columns = NIL;

	for (int i = 0; i < choice->source->columns->natts; i++)
		if (!bms_is_member(i, choice->taken) && role->fits(column_type(choice->source, i)))
			columns = lappend_int(columns, i);
	return columns;
}

static int
hint_candidates(const Choice *choice, const Role *role)
{
	List *columns = candidates_for(choice, role);
	int count = list_length(columns);
	StringInfoData names;

	if (count == 0)
		return role->types
				   ? errhint("%s must be %s. A query can cast it.", role->argument, role->types)
				   : 0;
	initStringInfo(&names);
	for (int i = 0; i < count; i++)
		appendStringInfo(&names, "%s%s",
						 i == 0			  ? ""
						 : i == count - 1 ? " and "
										  : ", ",
						 column_name(choice->source, list_nth_int(columns, i)));
	return errhint("Its %s%s %s.", role->adjective, count > 1 ? "columns are" : "column is",
				   names.data);
}

/* Returns -1 if there is none. */
static int
match_column(const SourceQuery *source, const char *name,
			 int (*compare)(const char *, const char *))
{
	int found = -1;

	for (int i = 0; i < source->columns->natts; i++)
		if (compare(column_name(source, i), name) == 0)
		{
			if (found >= 0)
				ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("column \"%s\" is ambiguous in %s", name, source->label));
			found = i;
		}
	return found;
}

/* A name may be given as it stands, quoted as in SQL, or in another case. */
static int
named_column(Choice *choice, const char *name, const Role *role)
{
	const SourceQuery *source = choice->source;
	int column = match_column(source, name, strcmp);
	List *parts;

	if (column < 0 && SplitIdentifierString(pstrdup(name), '.', &parts) && list_length(parts) == 1)
		column = match_column(source, linitial(parts), strcmp);
	if (column < 0)
		column = match_column(source, name, pg_strcasecmp);
	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" does not exist in %s", name, source->label),
				hint_candidates(choice, role));
	if (!role->fits(column_type(source, column)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" is of type %s, but %s must be %s", name,
					   format_type_be(column_type(source, column)), role->argument, role->types),
				hint_candidates(choice, role));
	if (bms_is_member(column, choice->taken))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" is named twice", name));
	choice->taken = bms_add_member(choice->taken, column);
	return column;
}

static List *
named_columns(Choice *choice, List *names)
{
	List *columns = NIL;
	ListCell *name;

	foreach(name, names)
		columns = lappend_int(columns, named_column(choice, lfirst(name), &other_role));
	return columns;
}

static int
inferred_column(Choice *choice, const Role *role)
{
	List *columns = candidates_for(choice, role);

	if (list_length(columns) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot infer %s: %s has %s", role->argument, choice->source->label,
					   columns ? "several columns that fit" : "no column that fits"),
				hint_candidates(choice, role));
	choice->taken = bms_add_member(choice->taken, linitial_int(columns));
	return linitial_int(columns);
}

static void
select_covariates(SourceColumns *chosen, const SourceQuery *source, List *past, List *known,
				  bool bucketed, StringInfo select)
{
	List *columns = list_concat_copy(past, known);

	chosen->covariate_count = list_length(columns);
	chosen->covariates = palloc(chosen->covariate_count * sizeof(CovariateColumn));
	chosen->covariate_types = palloc(chosen->covariate_count * sizeof(Oid));
	for (int i = 0; i < chosen->covariate_count; i++)
	{
		int column = list_nth_int(columns, i);
		Oid type = column_type(source, column);
		bool as_text = !is_number_type(type) && type != BOOLOID;

		/* A bucket has the share of its booleans that are true, which is a quantity. */
		bool categorical = as_text || (type == BOOLOID && !bucketed);

		chosen->covariates[i] =
			(CovariateColumn){column_name(source, column), i >= list_length(past), categorical};
		chosen->covariate_types[i] = as_text ? TEXTOID : type;
		appendStringInfo(select, ", c%d%s", column, as_text ? "::pg_catalog.text" : "");
	}
}

static void
select_ids(SourceColumns *chosen, const SourceQuery *source, List *columns, StringInfo select)
{
	chosen->ids = CreateTemplateTupleDesc(list_length(columns));
	for (int i = 0; i < list_length(columns); i++)
	{
		int column = list_nth_int(columns, i);
		Oid type = TupleDescAttr(source->columns, column)->atttypid;
		bool sortable = OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr);

		if (sortable)
			TupleDescCopyEntry(chosen->ids, i + 1, source->columns, column + 1);
		else
			TupleDescInitEntry(chosen->ids, i + 1, column_name(source, column), TEXTOID, -1, 0);
		appendStringInfo(select, ", c%d%s", column, sortable ? "" : "::pg_catalog.text");
	}
}

SourceColumns
choose_columns(const SourceQuery *source, const ForecastOptions *options)
{
	Choice choice = {source, NULL};
	int time = options->time_col ? named_column(&choice, options->time_col, &time_role) : -1;
	int value = options->value_col ? named_column(&choice, options->value_col, &value_role) : -1;
	List *ids = named_columns(&choice, options->id_cols);
	List *past = named_columns(&choice, options->past_cols);
	List *known = named_columns(&choice, options->known_cols);

	if (time < 0)
		time =
			inferred_column(&choice, candidates_for(&choice, &date_role) ? &date_role : &time_role);
	if (value < 0)
		value = inferred_column(&choice, &value_role);

	SourceColumns chosen = {
		.time_name = column_name(source, time),
		.time_type = column_type(source, time),
		.value_name = column_name(source, value),
		.value_type = column_type(source, value),
		.time_position = time,
	};
	StringInfoData select;

	initStringInfo(&select);
	appendStringInfo(&select, "c%d, c%d", time, value);
	select_covariates(&chosen, source, past, known, options->rules.timing.agg != AGG_NONE, &select);
	select_ids(&chosen, source, ids, &select);
	chosen.select = select.data;
	return chosen;
}

typedef struct CalendarScan
{
	const Timing *timing;
	Oid type;
	int64 *times;
	int count;
	int capacity;
} CalendarScan;

static void
take_calendar_row(const Datum *values, const bool *nulls, void *state)
{
	CalendarScan *scan = state;

	if (nulls[0])
		return;

	int64 time = convert_time(scan->timing, values[0], scan->type, "the calendar");

	if (time <= -TIME_LIMIT || time >= TIME_LIMIT)
		return;
	if (scan->count == MAX_CALENDAR_TIMES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the calendar has more than %d rows", MAX_CALENDAR_TIMES));
	if (scan->count == scan->capacity)
		scan->times = repalloc(scan->times, (scan->capacity *= 2) * sizeof(int64));
	scan->times[scan->count++] = time;
}

static int
compare_times(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

/* Times that are all midnights stand for their days, and a series of dates needs no more. */
static bool
lists_days(const CalendarScan *scan)
{
	if (scan->timing->kind == TIME_INTEGER)
		return false;
	if (scan->timing->kind == TIME_DATE || scan->type == DATEOID)
		return true;
	for (int i = 0; i < scan->count; i++)
		if (time_as_wall(scan->timing, scan->times[i]) % ONE_DAY != 0)
			return false;
	return true;
}

Calendar *
read_calendar(const char *text, const Timing *timing)
{
	SourceQuery source = describe_source(text, "calendar");

	/* Any other column might mark days as closed, which would be missed. */
	if (source.columns->natts != 1 || !is_time_type(column_type(&source, 0)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("calendar must have exactly one column, of open days or times"),
				errhint("Use a query, such as SELECT day FROM days WHERE is_open."));

	CalendarScan scan = {timing, column_type(&source, 0), palloc(sizeof(int64)), 0, 1};
	Calendar *calendar = palloc(sizeof(Calendar));

	scan_source(&source, "c0", NULL, NULL, take_calendar_row, &scan);
	if (scan.count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the calendar is empty"));
	calendar->whole_days = lists_days(&scan);
	for (int i = 0; i < scan.count && calendar->whole_days; i++)
		scan.times[i] = floor_div(time_as_wall(timing, scan.times[i]), ONE_DAY) * ONE_DAY;
	qsort(scan.times, scan.count, sizeof(int64), compare_times);
	calendar->times = scan.times;
	calendar->count = (int) qunique(scan.times, scan.count, sizeof(int64), compare_times);
	return calendar;
}
