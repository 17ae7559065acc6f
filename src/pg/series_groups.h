/*
 * Row sets by id. They gather in a hash table; whenever that fills its memory, each goes to a sort
 * as one tuple. The sort then brings the pieces of each series together, and the series in order.
 */
#ifndef PG_SERIES_GROUPS_H
#define PG_SERIES_GROUPS_H

#include "access/tupdesc.h"

#include "pg/row_set.h"

typedef struct SeriesGroups SeriesGroups;

/* There must be at least one id column. It stays in the current memory context. */
SeriesGroups *begin_groups(TupleDesc ids, const RowFormat *format);

/* Where the row set of these ids is held, until the next call. */
RowSet **find_group(SeriesGroups *groups, const Datum *values, const bool *nulls);

/* To be called when a row set has grown. */
void limit_group_memory(SeriesGroups *groups);

/* The next series, with its ids, in the current memory context. NULL after the last. */
RowSet *next_group(SeriesGroups *groups, Datum *ids, bool *nulls);

void end_groups(SeriesGroups *groups);

#endif
