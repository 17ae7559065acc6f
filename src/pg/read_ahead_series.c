/* Makes the rows of a lateral forecast_series for a read-ahead scan that replaces the join. */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/tuplestore.h"

#include "pg/forecast.h"
#include "pg/read_ahead.h"

struct SeriesJoin
{
	SetExprState *call;
	List *columns; /* the scan's own, which are the function's */
	TupleTableSlot *row;
	ReturnSetInfo result;

	/* The batch. */
	SeriesCalls *calls;
	int rows_left[MAX_BATCH_CALLS];
};

SeriesJoin *
begin_series_join(FuncExpr *call, List *columns, PlanState *scan)
{
	SeriesJoin *join = palloc0(sizeof(SeriesJoin));

	join->call = ExecInitFunctionResultSet(&call->xpr, scan->ps_ExprContext, scan);
	join->call->fcinfo->resultinfo = (Node *) &join->result;
	join->columns = columns;
	join->row =
		ExecInitExtraTupleSlot(scan->state, join->call->funcResultDesc, &TTSOpsMinimalTuple);
	join->result =
		(ReturnSetInfo){T_ReturnSetInfo, scan->ps_ExprContext, .allowedModes = SFRM_Materialize};
	return join;
}

void
join_series(SeriesJoin *join, int index)
{
	FunctionCallInfo fcinfo = join->call->fcinfo;

	for (int i = 0; i < (join->calls ? SERIES_ARRAYS : fcinfo->nargs); i++)
		fcinfo->args[i].value = ExecEvalExprSwitchContext(
			list_nth(join->call->args, i), join->result.econtext, &fcinfo->args[i].isnull);
	if (!join->calls)
		join->calls = begin_series_calls(fcinfo);
	add_series_call(join->calls, fcinfo, &join->rows_left[index]);
}

void
finish_series_join(SeriesJoin *join)
{
	if (join->calls)
		finish_series_calls(join->calls, join->call->fcinfo);
}

bool
next_series_row(SeriesJoin *join, int index, NullableDatum *columns)
{
	ListCell *cell;

	if (join->rows_left[index] == 0)
		return false;
	join->rows_left[index]--;
	tuplestore_gettupleslot(join->result.setResult, true, false, join->row);
	foreach(cell, join->columns)
	{
		const Var *wanted = castNode(Var, lfirst_node(TargetEntry, cell)->expr);
		NullableDatum *column = &columns[foreach_current_index(cell)];

		column->value = slot_getattr(join->row, wanted->varattno, &column->isnull);
	}
	return true;
}

void
forget_series(SeriesJoin *join)
{
	if (!join->calls)
		return;
	ExecClearTuple(join->row);
	tuplestore_end(join->result.setResult);
	FreeTupleDesc(join->result.setDesc);
	join->calls = NULL;
}
