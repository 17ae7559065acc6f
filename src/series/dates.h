/* The dates of a series' steps, and the days that come back each month, quarter or year. */
#ifndef SERIES_DATES_H
#define SERIES_DATES_H

#include <limits.h>

#include "series/grid.h"

#define NO_STEP INT_MIN

/* The day of a step, which counts from the history's first and may lie beyond its last. */
int64_t day_of_step(const ForecastCase *item, int step);

/* NO_STEP for a day of the week that the series does not have. */
int step_of_day(const ForecastCase *item, int64_t day);

/* Empty unless the grid's steps are days or months. */
Dates grid_dates(const Grid *grid, TimeKind kind, int64_t last_slot);

/* [length + horizon]: how many of the days in each month of a monthly case are Monday to Friday. */
double *working_days(const ForecastCase *item, Arena *arena);

/* In months. Turns are counted from the start of 2000. */
typedef enum Turn
{
	EACH_MONTH = 1,
	EACH_QUARTER = 3,
	EACH_YEAR = 12,
} Turn;

typedef struct Occasion
{
	Turn turn;
	int month; /* of the turn, from 0 */
	MonthAnchor anchor;
	bool easter; /* then only the anchor's shift counts */
} Occasion;

/* An occasion's day may lie just outside its turn. */
int64_t turn_of_step(const ForecastCase *item, Turn turn, int step);
int64_t occasion_day(const Occasion *occasion, int64_t turn);

#define MOST_OCCASIONS_OF_A_DAY 10

/* What a day may be an instance of, the likeliest first. Returns how many. */
int occasions_of_day(Turn turn, int64_t day, Occasion found[MOST_OCCASIONS_OF_A_DAY]);

#endif
