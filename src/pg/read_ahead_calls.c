/* Which calls of a query can be made early without changing what the query means. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/read_ahead.h"

PGDLLEXPORT Datum transformer_translate(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_complete(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_generate(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_forecast_series(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_forecast_next(PG_FUNCTION_ARGS);
PGDLLEXPORT Datum transformer_forecast_medians(PG_FUNCTION_ARGS);

/* The function of no arguments, whose macro was renamed when it gained overloads. */
#if PG_VERSION_NUM >= 170000
#define RANDOM_FUNCTION F_RANDOM_
#else
#define RANDOM_FUNCTION F_RANDOM
#endif

/* Each step tests all the conditions on its way, so the work grows with the square of this. */
#define MOST_CONDITIONS 64

typedef struct CallSearch
{
	const List *ready; /* expressions that the input has computed */
	List *conditions;  /* under which the search's place is reached */
	bool lost;		   /* they cannot be tested early */
	List **steps;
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
	if (code == transformer_generate)
		return &generation;
	return code == transformer_complete ? &completion : NULL;
}

static bool
is_batched(const Node *node)
{
	return IsA(node, FuncExpr) && batched_operation(((const FuncExpr *) node)->funcid);
}

bool
is_forecast_series(const Node *node)
{
	return IsA(node, FuncExpr) &&
		   code_of(((const FuncExpr *) node)->funcid) == transformer_forecast_series;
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
		case T_FieldSelect:
		case T_BooleanTest:
		case T_MinMaxExpr:
		case T_ScalarArrayOpExpr:
			return true;
		default:
			return false;
	}
}

bool
can_run_early(Node *expression)
{
	return !contain_volatile_functions(expression) && !contain_subplans(expression);
}

static bool find_calls(Node *node, void *argument);

/* What is searched from now on is evaluated only if the condition is true. */
static void
require(CallSearch *search, void *condition)
{
	search->lost |= list_length(search->conditions) == MOST_CONDITIONS || !can_run_early(condition);
	if (!search->lost)
		search->conditions = lappend(list_copy(search->conditions), condition);
}

static BooleanTest *
boolean_test(Expr *value, BoolTestType type)
{
	BooleanTest *test = makeNode(BooleanTest);

	*test = (BooleanTest){{T_BooleanTest}, value, type, -1};
	return test;
}

/* Whether the branch's own test passes, which may compare with the CASE's value. */
static Expr *
branch_test(const CaseExpr *choice, const CaseWhen *branch)
{
	if (!choice->arg)
		return branch->expr;

	CaseExpr *test = makeNode(CaseExpr);
	CaseWhen *only = makeNode(CaseWhen);

	only->expr = branch->expr;
	only->result = (Expr *) makeBoolConst(true, false);
	test->casetype = BOOLOID;
	test->arg = choice->arg;
	test->args = list_make1(only);
	test->defresult = (Expr *) makeBoolConst(false, false);
	return &test->xpr;
}

static void
search_branches(const CaseExpr *choice, CallSearch search)
{
	ListCell *cell;

	find_calls((Node *) choice->arg, &search);
	foreach(cell, choice->args)
	{
		const CaseWhen *branch = lfirst(cell);
		Expr *test = branch_test(choice, branch);
		CallSearch taken = search;

		find_calls((Node *) branch->expr, &search);
		require(&taken, test);
		find_calls((Node *) branch->result, &taken);
		require(&search, boolean_test(test, IS_NOT_TRUE));
	}
	find_calls((Node *) choice->defresult, &search);
}

/* Whether COALESCE, AND or OR goes on to the next argument after this one. */
static void *
goes_on(const Node *node, Expr *argument)
{
	if (IsA(node, BoolExpr))
		return boolean_test(argument, is_andclause(node) ? IS_NOT_FALSE : IS_NOT_TRUE);

	NullTest *test = makeNode(NullTest);

	*test = (NullTest){{T_NullTest}, argument, IS_NULL, false, -1};
	return test;
}

static void
search_in_turn(const Node *node, const List *arguments, CallSearch search)
{
	ListCell *cell;

	foreach(cell, arguments)
	{
		find_calls(lfirst(cell), &search);
		require(&search, goes_on(node, lfirst(cell)));
	}
}

static bool
find_calls(Node *node, void *argument)
{
	CallSearch *search = argument;

	check_stack_depth();
	if (!node || search->lost || list_member(search->ready, node))
		return false;
	if (IsA(node, CaseExpr))
		search_branches((CaseExpr *) node, *search);
	else if (IsA(node, CoalesceExpr))
		search_in_turn(node, ((CoalesceExpr *) node)->args, *search);
	else if (IsA(node, BoolExpr))
		search_in_turn(node, ((BoolExpr *) node)->args, *search);
	else if (IsA(node, SubscriptingRef))
		find_calls((Node *) ((SubscriptingRef *) node)->refexpr, search);
	else if (evaluates_all(node))
		expression_tree_walker(node, find_calls, search);
	if (is_batched(node) && can_run_early(node))
		*search->steps = list_append_unique(
			*search->steps, list_make3(node, search->conditions, ((FuncExpr *) node)->args));
	return false;
}

/* Every query comes here, and most have no call. */
static bool
find_any_call(Node *node, void *unused)
{
	return node && (is_batched(node) || expression_tree_walker(node, find_any_call, unused));
}

List *
calls_in(List *conditions, List *columns, const List *ready)
{
	List *steps = NIL;
	CallSearch search = {.ready = ready, .steps = &steps};
	ListCell *cell;

	if (!find_any_call((Node *) conditions, NULL) && !find_any_call((Node *) columns, NULL))
		return NIL;
	foreach(cell, conditions)
	{
		find_calls(lfirst(cell), &search);
		require(&search, lfirst(cell));
	}
	find_calls((Node *) columns, &search);
	return steps;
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
changes_with_foreign_table(const Query *query)
{
	ListCell *cell;

	if (query->commandType == CMD_SELECT || query->commandType == CMD_INSERT)
		return false;
	foreach(cell, query->rtable)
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
		   changes_with_foreign_table(root->parse);
}
