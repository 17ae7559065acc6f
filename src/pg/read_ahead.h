/*
 * Batches plain calls of translate_text(), complete() and generate(). A custom scan takes over the
 * columns and conditions that would make them: it reads rows ahead, answers their calls together,
 * and hands the rows on one by one. It reads no row that would otherwise have been left unread.
 *
 * The same scan batches the aggregate forecast(), on top of an aggregation or a window, and a
 * lateral forecast_series(), in place of its join.
 */
#ifndef PG_READ_AHEAD_H
#define PG_READ_AHEAD_H

#include "nodes/extensible.h"

#include "pg/forecast_groups.h"
#include "pg/text_forms.h"

/* How many of a path's rows are sure to be read. */
typedef struct Demand
{
	enum
	{
		DEMAND_UNKNOWN,		   /* reading may stop at any row */
		DEMAND_ALL_OR_UNKNOWN, /* all, unless the executor's caller asks for a number */
		DEMAND_CLIENT,		   /* at least as many as that caller asks for */
		DEMAND_ALL,
	} kind;
	int most_rows; /* no more will be, under a LIMIT; otherwise 0 */
	bool may_stop_at_first;
} Demand;

/*
 * The scan's input is its left tree. custom_scan_tlist lists that input's columns and then the
 * calls, custom_private has the members of a Demand, and custom_exprs has steps: lists of these.
 * For forecast_series, that function's columns stand for the calls, and its call for the steps.
 */
enum
{
	STEP_CALL,
	STEP_CONDITIONS, /* it is made for a row if all are true, when tested in this order */
	STEP_ARGUMENTS,
};

extern const CustomScanMethods read_ahead_methods;

/* Paths share their inputs, so one that changes is copied. Any other is returned as it is. */
Path *batch_path(PlannerInfo *root, Path *path, Demand demand);

bool can_read_ahead(const Path *input, Demand demand);

/* A scan with the columns and costs of `model`. It tests the `movable` conditions for `input`. */
Path *read_ahead_path(const Path *model, Path *input, List *movable, Demand demand);

/* What a path must return so that a scan can compute its columns and test some conditions. */
typedef struct Takeover
{
	PathTarget *parts; /* NULL if there is nothing to batch */
	List *conditions;
} Takeover;

/* `grouped` is the input of an aggregation or a window, and NULL for a scan or a join. */
Takeover take_over(const Path *path, const Path *grouped);

/* What its aggregates or set-returning functions evaluate for every row, if that has calls. */
List *arguments_with_calls(const Path *path, const Path *input);

/* A scan that does the work of a join with forecast_series, or else the join itself. */
Path *series_join_path(PlannerInfo *root, NestPath *nest, Demand demand);

/* NULL if calls of the function cannot be batched. */
const TextOperation *batched_operation(Oid function);

bool can_run_early(Node *expression);
bool is_forecast_series(const Node *node);

/*
 * The steps, inner calls first, of testing the conditions in order and computing the columns of a
 * row that passes. `ready` lists expressions that are computed already.
 */
List *calls_in(List *conditions, List *columns, const List *ready);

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

/* Puts the forecasts into the rows, in the batch's memory. Returns how many were made. */
int redeem_tickets(Tickets *tickets, NullableDatum **rows, int count);

/* The rows that forecast_series adds to a scan's input: see read_ahead_series.c. */
typedef struct SeriesJoin SeriesJoin;
SeriesJoin *begin_series_join(FuncExpr *call, List *columns, PlanState *scan);

/* For the row that the scan's expressions see, which has this place in the batch. */
void join_series(SeriesJoin *join, int index);
void finish_series_join(SeriesJoin *join);

/* Fills in the function's columns, unless that row of the batch has had all its partners. */
bool next_series_row(SeriesJoin *join, int index, NullableDatum *columns);
void forget_series(SeriesJoin *join);

/* Whether some part of the query could tell that rows are read earlier than they are used. */
bool depends_on_timing(const PlannerInfo *root);

/* Defines transformer.read_ahead and installs the hooks. */
void read_ahead_start(void);
void read_ahead_scan_start(void);

#endif
