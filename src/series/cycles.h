/* The periods of a series: those that its times imply, unless its values show better ones. */
#ifndef SERIES_CYCLES_H
#define SERIES_CYCLES_H

#include "series/standard.h"

/* Sets the standard's `periods`, with their `evidence` and whether they were `discovered`. */
void choose_periods(Standard *standard, const double implied[MAX_PERIODS], Arena *arena);

#endif
