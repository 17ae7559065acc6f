/* From slots to times and back, for each shape of grid. */
#include "series/grid.h"

#include <stdlib.h>

#define SHORTEST_MONTH 28
#define DAYS_A_YEAR 365.25

int64_t
anchor_day(const MonthAnchor *anchor, int64_t month)
{
	int64_t day = first_day_of_month(month) + anchor->day - 1;

	if (anchor->day > SHORTEST_MONTH)
		day = LESSER(day, first_day_of_month(month + 1) - 1);

	int weekday = weekday_of(day);

	if (anchor->rule == MONTH_WEEKDAY_BEFORE && weekday >= SATURDAY)
		day -= weekday - SATURDAY + 1;
	else if (anchor->rule == MONTH_WEEKDAY_AFTER && weekday >= SATURDAY)
		day += 7 - weekday;
	else if (anchor->rule == MONTH_NTH_WEEKDAY)
		day -= floor_mod(weekday - anchor->weekday, 7);
	return day + anchor->shift;
}

static int64_t
month_slot_day(const Grid *grid, int64_t slot)
{
	if (grid->anchor.rule != MONTH_TWICE)
		return anchor_day(&grid->anchor, grid->first_month + slot * grid->step.months);

	MonthAnchor half = {.day = floor_mod(slot, 2) ? grid->anchor.second_day : grid->anchor.day};

	return anchor_day(&half, grid->first_month + floor_div(slot, 2));
}

int64_t
slot_wall(const Grid *grid, int64_t slot)
{
	int64_t count = grid->opening_count;

	switch (grid->shape)
	{
		case GRID_WEEKLY:
			return grid->origin + floor_div(slot, count) * ONE_WEEK +
				   grid->openings[floor_mod(slot, count)];
		case GRID_MONTHS:
			return grid->origin + month_slot_day(grid, slot) * ONE_DAY;
		case GRID_LISTED:
		{
			int64_t listed = GREATER(0, LESSER(slot, count - 1));

			return grid->origin + grid->openings[listed] + (slot - listed) * grid->step.span;
		}
		default:
			return grid->origin + slot * grid->step.span;
	}
}

int64_t
slot_time(const Grid *grid, int64_t slot)
{
	return instant_of(grid->clock, slot_wall(grid, slot));
}

/* The last slot at or before a time on the grid's clock. */
static int64_t
slot_before(const Grid *grid, int64_t wall)
{
	int64_t since = wall - grid->origin;

	switch (grid->shape)
	{
		case GRID_WEEKLY:
			return floor_div(since, ONE_WEEK) * grid->opening_count - 1 +
				   count_through(grid->openings, grid->opening_count, floor_mod(since, ONE_WEEK));
		case GRID_MONTHS:
		{
			/* An anchor may be moved into the month before its own. */
			int64_t months = month_of_day(floor_div(since, ONE_DAY)) + 1 - grid->first_month;
			int64_t slot = grid->anchor.rule == MONTH_TWICE ? 2 * months
															: floor_div(months, grid->step.months);

			while (slot_wall(grid, slot) > wall)
				slot--;
			return slot;
		}
		case GRID_LISTED:
			return count_through(grid->openings, grid->opening_count, since) - 1;
		default:
			return floor_div(since, grid->step.span);
	}
}

static int64_t
slot_at(const Grid *grid, int64_t wall, int64_t *error)
{
	int64_t slot = slot_before(grid, wall);
	int64_t past = wall - slot_wall(grid, slot);

	*error = grid->floors ? 0 : past;
	if (*error == 0)
		return slot;

	int64_t short_of = slot_wall(grid, slot + 1) - wall;

	if (short_of >= past)
		return slot;
	*error = -short_of;
	return slot + 1;
}

/* Follows the phase back from the newest time, as a loop that sleeps between readings needs. */
static void
track_slots(const Grid *grid, const int64_t *times, int count, int64_t *slots, int64_t *errors)
{
	int64_t step = grid->step.span;
	int64_t drift = 0;
	bool missed = false;

	for (int i = count - 1; i >= 0; i--)
	{
		slots[i] = slot_at(grid, wall_time(grid->clock, times[i]) - drift, &errors[i]);

		bool close = llabs(errors[i]) <= step / 4;

		drift += close ? errors[i] / 2 : missed ? errors[i] : 0;
		missed = !close && !missed;
	}
}

void
find_slots(const Grid *grid, const int64_t *times, int count, int64_t *slots, int64_t *errors)
{
	if (grid->drifts)
	{
		track_slots(grid, times, count, slots, errors);
		return;
	}
	for (int i = 0; i < count; i++)
	{
		int64_t wall = wall_time(grid->clock, times[i]);

		errors[i] = 0;
		if (i > 0 && wall == slot_wall(grid, slots[i - 1] + 1))
			slots[i] = slots[i - 1] + 1;
		else
			slots[i] = slot_at(grid, wall, &errors[i]);
	}
}

int64_t
grid_spacing(const Grid *grid)
{
	if (grid->shape != GRID_MONTHS)
		return grid->step.span;
	return (grid->anchor.rule == MONTH_TWICE ? 15 : 31) * ONE_DAY * grid->step.months;
}

void
grid_periods(const Grid *grid, TimeKind kind, double periods[MAX_PERIODS])
{
	double hour = 0, day = 0, week = 0, year = 0;

	if (grid->shape == GRID_MONTHS)
		year = (grid->anchor.rule == MONTH_TWICE ? 24.0 : 12.0) / grid->step.months;
	else if (grid->shape == GRID_WEEKLY)
	{
		day = grid->openings_a_day;
		week = grid->opening_count;
		year = week * DAYS_A_YEAR / 7;
	}
	else if (grid->shape == GRID_EVEN && kind != TIME_INTEGER)
	{
		day = (double) ONE_DAY / (double) grid->step.span;
		hour = grid->step.span <= ONE_MINUTE ? day / 24 : 0;
		week = grid->step.span <= ONE_DAY ? day * 7 : 0;
		year = day * DAYS_A_YEAR;
	}

	double cycles[] = {hour, day, week, year};
	int found = 0;

	periods[0] = periods[1] = 0;
	for (int i = 0; i < COUNT_OF(cycles) && found < MAX_PERIODS; i++)
		if (cycles[i] >= 2 && (found == 0 || cycles[i] > periods[found - 1]))
			periods[found++] = cycles[i];
}

int64_t
bucket_start(const Timing *timing, int64_t time)
{
	Frequency size = timing->frequency;
	Zone *zone = timing->kind == TIME_INSTANT ? timing->zone : NULL;
	int64_t wall = wall_time(zone, time);

	if (size.months)
	{
		int64_t month = month_of_day(floor_div(wall, ONE_DAY));

		return instant_of(zone,
						  first_day_of_month(month - floor_mod(month, size.months)) * ONE_DAY);
	}
	if (ONE_DAY % size.span != 0 && size.span % ONE_DAY != 0)
		return time - floor_mod(time - A_MONDAY, size.span);

	int64_t into = floor_mod(wall - A_MONDAY, size.span);

	/* An hour that the clocks repeat is two buckets, but part of one longer bucket. */
	return ONE_HOUR % size.span == 0 ? time - into : instant_of(zone, wall - into);
}
