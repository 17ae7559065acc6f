/* Runs the scan that read_ahead.h describes. */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif

#include "pg/read_ahead.h"

/* Rows have other columns than the text. */
#define MAX_BUFFERED_BYTES ((size_t) 4 * MAX_BATCH_BYTES)

typedef struct BatchedCall
{
	Oid function;
	const TextOperation *operation;
	Signature signature;
	List *arguments; /* ExprState */
} BatchedCall;

typedef struct ReadAheadScan
{
	CustomScanState base;
	BatchedCall *calls;
	int call_count;
	int input_width;
	Tickets *tickets; /* or NULL */

	/* Each row is the input's columns and then the calls' results. */
	MemoryContext memory;
	NullableDatum **rows;
	int row_count;
	int next_row;
	int64 rows_read;
	bool input_ended;
	int64 batches;

	bool follows_client;
	int most_rows;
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

static BatchedCall
prepare_call(ReadAheadScan *scan, Oid function, List *arguments)
{
	PlanState *state = &scan->base.ss.ps;

	/* This checks the privilege to call it, as the projection would have. */
	ExecInitExpr(
		(Expr *) makeFuncExpr(function, TEXTOID, NIL, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
		state);
	return (BatchedCall){function, batched_operation(function), signature_of(function),
						 ExecInitExprList(arguments, state)};
}

/*
 * EXPLAIN can only name a window function where it is computed, and the planner needed the whole
 * expression here. Now that it is done, a reference to the input's column says the same.
 */
static void
refer_to_window_functions(List *columns, int input_width)
{
	for (int i = 0; i < input_width; i++)
	{
		TargetEntry *column = list_nth(columns, i);
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(column));

		if (contain_window_function((Node *) column->expr))
			column->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, column);
		MemoryContextSwitchTo(caller);
	}
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	ReadAheadScan *scan = (ReadAheadScan *) node;
	const CustomScan *plan = (const CustomScan *) node->ss.ps.plan;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, flags);
	scan->call_count = list_length(plan->custom_exprs);
	scan->input_width = list_length(plan->custom_scan_tlist) - scan->call_count;
	scan->calls = palloc(scan->call_count * sizeof(BatchedCall));
	for (int i = 0; i < scan->call_count; i++)
	{
		const TargetEntry *column = list_nth(plan->custom_scan_tlist, scan->input_width + i);

		scan->calls[i] = prepare_call(scan, castNode(FuncExpr, column->expr)->funcid,
									  list_nth(plan->custom_exprs, i));
	}
	refer_to_window_functions(plan->custom_scan_tlist, scan->input_width);
	scan->tickets = tickets_from(outerPlan(plan));
	scan->memory = batch_context(estate->es_query_cxt);
	scan->follows_client = list_nth_int(plan->custom_private, READ_AHEAD_FOLLOWS_CLIENT);
	scan->most_rows = list_nth_int(plan->custom_private, READ_AHEAD_MOST_ROWS);
	scan->client_wants = 1;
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
	if (scan->most_rows > 0)
		wanted = Min(wanted, scan->most_rows - scan->rows_read);
	if (scan->follows_client && scan->client_wants > 0)
		wanted = Min(wanted, (int64) (scan->client_wants - estate->es_processed));
	return (int) Max(wanted, 1);
}

/* Returns the row's size, with its texts at their size once they are detoasted. */
static size_t
keep_row(ReadAheadScan *scan, TupleTableSlot *slot)
{
	slot_getallattrs(slot);

	MemoryContext caller = MemoryContextSwitchTo(scan->memory);
	int width = scan->input_width + scan->call_count;
	NullableDatum *row = palloc(width * sizeof(NullableDatum));
	size_t bytes = width * sizeof(NullableDatum);

	for (int i = 0; i < width; i++)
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
static TupleTableSlot *
show_row(ReadAheadScan *scan, int index)
{
	TupleTableSlot *slot = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);

	for (int i = 0; i < scan->input_width + scan->call_count; i++)
	{
		slot->tts_values[i] = scan->rows[index][i].value;
		slot->tts_isnull[i] = scan->rows[index][i].isnull;
	}
	scan->base.ss.ps.ps_ExprContext->ecxt_scantuple = slot;
	return ExecStoreVirtualTuple(slot);
}

static const NullableDatum *
evaluate_arguments(const BatchedCall *call, ExprContext *context)
{
	NullableDatum *arguments = palloc(list_length(call->arguments) * sizeof(NullableDatum));

	ResetExprContext(context);
	for (int i = 0; i < list_length(call->arguments); i++)
	{
		ExprState *expression = list_nth(call->arguments, i);
		NullableDatum *argument = &arguments[i];

		argument->value = ExecEvalExprSwitchContext(expression, context, &argument->isnull);
		if (!argument->isnull)
			argument->value =
				datumCopy(argument->value, call->signature.by_value[i], call->signature.length[i]);
	}
	return arguments;
}

static void
answer_call(ReadAheadScan *scan, int index)
{
	const BatchedCall *call = &scan->calls[index];
	MemoryContext caller = MemoryContextSwitchTo(scan->memory);
	TextCall *calls = palloc(scan->row_count * sizeof(TextCall));

	for (int row = 0; row < scan->row_count; row++)
	{
		show_row(scan, row);
		calls[row].arguments = evaluate_arguments(call, scan->base.ss.ps.ps_ExprContext);
	}
	text_calls_run(call->operation, call->function, calls, scan->row_count);
	for (int row = 0; row < scan->row_count; row++)
		scan->rows[row][scan->input_width + index] =
			(NullableDatum){PointerGetDatum(calls[row].result), !calls[row].result};
	MemoryContextSwitchTo(caller);
}

static void
forget_rows(ReadAheadScan *scan)
{
	ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);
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
		redeem_tickets(scan->tickets, scan->rows, scan->row_count);
	scan->rows_read += scan->row_count;
	scan->batches += scan->row_count > 0;
	for (int call = 0; call < scan->call_count && scan->row_count > 0; call++)
		answer_call(scan, call);
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	ReadAheadScan *scan = (ReadAheadScan *) node;

	if (scan->next_row == scan->row_count)
		read_batch(scan);
	if (scan->row_count == 0)
		return NULL;
	ResetExprContext(node->ss.ps.ps_ExprContext);

	TupleTableSlot *slot = show_row(scan, scan->next_row++);

	return node->ss.ps.ps_ProjInfo ? ExecProject(node->ss.ps.ps_ProjInfo) : slot;
}

static void
rescan(CustomScanState *node)
{
	ReadAheadScan *scan = (ReadAheadScan *) node;

	forget_rows(scan);
	scan->rows_read = 0;
	scan->input_ended = false;

	/* With changed parameters, the input restarts by itself. */
	if (!outerPlanState(node)->chgParam)
		ExecReScan(outerPlanState(node));
}

static void
end_scan(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	if (explain->analyze)
		ExplainPropertyInteger("Batches", NULL, ((ReadAheadScan *) node)->batches, explain);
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
