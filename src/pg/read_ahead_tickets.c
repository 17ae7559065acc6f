/*
 * An aggregate must answer for one group before it sees the next. Under a read-ahead scan,
 * forecast() answers with a ticket, which is the group's number. The scan exchanges the tickets
 * of a batch for forecasts before anything else sees them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/read_ahead.h"
#include "pg/result_row.h"

typedef struct TicketColumn
{
	int index;
	Oid type;
	NullableDatum latest; /* a window repeats a ticket while its frame stays, also across batches */
} TicketColumn;

struct Tickets
{
	MemoryContext memory;
	List *columns;
	GroupForecasts *groups; /* of the batch that is being read */
	int64 first;			/* its first ticket */
};

Tickets *
tickets_from(const Plan *input)
{
	if ((!IsA(input, Agg) && !IsA(input, WindowAgg)) || input->qual)
		return NULL;

	Tickets *tickets = palloc0(sizeof(Tickets));
	ListCell *cell;

	tickets->memory = CurrentMemoryContext;
	foreach(cell, input->targetlist)
	{
		Node *expression = (Node *) lfirst_node(TargetEntry, cell)->expr;

		if (is_forecast(expression))
		{
			TicketColumn *column = palloc(sizeof(TicketColumn));

			*column = (TicketColumn){foreach_current_index(cell), exprType(expression), {0, true}};
			tickets->columns = lappend(tickets->columns, column);
		}
		else if (forecasts_in(expression, NIL))
			return NULL;
	}
	return tickets->columns ? tickets : NULL;
}

void
open_tickets(Tickets *tickets, MemoryContext batch)
{
	MemoryContext caller = MemoryContextSwitchTo(batch);

	tickets->groups = begin_group_forecasts();
	MemoryContextSwitchTo(caller);
}

Datum
issue_ticket(Tickets *tickets, const GroupRequest *request, const Series *rows, Oid type)
{
	double ticket = (double) (tickets->first + add_group(tickets->groups, request, rows));

	return type == FLOAT8OID ? Float8GetDatum(ticket) : float_array(&ticket, 1);
}

size_t
ticket_bytes(const Tickets *tickets)
{
	return group_result_bytes(tickets->groups);
}

static int64
ticket_in(Datum value, Oid type)
{
	return (int64) (type == FLOAT8OID ? DatumGetFloat8(value)
									  : *(const double *) ARR_DATA_PTR(DatumGetArrayTypeP(value)));
}

static NullableDatum
copy_result(NullableDatum result, Oid type, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	bool number = type == FLOAT8OID;

	if (!result.isnull)
		result.value = datumCopy(result.value, number && FLOAT8PASSBYVAL, number ? 8 : -1);
	MemoryContextSwitchTo(caller);
	return result;
}

static void
redeem_column(const Tickets *tickets, TicketColumn *column, NullableDatum **rows, int count)
{
	NullableDatum result = copy_result(column->latest, column->type, CurrentMemoryContext);
	int64 redeemed = -1;

	for (int row = 0; row < count; row++)
	{
		NullableDatum *cell = &rows[row][column->index];

		if (cell->isnull)
			continue;

		int64 number = ticket_in(cell->value, column->type) - tickets->first;

		if (number > redeemed)
			result = group_result(tickets->groups, (int) (redeemed = number), column->type);
		*cell = result;
	}
	if (!column->latest.isnull && (column->type != FLOAT8OID || !FLOAT8PASSBYVAL))
		pfree(DatumGetPointer(column->latest.value));
	column->latest = copy_result(result, column->type, tickets->memory);
}

int
redeem_tickets(Tickets *tickets, NullableDatum **rows, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(tickets->groups));
	int issued = finish_groups(tickets->groups);
	ListCell *cell;

	foreach(cell, tickets->columns)
		redeem_column(tickets, lfirst(cell), rows, count);
	tickets->first += issued;
	tickets->groups = NULL;
	MemoryContextSwitchTo(caller);
	return issued;
}
