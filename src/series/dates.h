/* The dates of a daily series' steps, and the days that come back each month or year. */
#ifndef SERIES_DATES_H
#define SERIES_DATES_H

#include <limits.h>

#include "series/grid.h"

#define NO_STEP INT_MIN

/* The day of a step, which counts from the history's first and may lie beyond its last. */
int64_t day_of_step(const ForecastCase *item, int step);

/* NO_STEP for a day of the week that the series does not have. */
int step_of_day(const ForecastCase *item, int64_t day);

/* Without weekdays, unless the grid's steps are days. */
Dates grid_dates(const Grid *grid, TimeKind kind, int64_t last_slot);

typedef enum Recurrence
{
	EACH_MONTH,
	EACH_YEAR,
	EACH_EASTER, /* the anchor has only a shift */
} Recurrence;

typedef struct Occasion
{
	Recurrence recurs;
	MonthAnchor anchor;
	int month; /* of the year, from 0 */
} Occasion;

/* A turn is a month or a year, from 2000. An occasion's day may lie just outside its turn. */
int64_t turn_of_step(const ForecastCase *item, bool yearly, int step);
int64_t occasion_day(const Occasion *occasion, int64_t turn);

#define MOST_OCCASIONS_OF_A_DAY 10

/* What a day may be an instance of, the likeliest first. Returns how many. */
int occasions_of_day(bool yearly, int64_t day, Occasion found[MOST_OCCASIONS_OF_A_DAY]);

#endif
