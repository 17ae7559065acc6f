/* The times to forecast for: the grid's next slots, or those that a calendar leaves open. */
#ifndef SERIES_FUTURE_H
#define SERIES_FUTURE_H

#include "series/outlook.h"

/*
 * Given the outlook's grid, origin and last_slot, sets its steps, times and positions and its
 * item's horizon. Returns NULL or the problem.
 */
const char *plan_future(Outlook *outlook, const Rules *rules, Arena *arena);

/* Whether the calendar covers this slot and leaves it out. */
bool closed_by_calendar(const Grid *grid, const Timing *timing, int64_t slot);

#endif
