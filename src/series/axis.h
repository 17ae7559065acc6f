/* Where to put the ticks of a chart's axes, and what to write beside them. */
#ifndef SERIES_AXIS_H
#define SERIES_AXIS_H

#include "base/common.h"

#define MAX_TICKS 16

typedef struct Tick
{
	double position; /* from 0 to 1 along the axis */
	char label[32];
} Tick;

typedef struct Axis
{
	Tick ticks[MAX_TICKS];
	int count;
} Axis;

typedef struct ValueRange
{
	double low;
	double high;
} ValueRange;

/* Any finite range with a margin around it, wide enough to divide. */
ValueRange padded_range(ValueRange range);
double position_in_range(ValueRange range, double value);

/* Round numbers within a padded range, with the digits that tell them apart. */
Axis value_axis(ValueRange range);

/*
 * An axis on which `times` are evenly spaced, so that closed hours and days take no room. They
 * are integers, or if `is_clock` wall-clock microseconds since 2000. The axis is as long as
 * `columns` characters, and its labels do not touch.
 */
Axis time_axis(const int64_t *times, int count, bool is_clock, int columns);

#endif
