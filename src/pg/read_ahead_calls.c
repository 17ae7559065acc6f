/* Which calls of a query can be made early without changing what the query means. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/read_ahead.h"

PGDLLEXPORT Datum transformer_translate(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_complete(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_forecast_next(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_forecast_medians(PG_FUNCTION_ARGS);

/* The function of no arguments, whose macro was renamed when it gained overloads. */
#if PG_VERSION_NUM >= 170000
#define RANDOM_FUNCTION F_RANDOM_
#else
#define RANDOM_FUNCTION F_RANDOM
#endif

typedef struct CallSearch
{
	const List *ready; /* expressions that the input has computed */
	List *calls;
} CallSearch;

/* Ours all have a support function, so few others are ever looked up. */
static PGFunction
code_of(Oid function)
{
	FmgrInfo info;

	if (function < FirstNormalObjectId || !OidIsValid(get_func_support(function)))
		return NULL;
	fmgr_info(function, &info);
	return info.fn_addr;
}

const TextOperation *
batched_operation(Oid function)
{
	PGFunction code = code_of(function);

	if (code == transformer_translate)
		return &translation;
	return code == transformer_complete ? &completion : NULL;
}

bool
is_forecast(const Node *node)
{
	Oid function = IsA(node, Aggref)	   ? ((const Aggref *) node)->aggfnoid
				   : IsA(node, WindowFunc) ? ((const WindowFunc *) node)->winfnoid
										   : InvalidOid;

	if (function < FirstNormalObjectId)
		return false;

	PGFunction code = code_of(
		GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggfinalfn, ObjectIdGetDatum(function)));

	return code == transformer_forecast_next || code == transformer_forecast_medians;
}

static bool
find_forecast(Node *node, void *ready)
{
	if (!node || list_member(ready, node))
		return false;
	return is_forecast(node) || expression_tree_walker(node, find_forecast, ready);
}

bool
forecasts_in(Node *expression, const List *ready)
{
	return find_forecast(expression, (void *) ready);
}

/* Whether evaluating the node always evaluates all that is directly inside it. */
static bool
evaluates_all(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_List:
		case T_TargetEntry:
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_RelabelType:
		case T_CoerceViaIO:
		case T_CoerceToDomain:
		case T_ArrayExpr:
		case T_RowExpr:
			return true;
		default:
			return false;
	}
}

static bool
find_calls(Node *node, void *argument)
{
	CallSearch *search = argument;

	if (!node || list_member(search->ready, node))
		return false;
	if (IsA(node, CoalesceExpr))
		return find_calls(linitial(((CoalesceExpr *) node)->args), search);
	if (evaluates_all(node))
		expression_tree_walker(node, find_calls, search);
	if (IsA(node, FuncExpr) && batched_operation(((FuncExpr *) node)->funcid) &&
		!contain_volatile_functions(node) && !contain_subplans(node))
		search->calls = list_append_unique(search->calls, node);
	return false;
}

List *
calls_in(List *expressions, const List *ready)
{
	CallSearch search = {ready, NIL};

	find_calls((Node *) expressions, &search);
	return search.calls;
}

List *
calls_in_aggregates(List *expressions, const List *ready)
{
	List *parts =
		pull_var_clause((Node *) expressions, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
												  PVC_INCLUDE_PLACEHOLDERS);
	List *arguments = NIL;
	ListCell *cell;

	foreach(cell, parts)
	{
		const Aggref *aggregate = lfirst(cell);

		if (IsA(aggregate, Aggref) && !aggregate->aggfilter)
			arguments = list_concat(arguments, aggregate->args);
	}
	return calls_in(arguments, ready);
}

/* `in_result` points to whether the call is among the columns of the query that is planned. */
static bool
function_notices_timing(Oid function, void *in_result)
{
	if (function == F_CLOCK_TIMESTAMP || function == F_GEN_RANDOM_UUID)
		return false;

	/* Those columns are still computed in the same order, so the same numbers are drawn. */
	if (*(bool *) in_result && (function == F_NEXTVAL || function == RANDOM_FUNCTION))
		return false;
	return func_volatile(function) == PROVOLATILE_VOLATILE;
}

static bool
notices_timing(Node *node, void *in_result)
{
	if (!node)
		return false;
	if (check_functions_in_node(node, function_notices_timing, in_result))
		return true;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, notices_timing, &(bool){false}, 0);
	return expression_tree_walker(node, notices_timing, in_result);
}

/* A foreign data wrapper may take the row to change to be the last one that it returned. */
static bool
updates_with_foreign_table(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->commandType == CMD_UPDATE ? query->rtable : NIL)
		if (lfirst_node(RangeTblEntry, cell)->relkind == RELKIND_FOREIGN_TABLE)
			return true;
	return false;
}

bool
depends_on_timing(const PlannerInfo *root)
{
	Query rest = *root->parse;
	ListCell *cell;

	foreach(cell, root->glob->subroots)
		if (lfirst(cell) &&
			notices_timing((Node *) lfirst_node(PlannerInfo, cell)->parse, &(bool){false}))
			return true;
	rest.targetList = NIL;
	return notices_timing((Node *) root->parse->targetList, &(bool){true}) ||
		   notices_timing((Node *) &rest, &(bool){false}) ||
		   updates_with_foreign_table(root->parse);
}
