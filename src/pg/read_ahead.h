/*
 * Batches plain calls of translate_text() and complete(). A custom scan takes the place of the
 * projection that would make them: it reads rows ahead, answers their calls together, and hands
 * the rows on one by one. It reads no row that the plan without it would have left unread.
 *
 * The same scan, put on top of an aggregation or a window, batches the aggregate forecast().
 */
#ifndef PG_READ_AHEAD_H
#define PG_READ_AHEAD_H

#include "nodes/extensible.h"

#include "pg/forecast_groups.h"
#include "pg/text_forms.h"

/*
 * The scan's input is its left tree. custom_scan_tlist lists that input's columns and then the
 * calls, inner ones first; custom_exprs has each call's list of arguments; and custom_private
 * has these integers.
 */
enum
{
	READ_AHEAD_FOLLOWS_CLIENT, /* whether it stops where the executor's caller does */
	READ_AHEAD_MOST_ROWS,	   /* that a LIMIT takes, or 0 */
};

extern const CustomScanMethods read_ahead_methods;

/* NULL if calls of the function cannot be batched. */
const TextOperation *batched_operation(Oid function);

/*
 * The calls that are made whenever the expressions are evaluated, inner ones first. `ready` lists
 * expressions that are computed already.
 */
List *calls_in(List *expressions, const List *ready);

/* The same for each input row of the aggregates in the expressions. */
List *calls_in_aggregates(List *expressions, const List *ready);

/* Whether the node is the aggregate forecast(), over a group or a window. */
bool is_forecast(const Node *node);

/* Whether the expression has one that is not `ready`. */
bool forecasts_in(Node *expression, const List *ready);

/* Forecasts that a scan's input has put off: see read_ahead_tickets.c. */
typedef struct Tickets Tickets;

/* NULL unless the plan computes forecasts, and does nothing with them but return them. */
Tickets *tickets_from(const Plan *input);

/* Those of the scan that is reading from this node, or NULL. */
Tickets *tickets_for(const PlanState *input);

void open_tickets(Tickets *tickets, MemoryContext batch);
Datum issue_ticket(Tickets *tickets, const GroupRequest *request, const Series *rows, Oid type);
size_t ticket_bytes(const Tickets *tickets);

/* Puts the forecasts into the rows, in the batch's memory. */
void redeem_tickets(Tickets *tickets, NullableDatum **rows, int count);

/* Whether some part of the query could tell that rows are read earlier than they are used. */
bool depends_on_timing(const PlannerInfo *root);

/* Defines transformer.read_ahead and installs the hooks. */
void read_ahead_start(void);
void read_ahead_scan_start(void);

#endif
