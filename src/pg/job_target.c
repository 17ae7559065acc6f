/* SQL about one series of a job's target, for any number and type of id columns. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/typcache.h"

#include "pg/job_target.h"

static const char *
id_name(const Target *target, int index)
{
	return quote_identifier(NameStr(TupleDescAttr(target->columns->ids, index)->attname));
}

/* By the type's own equality, whatever the search path. */
static void
append_match(StringInfo sql, const Target *target, int index, const char *left, const char *right,
			 bool nulls_match)
{
	Oid type = TupleDescAttr(target->columns->ids, index)->atttypid;

	appendStringInfoString(sql, " AND (");
	generate_operator_clause(sql, left, type, lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
							 right, type);
	if (nulls_match)
		appendStringInfo(sql, " OR (%s IS NULL AND %s IS NULL)", left, right);
	appendStringInfoChar(sql, ')');
}

Target
describe_target(FunctionCallInfo fcinfo, const SourceColumns *columns)
{
	Target target = {.columns = columns, .id_names = "", .id_parameters = ""};
	StringInfo is_series = makeStringInfo();
	Datum table;

	if (!named_argument(fcinfo, "target", &table) || !get_rel_name(DatumGetObjectId(table)))
		fail(FAULT_ARGUMENT, "target must be a table");
	target.name =
		quote_qualified_identifier(get_namespace_name(get_rel_namespace(DatumGetObjectId(table))),
								   get_rel_name(DatumGetObjectId(table)));

	appendStringInfoString(is_series, "true");
	for (int i = 0; i < columns->ids->natts; i++)
	{
		char *parameter = psprintf("$%d", OWN_PARAMETERS + 1 + i);

		target.id_names = psprintf("%s%s, ", target.id_names, id_name(&target, i));
		target.id_parameters = psprintf("%s%s, ", target.id_parameters, parameter);
		append_match(is_series, &target, i, id_name(&target, i), parameter, true);
	}
	target.is_series = is_series->data;
	return target;
}

char *
same_series(const Target *target, const char *left, const char *right, bool nulls_match)
{
	StringInfo sql = makeStringInfo();

	appendStringInfoString(sql, "true");
	for (int i = 0; i < target->columns->ids->natts; i++)
		append_match(sql, target, i, psprintf("%s.%s", left, id_name(target, i)),
					 psprintf("%s.%s", right, id_name(target, i)), nulls_match);
	return sql->data;
}

SPIPlanPtr
prepare_for_series(const Target *target, const char *sql, const Oid *types, int count,
				   int cursor_options)
{
	MemoryContext caller = CurrentMemoryContext;
	TupleDesc ids = target->columns->ids;
	Oid *all = palloc(sizeof(Oid) * (OWN_PARAMETERS + ids->natts));

	for (int i = 0; i < OWN_PARAMETERS; i++)
		all[i] = i < count ? types[i] : BOOLOID;
	for (int i = 0; i < ids->natts; i++)
		all[OWN_PARAMETERS + i] = TupleDescAttr(ids, i)->atttypid;

	SPIPlanPtr plan = SPI_prepare_cursor(sql, OWN_PARAMETERS + ids->natts, all, cursor_options);

	MemoryContextSwitchTo(caller);
	return plan;
}

ParamListInfo
series_parameters(SPIPlanPtr plan, const SeriesKey *key, const Datum *values, int count)
{
	ParamListInfo list = makeParamList(SPI_getargcount(plan));

	for (int i = 0; i < list->numParams; i++)
	{
		bool is_id = i >= OWN_PARAMETERS;
		bool is_null = is_id ? key->nulls[i - OWN_PARAMETERS] : i >= count;

		list->params[i] = (ParamExternData){
			.isnull = is_null, .pflags = PARAM_FLAG_CONST, .ptype = SPI_getargtypeid(plan, i)};
		if (!is_null)
			list->params[i].value = is_id ? key->values[i - OWN_PARAMETERS] : values[i];
	}
	return list;
}
