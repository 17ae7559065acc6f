/* The times at which a series is expected to have values, as consecutively numbered slots. */
#ifndef SERIES_GRID_H
#define SERIES_GRID_H

#include "series/case.h"
#include "series/clock.h"

/* At most one is not zero. */
typedef struct Frequency
{
	int months;
	int64_t span;
} Frequency;

typedef enum Aggregation
{
	AGG_NONE,
	AGG_LAST,
	AGG_AVG,
	AGG_SUM,
	AGG_MIN,
	AGG_MAX,
} Aggregation;

/* Open days, as their midnights on the wall clock, or open times. Ascending and distinct. */
typedef struct Calendar
{
	const int64_t *times;
	int count;
	bool whole_days;
} Calendar;

/* What the caller knows about the times. */
typedef struct Timing
{
	TimeKind kind;
	Zone *zone;
	Frequency frequency; /* zero: inferred */
	Aggregation agg;
	const Calendar *calendar; /* may be NULL */

	/* Zones to try when the times keep another zone's summer time. NULL past the last. */
	Zone *(*other_zone)(int index);
} Timing;

typedef enum MonthRule
{
	MONTH_DAY,			  /* that day, or the last in a shorter month */
	MONTH_WEEKDAY_BEFORE, /* the same, moved back from a weekend */
	MONTH_WEEKDAY_AFTER,  /* the same, moved on from a weekend */
	MONTH_NTH_WEEKDAY,	  /* the first `weekday` among the seven days that end on that day */
	MONTH_TWICE,		  /* that day and `second_day` */
} MonthRule;

#define MONTH_END 31

typedef struct MonthAnchor
{
	MonthRule rule;
	int day; /* 1 to MONTH_END */
	int second_day;
	int weekday;
	int shift; /* days added afterwards: the rule holds in a zone across midnight from ours */
} MonthAnchor;

typedef enum GridShape
{
	GRID_NONE,
	GRID_EVEN,	 /* origin + slot * step.span */
	GRID_WEEKLY, /* the same openings in each week from origin */
	GRID_MONTHS, /* an anchor in every step.months-th month, at the time of day `origin` */
	GRID_LISTED, /* the openings themselves */
} GridShape;

typedef struct Grid
{
	GridShape shape;
	Frequency step;
	Zone *clock; /* the grid is laid on this zone's wall clock */
	int64_t origin;
	bool drifts; /* the times may wander away from the origin's phase */
	bool floors; /* a slot holds all times up to the next, not the nearest ones */

	const int64_t *openings; /* ascending */
	int opening_count;
	int openings_a_day;

	int64_t first_month;
	MonthAnchor anchor;
} Grid;

/* The grid of ascending, distinct times. Its shape is GRID_NONE if they have no regular spacing. */
Grid infer_grid(const int64_t *times, int count, const Timing *timing, Arena *arena);

int64_t slot_time(const Grid *grid, int64_t slot);
int64_t slot_wall(const Grid *grid, int64_t slot); /* the same, on the grid's clock */

/* The slot of each of some ascending times, and how far the time is past it. */
void find_slots(const Grid *grid, const int64_t *times, int count, int64_t *slots, int64_t *errors);

/* The day on which the anchor falls in a month. */
int64_t anchor_day(const MonthAnchor *anchor, int64_t month);

/* The usual distance between neighbouring slots. */
int64_t grid_spacing(const Grid *grid);

/* As ForecastCase.periods. */
void grid_periods(const Grid *grid, TimeKind kind, double periods[MAX_PERIODS]);

/* In words, such as "Mon-Fri 09:30-15:30" or "month end". */
char *describe_grid(const Grid *grid, const Timing *timing, Arena *arena);

/* The start of the bucket of timing->frequency that holds `time`. */
int64_t bucket_start(const Timing *timing, int64_t time);

#endif
