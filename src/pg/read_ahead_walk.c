/*
 * Puts read-ahead scans into a finished path. The walk goes down from the top and keeps track of
 * how many of a path's rows are sure to be read.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/tlist.h"

#include "pg/read_ahead.h"

typedef enum Computes
{
	NOTHING,
	FROM_COLUMNS, /* a scan or a join */
	FROM_GROUPS,  /* or from a window's frames */
} Computes;

typedef struct PathKind
{
	NodeTag type;
	Computes computes;
	size_t size;
	size_t input; /* where its only or outer input is, or 0 */
} PathKind;

/* clang-format off */
#define SCAN(type) {T_##type, FROM_COLUMNS, sizeof(type), 0}
#define JOIN(type) {T_##type, FROM_COLUMNS, sizeof(type), offsetof(JoinPath, outerjoinpath)}
#define ABOVE(type, computes) {T_##type, computes, sizeof(type), offsetof(type, subpath)}

static const PathKind kinds[] = {
	SCAN(Path), SCAN(IndexPath), SCAN(BitmapHeapPath), ABOVE(SubqueryScanPath, FROM_COLUMNS),
	JOIN(NestPath), JOIN(MergePath), JOIN(HashPath),
	ABOVE(AggPath, FROM_GROUPS), ABOVE(GroupPath, FROM_GROUPS), ABOVE(WindowAggPath, FROM_GROUPS),
	ABOVE(ProjectionPath, NOTHING), ABOVE(ProjectSetPath, NOTHING), ABOVE(LimitPath, NOTHING),
	ABOVE(SortPath, NOTHING), ABOVE(UpperUniquePath, NOTHING), ABOVE(ModifyTablePath, NOTHING),
	ABOVE(GatherPath, NOTHING), ABOVE(GatherMergePath, NOTHING),
};
/* clang-format on */

static const Demand unknown = {.kind = DEMAND_UNKNOWN};
static const Demand all = {.kind = DEMAND_ALL};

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

/* For the input of what may return rows without reading one for each. */
static Demand
uncounted(Demand demand)
{
	if (demand.kind == DEMAND_CLIENT)
		demand.kind = DEMAND_ALL_OR_UNKNOWN;
	return demand;
}

/* For the input of what does not return exactly one row for each that it reads. */
static Demand
whole(Demand demand)
{
	return demand.most_rows > 0 || demand.may_stop_at_first ? unknown : demand;
}

static Demand
demand_under_limit(const LimitPath *limit, Demand demand)
{
	if (demand.most_rows > 0 || (limit->limitOffset && demand.may_stop_at_first) ||
		limit->limitOption == LIMIT_OPTION_WITH_TIES)
		return unknown;
	if (!limit->limitCount)
		return demand;
	demand.most_rows = rows_under_limit(limit);
	return demand.most_rows > 0 ? demand : unknown;
}

static Demand
demand_on_outer(const JoinPath *join, Demand demand)
{
	/* Rows in no order at all get a full sort. */
	if (IsA(join, MergePath))
		return ((const MergePath *) join)->outersortkeys && !join->outerjoinpath->pathkeys
				   ? all
				   : unknown;
	demand = uncounted(whole(demand));

	/* A hash join may look at one row before it finds that the other side is empty. */
	demand.may_stop_at_first = IsA(join, HashPath);
	return demand;
}

/* The other inner sides are read in part, or again for each outer row. */
static Demand
demand_on_inner(const JoinPath *join)
{
	return IsA(join, HashPath) ||
				   (IsA(join, MergePath) && ((const MergePath *) join)->innersortkeys)
			   ? all
			   : unknown;
}

static Demand
demand_on_input(const PlannerInfo *root, const Path *path, Demand demand)
{
	switch (nodeTag(path))
	{
		case T_SortPath:
			return all;
		case T_AggPath:
			return ((const AggPath *) path)->aggstrategy == AGG_SORTED ? whole(demand) : all;
		case T_ModifyTablePath:
			return root->parent_root ? all : demand;
		case T_ProjectionPath:
			return demand;
		case T_SubqueryScanPath:
			return path->parent->baserestrictinfo ? whole(demand) : demand;
		case T_LimitPath:
			return demand_under_limit((const LimitPath *) path, demand);
		case T_WindowAggPath:
			return may_end_early((const WindowAggPath *) path) ? unknown : uncounted(whole(demand));
		case T_ProjectSetPath:
			return uncounted(whole(demand));
		case T_NestPath:
		case T_MergePath:
		case T_HashPath:
			return demand_on_outer((const JoinPath *) path, demand);
		default:
			return whole(demand);
	}
}

static void *
copy_path(const Path *path, size_t size)
{
	return memcpy(palloc(size), path, size);
}

static Path **
input_of(Path *path, size_t offset)
{
	return (Path **) ((char *) path + offset);
}

static Path *
with_input(Path *path, const PathKind *kind, size_t offset, Path *input)
{
	if (input == *input_of(path, offset))
		return path;
	path = copy_path(path, kind->size);
	*input_of(path, offset) = input;
	return path;
}

/* The client's count does not say how many rows the scan has already taken from its input. */
static Path *
batch_columns(PlannerInfo *root, const Path *model, Path *input, Demand demand)
{
	return read_ahead_path(model, batch_path(root, input, uncounted(demand)), NIL, demand);
}

/* Arguments that make calls are computed beforehand, as further columns of the input. */
static Path *
batch_input(PlannerInfo *root, const Path *path, Path *input, Demand demand)
{
	List *arguments = arguments_with_calls(path, input);

	if (!arguments || !can_read_ahead(input, demand))
		return batch_path(IsA(path, SubqueryScanPath) ? path->parent->subroot : root, input,
						  demand);

	Path *scan = batch_columns(root, input, input, demand);

	scan->pathtarget = copy_pathtarget(input->pathtarget);
	add_new_columns_to_pathtarget(scan->pathtarget, arguments);
	return scan;
}

static Path *
batch_inputs(PlannerInfo *root, Path *path, const PathKind *kind, Demand demand)
{
	if (!kind->input)
		return path;
	if (IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath))
	{
		const JoinPath *join = (const JoinPath *) path;

		path = with_input(path, kind, offsetof(JoinPath, innerjoinpath),
						  batch_path(root, join->innerjoinpath, demand_on_inner(join)));
	}
	path = with_input(
		path, kind, kind->input,
		batch_input(root, path, *input_of(path, kind->input), demand_on_input(root, path, demand)));
	if (IsA(path, NestPath) && demand.most_rows == 0)
		return series_join_path(root, (NestPath *) path, uncounted(demand));
	return path;
}

static Path *
batch_known_path(PlannerInfo *root, Path *path, const PathKind *kind, Demand demand)
{
	Path *input = kind->input ? *input_of(path, kind->input) : NULL;

	if (input && IsA(path, ProjectionPath) && can_read_ahead(input, demand) &&
		calls_in(NIL, path->pathtarget->exprs, input->pathtarget->exprs))
		return batch_columns(root, path, input, demand);
	if (kind->computes == NOTHING || !can_read_ahead(path, demand))
		return batch_inputs(root, path, kind, demand);

	Takeover taken = take_over(path, kind->computes == FROM_GROUPS ? input : NULL);

	if (!taken.parts)
		return batch_inputs(root, path, kind, demand);

	Path *bare = copy_path(path, kind->size);

	bare->pathtarget = taken.parts;
	return read_ahead_path(path, batch_inputs(root, bare, kind, uncounted(demand)),
						   taken.conditions, demand);
}

static Path *
batch_parts(PlannerInfo *root, AppendPath *append, Demand demand)
{
	List *parts = NIL;
	bool changed = false;
	ListCell *cell;

	foreach(cell, append->subpaths)
	{
		parts =
			lappend(parts, batch_path(root, lfirst(cell), demand.most_rows > 0 ? unknown : demand));
		changed |= llast(parts) != lfirst(cell);
	}
	if (changed)
	{
		append = copy_path(&append->path, sizeof(AppendPath));
		append->subpaths = parts;
	}
	return &append->path;
}

Path *
batch_path(PlannerInfo *root, Path *path, Demand demand)
{
	check_stack_depth();

	/* The scan's columns could not refer to another relation's row. */
	if (path->param_info)
		return path;
	for (const PathKind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++)
		if (kind->type == nodeTag(path))
			return batch_known_path(root, path, kind, demand);
	return IsA(path, AppendPath) ? batch_parts(root, (AppendPath *) path, demand) : path;
}
