/*
 * Puts the scan that read_ahead.h describes into the planner's finished paths. The walk goes down
 * from the top and keeps track of whether all of a path's rows are sure to be read.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"
#include "utils/guc.h"

#include "pg/read_ahead.h"

typedef struct Demand
{
	enum
	{
		DEMAND_UNKNOWN, /* reading may stop at any row */
		DEMAND_CLIENT,	/* at least as many rows as the executor's caller asks for */
		DEMAND_ALL,
	} kind;
	int most_rows; /* under a LIMIT; otherwise 0 */
} Demand;

/* A kind of path with one input, of which it reads at least a row for each that it returns. */
typedef struct Passing
{
	NodeTag type;
	size_t size;
	size_t input;
} Passing;

#define PASSING(type)                                                                              \
	{                                                                                              \
		T_##type, sizeof(type), offsetof(type, subpath)                                            \
	}

static const Passing passings[] = {
	PASSING(ProjectionPath),   PASSING(SortPath),		 PASSING(AggPath),
	PASSING(LimitPath),		   PASSING(GatherPath),		 PASSING(GatherMergePath),
	PASSING(SubqueryScanPath), PASSING(ModifyTablePath), PASSING(UpperUniquePath),
	PASSING(WindowAggPath),
};

/* For the query during whose planning this library was loaded. */
#define OPTIONS_UNKNOWN (-1)

static bool enabled;
static int planner_options = OPTIONS_UNKNOWN;
static planner_hook_type next_planner;
static create_upper_paths_hook_type next_upper_paths_hook;

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *targets, List *clauses,
		  List *inputs)
{
	CustomScan *scan = makeNode(CustomScan);
	Plan *input = linitial(inputs);
	List *calls = linitial(path->custom_private);
	List *columns = list_concat(get_tlist_exprs(input->targetlist, true), calls);
	ListCell *cell;

	/* The planner later turns what matches one of these columns into a reference to it. */
	foreach(cell, columns)
		scan->custom_scan_tlist =
			lappend(scan->custom_scan_tlist,
					makeTargetEntry(copyObjectImpl(lfirst(cell)),
									(AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	foreach(cell, calls)
		scan->custom_exprs = lappend(scan->custom_exprs, lfirst_node(FuncExpr, cell)->args);
	scan->scan.plan.targetlist = targets;
	scan->scan.plan.lefttree = input;
	scan->custom_private = lsecond(path->custom_private);
	scan->methods = &read_ahead_methods;
	return &scan->scan.plan;
}

/* An UPDATE's stand-in for the ctid of any child table has no meaning in a scan. */
static bool
can_buffer(List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
		if (IsA(lfirst(cell), Var) && lfirst_node(Var, cell)->varno == ROWID_VAR)
			return false;
	return true;
}

/* A path like `model`, and with its costs, that makes the calls for the rows of `input`. */
static Path *
read_ahead_path(const Path *model, Path *input, List *calls, Demand demand)
{
	static const CustomPathMethods methods = {.CustomName = "ReadAhead",
											  .PlanCustomPath = make_plan};

	if (demand.kind == DEMAND_UNKNOWN || !can_buffer(input->pathtarget->exprs) ||
		IsA(input, GroupResultPath) || IS_DUMMY_APPEND(input))
		return NULL;

	CustomPath *path = makeNode(CustomPath);

	path->path = *model;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_aware = false;
	path->custom_paths = list_make1(input);
	path->custom_private =
		list_make2(calls, list_make2_int(demand.kind == DEMAND_CLIENT, demand.most_rows));
	path->methods = &methods;
	return &path->path;
}

/* The sum of two constants, or 0 if it is not known or too large to matter. */
static int
rows_under_limit(const LimitPath *limit)
{
	const Node *parts[] = {limit->limitCount, limit->limitOffset};
	int64 total = 0;

	for (int i = 0; i < COUNT_OF(parts) && parts[i]; i++)
	{
		const Const *constant = (const Const *) parts[i];

		if (!IsA(constant, Const) || constant->constisnull ||
			(uint64) DatumGetInt64(constant->constvalue) > INT_MAX / 2)
			return 0;
		total += DatumGetInt64(constant->constvalue);
	}
	return (int) total;
}

/* A filter such as row_number() <= 3 can end a window before its input has ended. */
static bool
may_end_early(const WindowAggPath *window)
{
#if PG_VERSION_NUM >= 170000
	return window->runCondition != NIL;
#else
	return window->winclause->runCondition != NIL;
#endif
}

static Demand
demand_on_input(const PlannerInfo *root, const Path *path, Demand demand)
{
	static const Demand unknown = {.kind = DEMAND_UNKNOWN};
	static const Demand all = {.kind = DEMAND_ALL};

	if (IsA(path, SortPath) ||
		(IsA(path, AggPath) && ((const AggPath *) path)->aggstrategy != AGG_SORTED))
		return all;
	if (IsA(path, ModifyTablePath))
		return root->parent_root ? all : demand;
	if (IsA(path, ProjectionPath))
		return demand;
	if (demand.most_rows > 0 ||
		(IsA(path, WindowAggPath) && may_end_early((const WindowAggPath *) path)))
		return unknown;
	if (IsA(path, LimitPath) && ((const LimitPath *) path)->limitCount)
	{
		demand.most_rows = rows_under_limit((const LimitPath *) path);
		return demand.most_rows > 0 ? demand : unknown;
	}
	return demand;
}

static void *
copy_path(const Path *path, size_t size)
{
	return memcpy(palloc(size), path, size);
}

/* The aggregates find their arguments ready, as further columns of their input. */
static Path *
feed_aggregates(const AggPath *aggregation, Path *input, Demand demand)
{
	List *calls = DO_AGGSPLIT_COMBINE(aggregation->aggsplit)
					  ? NIL
					  : calls_in_aggregates(
							list_make2(aggregation->path.pathtarget->exprs, aggregation->qual),
							input->pathtarget->exprs);
	Path *scan = calls ? read_ahead_path(input, input, calls, demand) : NULL;

	if (!scan)
		return input;
	scan->pathtarget = copy_pathtarget(input->pathtarget);
	add_new_columns_to_pathtarget(scan->pathtarget, calls);
	return scan;
}

/* Whether it makes them for many rows, and returns all that it makes. */
static bool
makes_forecasts(const Path *path, const Path *input)
{
	const AggPath *aggregation = (const AggPath *) path;
	Node *columns = (Node *) path->pathtarget->exprs;

	if (IsA(path, AggPath) ? aggregation->aggstrategy == AGG_PLAIN || aggregation->qual
						   : !IsA(path, WindowAggPath))
		return false;
	return forecasts_in(columns, input->pathtarget->exprs) && !contain_volatile_functions(columns);
}

/* The path returns its forecasts bare, and a scan on top computes whatever uses them. */
static Path *
batch_forecasts(Path *path, const Passing *passing, const Path *input, Demand demand)
{
	const int parts = PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_WINDOWFUNCS | PVC_INCLUDE_PLACEHOLDERS;
	Path *bare = copy_path(path, passing->size);
	ListCell *cell;

	bare->pathtarget = create_empty_pathtarget();
	foreach(cell, path->pathtarget->exprs)
		add_new_columns_to_pathtarget(bare->pathtarget,
									  forecasts_in(lfirst(cell), input->pathtarget->exprs)
										  ? pull_var_clause(lfirst(cell), parts)
										  : list_make1(lfirst(cell)));
	bare->pathtarget->width = path->pathtarget->width;

	Path *scan = read_ahead_path(path, bare, NIL, demand);

	return scan ? scan : path;
}

/* Paths share their inputs, so one that changes is copied. Any other is returned as it is. */
static Path *batch_path(PlannerInfo *root, Path *path, Demand demand);

static Path *
batch_through(PlannerInfo *root, Path *path, const Passing *passing, Demand demand)
{
	Path *original = *(Path **) ((char *) path + passing->input);
	Demand below = demand_on_input(root, path, demand);
	Path *input =
		batch_path(IsA(path, SubqueryScanPath) ? path->parent->subroot : root, original, below);

	if (IsA(path, ProjectionPath))
	{
		List *calls = calls_in(path->pathtarget->exprs, input->pathtarget->exprs);
		Path *scan = calls ? read_ahead_path(path, input, calls, demand) : NULL;

		if (scan)
			return scan;
	}
	if (IsA(path, AggPath))
		input = feed_aggregates((AggPath *) path, input, below);
	if (input != original)
	{
		path = copy_path(path, passing->size);
		*(Path **) ((char *) path + passing->input) = input;
	}
	if (makes_forecasts(path, input))
		return batch_forecasts(path, passing, input, demand);
	return path;
}

static Path *
batch_parts(PlannerInfo *root, AppendPath *append, Demand demand)
{
	Demand below = demand_on_input(root, &append->path, demand);
	List *parts = NIL;
	bool changed = false;
	ListCell *cell;

	foreach(cell, append->subpaths)
	{
		parts = lappend(parts, batch_path(root, lfirst(cell), below));
		changed |= llast(parts) != lfirst(cell);
	}
	if (changed)
	{
		append = copy_path(&append->path, sizeof(AppendPath));
		append->subpaths = parts;
	}
	return &append->path;
}

/* A part of a UNION ALL, or a scan or join that needs no sort, computes the final columns itself.
 */
static Path *
batch_own_columns(PlannerInfo *root, Path *path, Demand demand)
{
	List *calls = calls_in(path->pathtarget->exprs, NIL);

	if (calls == NIL)
		return path;

	PathTarget *columns = create_empty_pathtarget();

	add_new_columns_to_pathtarget(
		columns, pull_var_clause((Node *) path->pathtarget->exprs, PVC_INCLUDE_PLACEHOLDERS));

	Path *input = &create_projection_path(root, path->parent, path, columns)->path;
	Path *scan = read_ahead_path(path, input, calls, demand);

	return scan ? scan : path;
}

static Path *
batch_path(PlannerInfo *root, Path *path, Demand demand)
{
	check_stack_depth();
	for (const Passing *passing = passings; passing < passings + COUNT_OF(passings); passing++)
		if (passing->type == nodeTag(path))
			return batch_through(root, path, passing, demand);
	if (IsA(path, AppendPath))
		return batch_parts(root, (AppendPath *) path, demand);
	if (IsA(path, Path) || IsA(path, IndexPath) || IsA(path, BitmapHeapPath) ||
		IsA(path, NestPath) || IsA(path, MergePath))
		return batch_own_columns(root, path, demand);
	return path;
}

static PlannedStmt *
plan_noting_options(Query *query, const char *source, int options, ParamListInfo parameters)
{
	int outer_options = planner_options;
	PlannedStmt *volatile planned = NULL;

	planner_options = options;
	PG_TRY();
	{
		planned = next_planner(query, source, options, parameters);
	}
	PG_FINALLY();
	{
		planner_options = outer_options;
	}
	PG_END_TRY();
	return planned;
}

/* A declared cursor may move backwards or be named in WHERE CURRENT OF, which the scan cannot do.
 */
static bool
may_be_cursor(const PlannerInfo *root)
{
	if (planner_options != OPTIONS_UNKNOWN)
		return planner_options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL);

	/* One is never planned for parallel workers, and usually for a fraction of its rows. */
	return root->parse->commandType == CMD_SELECT && !root->glob->parallelModeOK &&
		   (root->tuple_fraction > 0 || cursor_tuple_fraction >= 1);
}

static void
batch_final_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				  void *extra)
{
	if (next_upper_paths_hook)
		next_upper_paths_hook(root, stage, input, output, extra);
	if (stage != UPPERREL_FINAL || !enabled)
		return;

	Demand demand = {.kind =
						 root->parent_root || may_be_cursor(root) ? DEMAND_UNKNOWN : DEMAND_CLIENT};
	ListCell *cell;

	foreach(cell, output->pathlist)
	{
		Path *batched = batch_path(root, lfirst(cell), demand);

		if (batched != lfirst(cell) && !depends_on_timing(root))
			lfirst(cell) = batched;
	}
}

/*
 * The planner calls a function's support before it makes paths. That loads this library, so
 * batch_final_paths() is in time for a session's first query.
 */
PG_FUNCTION_INFO_V1(transformer_read_ahead_support);
Datum
transformer_read_ahead_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

void
read_ahead_start(void)
{
	DefineCustomBoolVariable(
		"transformer.read_ahead",
		"Batches translate_text, complete and the aggregate forecast across rows.", NULL, &enabled,
		true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_noting_options;
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = batch_final_paths;
	read_ahead_scan_start();
}
