/* A series' rows laid on its grid: the first half of make_outlook. */
#ifndef SERIES_HISTORY_H
#define SERIES_HISTORY_H

#include "series/outlook.h"

#define NO_ROW (-1)
#define TWO_ROWS (-2)

typedef struct Layout
{
	const Series *series;
	const Rules *rules;
	Outlook *outlook;
	Arena *arena;

	/* The rows of the history are from `first` to before `end`. */
	int first;
	int end;

	/* By slot, ending at outlook->last_slot: the row that is there, and its value. */
	int *rows;
	double *values;
	int length;

	int *future_rows; /* [item.horizon] */
} Layout;

/* Fills the layout, and the outlook's grid, values, bounds and counts. Returns NULL or the problem.
 */
const char *lay_out_history(Layout *layout, int64_t as_of);

/* An empty bucket's sum is zero; any other absent value is unknown. */
double absent_value(const Layout *layout, int64_t slot);

char *row_time(const Layout *layout, int row);
const char *duplicate_problem(const Layout *layout, int row);

#endif
