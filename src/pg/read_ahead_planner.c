/* The planner hooks that offer a query's finished paths to read_ahead_walk.c. */
#include "postgres.h"

#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "utils/guc.h"

#include "pg/read_ahead.h"

/* For the query during whose planning this library was loaded. */
#define OPTIONS_UNKNOWN (-1)

static bool enabled;
static int planner_options = OPTIONS_UNKNOWN;
static planner_hook_type next_planner;
static create_upper_paths_hook_type next_upper_paths_hook;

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

/* A declared cursor may move backwards or serve WHERE CURRENT OF, which the scan cannot do. */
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
	DefineCustomBoolVariable("transformer.read_ahead",
							 "Batches plain calls of the models across rows.", NULL, &enabled, true,
							 PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_noting_options;
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = batch_final_paths;
	read_ahead_scan_start();
}
