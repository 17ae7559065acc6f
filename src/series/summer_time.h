/*
 * Steps of an hour or less are even in absolute time, but people keep to the wall clock. Once the
 * clocks have changed, yesterday's rush hour is then not a day's steps ago.
 */
#ifndef SERIES_SUMMER_TIME_H
#define SERIES_SUMMER_TIME_H

#include "series/outlook.h"

/* Gives the outlook's item its clock changes, if these rows of its history have followed one. */
void note_clock_changes(Outlook *outlook, const Series *rows, const Timing *timing, Arena *arena);

/*
 * Lays the case on the wall clock. Returns [the old horizon] places in the new one, or NULL if
 * nothing changed.
 */
const int *follow_wall_clock(ForecastCase *item, Arena *arena);

#endif
