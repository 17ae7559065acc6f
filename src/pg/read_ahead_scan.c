/* Runs the scan that read_ahead.h describes. */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif

#include "pg/read_ahead.h"

/* Rows have other columns than the text. */
#define MAX_BUFFERED_BYTES ((size_t) 4 * MAX_BATCH_BYTES)

typedef struct Step
{
	int column;
	Oid function;
	Signature signature;
	ExprState *conditions;
	List *arguments; /* ExprState */
} Step;

typedef struct ReadAheadScan
{
	CustomScanState base;
	Step *steps;
	int step_count;
	int input_width;
	int width;
	Tickets *tickets; /* or NULL */
	SeriesJoin *join; /* or NULL */

	/* Each row is the input's columns and then the calls' results. */
	MemoryContext memory;
	NullableDatum **rows;
	int row_count;
	int next_row;
	int64 rows_returned;
	bool input_ended;
	int64 batches;
	int64 calls;

	Demand demand;
	uint64 client_wants; /* from the present run of the executor; 0 for all */
	dlist_node link;
	MemoryContextCallback unlink;
} ReadAheadScan;

static dlist_head live_scans = DLIST_STATIC_INIT(live_scans);
static ExecutorRun_hook_type next_executor_run;

static void
unlink_scan(void *scan)
{
	dlist_delete(&((ReadAheadScan *) scan)->link);
}

static int
column_of(const List *step)
{
	return castNode(Var, list_nth(step, STEP_CALL))->varattno - 1;
}

static FuncExpr *
call_at(const CustomScan *plan, int column)
{
	return castNode(FuncExpr, list_nth_node(TargetEntry, plan->custom_scan_tlist, column)->expr);
}

/*
 * The planner has replaced a call wherever it occurs, also in places that no step foresees. So a
 * row without an answer still makes the call itself, which also checks the privilege to.
 */
static Node *
with_calls(Node *node, void *plan)
{
	ListCell *cell;

	if (!node || !IsA(node, Var))
		return expression_tree_mutator(node, with_calls, plan);
	foreach(cell, ((CustomScan *) plan)->custom_exprs)
		if (column_of(lfirst(cell)) == ((Var *) node)->varattno - 1)
		{
			FuncExpr *call = makeNode(FuncExpr);
			CoalesceExpr *either = makeNode(CoalesceExpr);

			*call = *call_at(plan, column_of(lfirst(cell)));
			call->args = (List *) with_calls(list_nth(lfirst(cell), STEP_ARGUMENTS), plan);
			either->coalescetype = call->funcresulttype;
			either->coalescecollid = call->funccollid;
			either->args = list_make2(node, call);
			return (Node *) either;
		}
	return node;
}

static void
prepare_expressions(ReadAheadScan *scan, CustomScan *plan)
{
	PlanState *state = &scan->base.ss.ps;

	/* These replace the executor's own, along with their subqueries. */
	state->subPlan = NIL;
	state->qual = ExecInitQual((List *) with_calls((Node *) plan->scan.plan.qual, plan), state);
	state->ps_ProjInfo =
		ExecBuildProjectionInfo((List *) with_calls((Node *) plan->scan.plan.targetlist, plan),
								state->ps_ExprContext, state->ps_ResultTupleSlot, state, NULL);
	scan->step_count = list_length(plan->custom_exprs);
	scan->steps = palloc(scan->step_count * sizeof(Step));
	for (int i = 0; i < scan->step_count; i++)
	{
		const List *step = list_nth(plan->custom_exprs, i);
		Oid function = call_at(plan, column_of(step))->funcid;

		scan->steps[i] = (Step){
			column_of(step),
			function,
			signature_of(function),
			ExecInitQual((List *) with_calls(list_nth(step, STEP_CONDITIONS), plan), state),
			ExecInitExprList((List *) with_calls(list_nth(step, STEP_ARGUMENTS), plan), state),
		};
	}
}

/*
 * EXPLAIN can only name a window function where it is computed, and the planner needed the whole
 * expression here. Now that it is done, a reference to the input's column says the same.
 */
static void
refer_to_window_functions(const ReadAheadScan *scan, CustomScan *plan)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(plan));

	for (int i = 0; i < scan->input_width; i++)
	{
		TargetEntry *column = list_nth(plan->custom_scan_tlist, i);

		if (contain_window_function((Node *) column->expr))
			column->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, column);
	}
	for (int i = 0; i < scan->step_count; i++)
	{
		FuncExpr *call = call_at(plan, scan->steps[i].column);

		if (contain_window_function((Node *) call))
			call->args = list_nth(list_nth(plan->custom_exprs, i), STEP_ARGUMENTS);
	}
	MemoryContextSwitchTo(caller);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	ReadAheadScan *scan = (ReadAheadScan *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, flags);
	scan->input_width = list_length(outerPlan(plan)->targetlist);
	scan->width = list_length(plan->custom_scan_tlist);
	if (plan->custom_exprs && IsA(linitial(plan->custom_exprs), FuncExpr))
		scan->join = begin_series_join(linitial(plan->custom_exprs),
									   list_copy_tail(plan->custom_scan_tlist, scan->input_width),
									   &node->ss.ps);
	else
		prepare_expressions(scan, plan);
	refer_to_window_functions(scan, plan);
	scan->tickets = tickets_from(outerPlan(plan));
	scan->memory = batch_context(estate->es_query_cxt);
	scan->demand = (Demand){linitial_int(plan->custom_private), lsecond_int(plan->custom_private),
							lthird_int(plan->custom_private)};
	scan->client_wants = 1;

	/* A LIMIT would have told a sort below it to keep only so many rows. */
	if (scan->demand.most_rows > 0 && !plan->scan.plan.qual)
		ExecSetTupleBound(scan->demand.most_rows, outerPlanState(node));
	scan->unlink = (MemoryContextCallback){.func = unlink_scan, .arg = scan};
	MemoryContextRegisterResetCallback(estate->es_query_cxt, &scan->unlink);
	dlist_push_head(&live_scans, &scan->link);
}

Tickets *
tickets_for(const PlanState *input)
{
	dlist_iter each;

	dlist_foreach(each, &live_scans)
	{
		ReadAheadScan *scan = dlist_container(ReadAheadScan, link, each.cur);

		if (outerPlanState(scan) == input)
			return scan->tickets;
	}
	return NULL;
}

/* How many more rows are sure to be asked for. */
static int
rows_wanted(const ReadAheadScan *scan)
{
	const EState *estate = scan->base.ss.ps.state;
	int64 wanted = MAX_BATCH_CALLS;

	/* A row that another transaction has changed is being evaluated again. */
	if (estate->es_epq_active)
		return 1;
	if ((scan->demand.may_stop_at_first && scan->rows_returned == 0) ||
		(scan->demand.kind == DEMAND_ALL_OR_UNKNOWN && scan->client_wants > 0))
		return 1;
	if (scan->demand.most_rows > 0)
		wanted = Min(wanted, scan->demand.most_rows - scan->rows_returned);
	if (scan->demand.kind == DEMAND_CLIENT && scan->client_wants > 0)
		wanted = Min(wanted, (int64) (scan->client_wants - estate->es_processed));
	return (int) Max(wanted, 1);
}

/* Returns the row's size, with its texts at their size once they are detoasted. */
static size_t
keep_row(ReadAheadScan *scan, TupleTableSlot *slot)
{
	slot_getallattrs(slot);

	MemoryContext caller = MemoryContextSwitchTo(scan->memory);
	size_t bytes = scan->width * sizeof(NullableDatum);
	NullableDatum *row = palloc(bytes);

	for (int i = 0; i < scan->width; i++)
	{
		row[i] = (NullableDatum){.isnull = i >= scan->input_width || slot->tts_isnull[i]};
		if (row[i].isnull)
			continue;

		const FormData_pg_attribute *column = TupleDescAttr(slot->tts_tupleDescriptor, i);

		row[i].value = datumCopy(slot->tts_values[i], column->attbyval, column->attlen);
		bytes += column->atttypid == TEXTOID || column->atttypid == VARCHAROID
					 ? toast_raw_datum_size(row[i].value)
					 : datumGetSize(row[i].value, column->attbyval, column->attlen);
	}
	scan->rows[scan->row_count++] = row;
	MemoryContextSwitchTo(caller);
	return bytes;
}

/* Makes a row the one that expressions see. */
static void
show_row(ReadAheadScan *scan, int index)
{
	TupleTableSlot *slot = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);

	for (int i = 0; i < scan->width; i++)
	{
		slot->tts_values[i] = scan->rows[index][i].value;
		slot->tts_isnull[i] = scan->rows[index][i].isnull;
	}
	ResetExprContext(scan->base.ss.ps.ps_ExprContext);
	scan->base.ss.ps.ps_ExprContext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
}

static const NullableDatum *
evaluate_arguments(const Step *step, ExprContext *context)
{
	NullableDatum *arguments = palloc(list_length(step->arguments) * sizeof(NullableDatum));

	for (int i = 0; i < list_length(step->arguments); i++)
	{
		ExprState *expression = list_nth(step->arguments, i);
		NullableDatum *argument = &arguments[i];

		argument->value = ExecEvalExprSwitchContext(expression, context, &argument->isnull);
		if (!argument->isnull)
			argument->value =
				datumCopy(argument->value, step->signature.by_value[i], step->signature.length[i]);
	}
	return arguments;
}

static void
take_step(ReadAheadScan *scan, const Step *step)
{
	ExprContext *context = scan->base.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(scan->memory);
	TextCall *calls = palloc(scan->row_count * sizeof(TextCall));
	NullableDatum **answers = palloc(scan->row_count * sizeof(NullableDatum *));
	int count = 0;

	for (int row = 0; row < scan->row_count; row++)
	{
		show_row(scan, row);
		answers[count] = &scan->rows[row][step->column];
		if (answers[count]->isnull && ExecQual(step->conditions, context))
			calls[count++].arguments = evaluate_arguments(step, context);
	}
	scan->calls += count;
	text_calls_run(batched_operation(step->function), step->function, calls, count);
	for (int i = 0; i < count; i++)
		*answers[i] = (NullableDatum){PointerGetDatum(calls[i].result), !calls[i].result};
	MemoryContextSwitchTo(caller);
}

static void
join_rows(ReadAheadScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->memory);

	for (int row = 0; row < scan->row_count; row++)
	{
		show_row(scan, row);
		join_series(scan->join, row);
	}
	scan->calls += scan->row_count;
	finish_series_join(scan->join);
	MemoryContextSwitchTo(caller);
}

static void
forget_rows(ReadAheadScan *scan)
{
	ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);
	if (scan->join)
		forget_series(scan->join);
	MemoryContextReset(scan->memory);
	scan->row_count = scan->next_row = 0;
}

static void
read_batch(ReadAheadScan *scan)
{
	int wanted = rows_wanted(scan);
	size_t bytes = 0;

	forget_rows(scan);
	scan->rows = MemoryContextAlloc(scan->memory, wanted * sizeof(NullableDatum *));
	if (scan->tickets)
		open_tickets(scan->tickets, scan->memory);
	while (!scan->input_ended && scan->row_count < wanted &&
		   bytes + (scan->tickets ? ticket_bytes(scan->tickets) : 0) < MAX_BUFFERED_BYTES)
	{
		TupleTableSlot *slot = ExecProcNode(outerPlanState(scan));

		scan->input_ended = TupIsNull(slot);
		if (!scan->input_ended)
			bytes += keep_row(scan, slot);
	}
	if (scan->tickets)
		scan->calls += redeem_tickets(scan->tickets, scan->rows, scan->row_count);
	if (scan->join)
		join_rows(scan);
	scan->batches += scan->row_count > 0;
	for (int i = 0; i < scan->step_count && scan->row_count > 0; i++)
		take_step(scan, &scan->steps[i]);
}

/* In a join, a row stays until it has had all its partners. */
static bool
show_next_row(ReadAheadScan *scan)
{
	for (;; scan->next_row++)
	{
		if (scan->next_row == scan->row_count)
			read_batch(scan);
		if (scan->row_count == 0)
			return false;
		if (!scan->join || next_series_row(scan->join, scan->next_row,
										   scan->rows[scan->next_row] + scan->input_width))
			break;
	}
	show_row(scan, scan->join ? scan->next_row : scan->next_row++);
	return true;
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	ReadAheadScan *scan = (ReadAheadScan *) node;
	PlanState *state = &node->ss.ps;

	while (show_next_row(scan))
	{
		CHECK_FOR_INTERRUPTS();
		if (ExecQual(state->qual, state->ps_ExprContext))
		{
			scan->rows_returned++;
			return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : node->ss.ss_ScanTupleSlot;
		}
		InstrCountFiltered1(node, 1);
	}
	return NULL;
}

static void
rescan(CustomScanState *node)
{
	ReadAheadScan *scan = (ReadAheadScan *) node;

	forget_rows(scan);
	scan->rows_returned = 0;
	scan->input_ended = false;

	/* With changed parameters, the input restarts by itself. */
	if (!outerPlanState(node)->chgParam)
		ExecReScan(outerPlanState(node));
}

static void
end_scan(CustomScanState *node)
{
	forget_rows((ReadAheadScan *) node);
	ExecEndNode(outerPlanState(node));
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const ReadAheadScan *scan = (ReadAheadScan *) node;

	if (!explain->analyze)
		return;
	ExplainPropertyInteger("Batches", NULL, scan->batches, explain);
	ExplainPropertyInteger("Calls", NULL, scan->calls, explain);
}

static Node *
create_scan(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "ReadAhead",
		.BeginCustomScan = begin_scan,
		.ExecCustomScan = next_row,
		.EndCustomScan = end_scan,
		.ReScanCustomScan = rescan,
		.ExplainCustomScan = explain_scan,
	};
	CustomScanState *state = (CustomScanState *) newNode(sizeof(ReadAheadScan), T_CustomScanState);

	state->methods = &methods;
	return (Node *) state;
}

const CustomScanMethods read_ahead_methods = {"ReadAhead", create_scan};

#if PG_VERSION_NUM >= 180000
#define AND_EXECUTE_ONCE(type)
#else
#define AND_EXECUTE_ONCE(type) , type execute_once
#endif

/* Drivers, SELECT INTO and SQL functions can ask for only some rows of any plan. */
static void
run_executor(QueryDesc *query, ScanDirection direction, uint64 count AND_EXECUTE_ONCE(bool))
{
	dlist_iter each;

	dlist_foreach(each, &live_scans)
	{
		ReadAheadScan *scan = dlist_container(ReadAheadScan, link, each.cur);

		if (scan->base.ss.ps.state == query->estate)
			scan->client_wants = count;
	}
	next_executor_run(query, direction, count AND_EXECUTE_ONCE());
}

void
read_ahead_scan_start(void)
{
	RegisterCustomScanMethods(&read_ahead_methods);
	next_executor_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_executor;
}
