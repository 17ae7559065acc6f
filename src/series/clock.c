/* The Gregorian calendar, and the way back from a wall clock to an instant. */
#include "series/clock.h"

#include <inttypes.h>

/* Years here start in March, which puts the leap day last. */
#define DAYS_BEFORE_MARCH 60
#define DAYS_IN_400_YEARS 146097
#define MONTHS_IN_400_YEARS 4800

int64_t
instant_of(Zone *zone, int64_t wall)
{
	if (!zone)
		return wall;

	int64_t guess = wall - zone->latest.offset;

	if (guess - ONE_DAY >= zone->latest.from && guess + ONE_DAY < zone->latest.until)
		return guess;
	zone->latest = zone->span_at(zone, guess);
	return zone->resolve(zone, wall);
}

int
count_through(const int64_t *times, int count, int64_t time)
{
	int low = 0;

	while (low < count)
	{
		int middle = low + (count - low) / 2;

		if (times[middle] <= time)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int64_t
first_day_of_month(int64_t month)
{
	int64_t year = floor_div(month - 2, 12);
	int64_t leap_days = floor_div(year, 4) - floor_div(year, 100) + floor_div(year, 400);

	/* From March on, every five months have 153 days. */
	return DAYS_BEFORE_MARCH + 365 * year + leap_days + (153 * floor_mod(month - 2, 12) + 2) / 5;
}

int64_t
month_of_day(int64_t day)
{
	int64_t month = floor_div(day * MONTHS_IN_400_YEARS, DAYS_IN_400_YEARS);

	if (day < first_day_of_month(month))
		return month - 1;
	return month + (day >= first_day_of_month(month + 1));
}

int
day_of_month(int64_t day)
{
	return (int) (day - first_day_of_month(month_of_day(day))) + 1;
}

int
weekday_of(int64_t day)
{
	return (int) floor_mod(day - A_MONDAY / ONE_DAY, 7);
}

char *
time_text(Arena *arena, TimeKind kind, Zone *zone, int64_t time)
{
	if (kind == TIME_INTEGER)
		return arena_printf(arena, "%" PRId64, time);

	int64_t wall = kind == TIME_INSTANT ? wall_time(zone, time) : time;
	int64_t day = floor_div(wall, ONE_DAY);
	int64_t month = month_of_day(day);
	int seconds = (int) (floor_mod(wall, ONE_DAY) / ONE_SECOND);
	int fraction = (int) floor_mod(wall, ONE_SECOND);
	int offset = (int) ((wall - time) / ONE_MINUTE);
	int distance = offset < 0 ? -offset : offset;
	TextBuffer text = {.arena = arena};

	buffer_printf(&text, "%04d-%02d-%02d", (int) (2000 + floor_div(month, 12)),
				  (int) floor_mod(month, 12) + 1, day_of_month(day));
	if (kind == TIME_DATE)
		return text.data;
	buffer_printf(&text, " %02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
	if (fraction)
		buffer_printf(&text, ".%06d", fraction);
	if (kind == TIME_INSTANT)
		buffer_printf(&text, "%c%02d", offset < 0 ? '-' : '+', distance / 60);
	if (distance % 60)
		buffer_printf(&text, ":%02d", distance % 60);
	return text.data;
}
