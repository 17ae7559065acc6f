/* Divides the work of one path between a bare copy of it and a read-ahead scan on top. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "pg/forecast.h"
#include "pg/read_ahead.h"

typedef struct PartSearch
{
	const List *ready;
	PathTarget *parts;
} PartSearch;

/* Only the plan has its conditions in the order of testing, of which the scan takes the end. */
static List *
take_conditions(Plan *input, const List *movable)
{
	List *taken = NIL;

	/* A condition without columns has a node of its own. */
	if (IsA(input, Result) && input->lefttree)
		input = input->lefttree;
	while (input->qual && list_member(movable, llast(input->qual)))
	{
		taken = lcons(llast(input->qual), taken);
		input->qual = list_delete_last(list_copy(input->qual));
	}
	return taken;
}

/* The planner later turns whatever matches one of the columns into a reference to it. */
static CustomScan *
scan_plan(const CustomPath *path, List *targets, Plan *input, List *own_columns)
{
	CustomScan *scan = makeNode(CustomScan);
	List *columns = list_concat_unique(get_tlist_exprs(input->targetlist, true), own_columns);
	ListCell *cell;

	foreach(cell, columns)
		scan->custom_scan_tlist =
			lappend(scan->custom_scan_tlist,
					makeTargetEntry(copyObjectImpl(lfirst(cell)),
									(AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	scan->scan.plan.targetlist = targets;
	scan->scan.plan.lefttree = input;
	scan->custom_private = linitial(path->custom_private);
	scan->methods = &read_ahead_methods;
	return scan;
}

static Plan *
plan_calls(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *targets, List *clauses,
		   List *inputs)
{
	Plan *input = linitial(inputs);
	List *conditions = take_conditions(input, lsecond(path->custom_private));
	List *steps = calls_in(conditions, path->path.pathtarget->exprs,
						   get_tlist_exprs(input->targetlist, true));
	List *calls = NIL;
	ListCell *cell;

	foreach(cell, steps)
		calls = lappend(calls, list_nth(lfirst(cell), STEP_CALL));

	CustomScan *scan = scan_plan(path, targets, input, calls);

	scan->scan.plan.qual = conditions;
	scan->custom_exprs = steps;
	return &scan->scan.plan;
}

static Plan *
plan_series(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *targets, List *clauses,
			List *inputs)
{
	CustomScan *scan = scan_plan(path, targets, linitial(inputs), lthird(path->custom_private));

	scan->scan.plan.qual = lsecond(path->custom_private);
	scan->custom_exprs = list_make1(lfourth(path->custom_private));
	return &scan->scan.plan;
}

bool
can_read_ahead(const Path *input, Demand demand)
{
	ListCell *cell;

	/* An UPDATE's stand-in for the ctid of any child table has no meaning in a scan. */
	foreach(cell, input->pathtarget->exprs)
		if (IsA(lfirst(cell), Var) && lfirst_node(Var, cell)->varno == ROWID_VAR)
			return false;
	return demand.kind != DEMAND_UNKNOWN && !IsA(input, GroupResultPath) && !IS_DUMMY_APPEND(input);
}

static Path *
scan_path(const Path *model, Path *input, Demand demand, const CustomPathMethods *methods,
		  List *details)
{
	CustomPath *path = makeNode(CustomPath);

	path->path = *model;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_aware = false;
	path->custom_paths = list_make1(input);
	path->custom_private =
		lcons(list_make3_int(demand.kind, demand.most_rows, demand.may_stop_at_first), details);
	path->methods = methods;
	return &path->path;
}

Path *
read_ahead_path(const Path *model, Path *input, List *movable, Demand demand)
{
	static const CustomPathMethods methods = {"ReadAhead", .PlanCustomPath = plan_calls};

	return scan_path(model, input, demand, &methods, list_make1(movable));
}

/* NULL unless the inner side is forecast_series alone, with the same options for every row. */
static FuncExpr *
joined_series_call(PlannerInfo *root, const JoinPath *join)
{
	const Path *inner = join->innerjoinpath;

	if (join->jointype != JOIN_INNER || inner->pathtype != T_FunctionScan || !inner->param_info)
		return NULL;

	const RangeTblEntry *entry = root->simple_rte_array[inner->parent->relid];
	Node *call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;

	if (list_length(entry->functions) > 1 || entry->funcordinality || !is_forecast_series(call) ||
		!can_run_early(call) ||
		contain_var_clause((Node *) list_copy_tail(((FuncExpr *) call)->args, SERIES_ARRAYS)) ||
		list_difference(pull_var_clause(call, PVC_INCLUDE_PLACEHOLDERS),
						join->outerjoinpath->pathtarget->exprs))
		return NULL;
	return (FuncExpr *) call;
}

Path *
series_join_path(PlannerInfo *root, NestPath *nest, Demand demand)
{
	static const CustomPathMethods methods = {"ReadAhead", .PlanCustomPath = plan_series};
	JoinPath *join = &nest->jpath;
	const Path *inner = join->innerjoinpath;
	FuncExpr *call = joined_series_call(root, join);

	if (!call || !can_read_ahead(join->outerjoinpath, demand))
		return &join->path;

	List *tests = list_concat(
		list_concat_copy(inner->parent->baserestrictinfo, inner->param_info->ppi_clauses),
		join->joinrestrictinfo);
	List *conditions = extract_actual_clauses(tests, false);
	List *used = pull_var_clause((Node *) list_make2(join->path.pathtarget->exprs, conditions),
								 PVC_RECURSE_PLACEHOLDERS);
	List *columns = NIL;
	ListCell *cell;

	/* A condition without columns could spare all the calls. */
	if (extract_actual_clauses(tests, true))
		return &join->path;
	foreach(cell, used)
	{
		Var *column = lfirst(cell);

		if ((Index) column->varno != inner->parent->relid)
			continue;
		if (column->varattno <= 0)
			return &join->path;
		columns = lappend(columns, column);
	}
	return scan_path(&join->path, join->outerjoinpath, demand, &methods,
					 list_make3(conditions, columns, call));
}

static bool
find_parts(Node *node, void *argument)
{
	PartSearch *search = argument;

	if (!node)
		return false;
	if (!IsA(node, Var) && !IsA(node, PlaceHolderVar) && !IsA(node, Aggref) &&
		!IsA(node, GroupingFunc) && !IsA(node, WindowFunc) && !list_member(search->ready, node))
		return expression_tree_walker(node, find_parts, search);
	add_new_column_to_pathtarget(search->parts, (Expr *) node);
	return false;
}

/* Any calls for each row come last among a scan's conditions, because they cost most. */
static List *
conditions_with_calls(const Path *scan)
{
	const IndexPath *index = IsA(scan, IndexPath) ? (const IndexPath *) scan : NULL;
	List *found = NIL;
	ListCell *cell;

	foreach(cell, index ? index->indexinfo->indrestrictinfo : scan->parent->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst(cell);

		if (!condition->pseudoconstant && calls_in(list_make1(condition->clause), NIL, NIL) &&
			!(index && is_redundant_with_indexclauses(condition, index->indexclauses)))
			found = lappend(found, condition->clause);
	}
	return found;
}

static bool
has_many_rows(const Path *path)
{
	return !IsA(path, AggPath) || ((const AggPath *) path)->aggstrategy != AGG_PLAIN;
}

Takeover
take_over(const Path *path, const Path *grouped)
{
	const List *ready = grouped ? grouped->pathtarget->exprs : NIL;
	List *movable = IsA(path, AggPath)	   ? ((const AggPath *) path)->qual
					: IsA(path, GroupPath) ? ((const GroupPath *) path)->qual
					: grouped			   ? NIL
										   : conditions_with_calls(path);
	Node *work = (Node *) list_concat_copy(movable, path->pathtarget->exprs);

	if (!calls_in(movable, path->pathtarget->exprs, ready) &&
		!(grouped && forecasts_in(work, ready)))
		return (Takeover){0};
	if (grouped && (!has_many_rows(path) || contain_volatile_functions(work)))
		return (Takeover){0};

	PartSearch search = {ready, create_empty_pathtarget()};

	find_parts(work, &search);
	search.parts->width = path->pathtarget->width;
	return (Takeover){search.parts, movable};
}

static List *
aggregated_inputs(const AggPath *aggregation)
{
	List *parts = pull_var_clause(
		(Node *) list_make2(aggregation->path.pathtarget->exprs, aggregation->qual),
		PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS | PVC_INCLUDE_PLACEHOLDERS);
	List *inputs = NIL;
	ListCell *cell;

	foreach(cell, DO_AGGSPLIT_COMBINE(aggregation->aggsplit) ? NIL : parts)
	{
		const Aggref *aggregate = lfirst(cell);

		if (IsA(aggregate, Aggref))
			inputs =
				list_concat(inputs, aggregate->aggfilter ? list_make1(aggregate->aggfilter)
														 : get_tlist_exprs(aggregate->args, true));
	}
	return inputs;
}

List *
arguments_with_calls(const Path *path, const Path *input)
{
	List *arguments = IsA(path, AggPath) ? aggregated_inputs((const AggPath *) path) : NIL;
	List *found = NIL;
	ListCell *cell;

	foreach(cell, IsA(path, ProjectSetPath) ? path->pathtarget->exprs : NIL)
		if (IsA(lfirst(cell), FuncExpr) && lfirst_node(FuncExpr, cell)->funcretset &&
			!list_member(input->pathtarget->exprs, lfirst(cell)))
			arguments = list_concat(arguments, lfirst_node(FuncExpr, cell)->args);
	foreach(cell, arguments)
		if (calls_in(NIL, list_make1(lfirst(cell)), input->pathtarget->exprs) &&
			can_run_early(lfirst(cell)))
			found = lappend(found, lfirst(cell));
	return found;
}
