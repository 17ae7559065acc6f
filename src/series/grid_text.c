/* A grid's pattern in words. */
#include "series/grid.h"

#define MAX_RANGES_SHOWN 6

static const char *const weekdays[] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};

static void
append_time_of_day(TextBuffer *text, int64_t time)
{
	int seconds = (int) (floor_mod(time, ONE_DAY) / ONE_SECOND);

	buffer_printf(text, "%02d:%02d", seconds / 3600, seconds / 60 % 60);
	if (seconds % 60)
		buffer_printf(text, ":%02d", seconds % 60);
}

/* The openings from `first` to before `end` as ranges, such as "09:00-11:30, 12:30-15:00". */
static void
append_hours(TextBuffer *text, const Grid *grid, int first, int end)
{
	for (int ranges = 0; first < end; ranges++)
	{
		int last = first;

		while (last + 1 < end && grid->openings[last + 1] - grid->openings[last] <= grid->step.span)
			last++;
		buffer_printf(text, ranges ? ", " : " ");
		if (ranges == MAX_RANGES_SHOWN)
		{
			buffer_printf(text, "...");
			return;
		}
		append_time_of_day(text, grid->openings[first]);
		if (last > first)
		{
			buffer_printf(text, "-");
			append_time_of_day(text, grid->openings[last]);
		}
		first = last + 1;
	}
}

/* starts[d] indexes the first opening of weekday d. */
static bool
same_hours(const Grid *grid, const int *starts, int one, int other)
{
	int count = starts[one + 1] - starts[one];

	if (count != starts[other + 1] - starts[other])
		return false;
	for (int i = 0; i < count; i++)
		if ((grid->openings[starts[one] + i] - grid->openings[starts[other] + i]) % ONE_DAY)
			return false;
	return true;
}

static void
append_week(TextBuffer *text, const Grid *grid)
{
	bool hours = grid->step.span < ONE_DAY;
	int starts[8];

	for (int day = 0; day <= 7; day++)
		starts[day] = count_through(grid->openings, grid->opening_count, day * ONE_DAY - 1);

	/* A week that runs on from Sunday to Monday is told from Sunday or earlier. */
	int begin = 7;

	while (begin > 0 && same_hours(grid, starts, begin - 1, 0))
		begin--;
	for (int day = begin; day < begin + 7;)
	{
		int first = day % 7, length = 1;

		while (day + length < begin + 7 && same_hours(grid, starts, first, (day + length) % 7))
			length++;
		day += length;
		if (starts[first] == starts[first + 1])
			continue;
		buffer_printf(text, "%s%s", !text->size ? "" : hours ? "; " : ", ", weekdays[first]);
		if (length > 1)
			buffer_printf(text, "-%s", weekdays[(day - 1) % 7]);
		if (hours)
			append_hours(text, grid, starts[first], starts[first + 1]);
	}
}

static void
append_anchor(TextBuffer *text, const MonthAnchor *anchor)
{
	static const char *const ordinals[] = {"first", "second", "third", "fourth", "last"};

	if (anchor->rule == MONTH_NTH_WEEKDAY)
		buffer_printf(text, "%s %s of the month", ordinals[(anchor->day - 1) / 7],
					  weekdays[anchor->weekday]);
	else if (anchor->rule == MONTH_TWICE)
		buffer_printf(text, "days %d and %d of the month", anchor->day, anchor->second_day);
	else if (anchor->rule == MONTH_WEEKDAY_BEFORE && anchor->day == MONTH_END)
		buffer_printf(text, "last weekday of the month");
	else if (anchor->rule == MONTH_WEEKDAY_AFTER && anchor->day == 1)
		buffer_printf(text, "first weekday of the month");
	else if (anchor->rule != MONTH_DAY)
		buffer_printf(text, "day %d of the month or the weekday %s", anchor->day,
					  anchor->rule == MONTH_WEEKDAY_BEFORE ? "before" : "after");
	else if (anchor->day == 1 || anchor->day == MONTH_END)
		buffer_printf(text, "month %s", anchor->day == 1 ? "start" : "end");
	else
		buffer_printf(text, "day %d of the month", anchor->day);
	if (anchor->shift)
		buffer_printf(text, ", a day %s", anchor->shift < 0 ? "earlier" : "later");
}

char *
describe_grid(const Grid *grid, const Timing *timing, Arena *arena)
{
	TextBuffer text = {.arena = arena};
	bool timed = timing->kind != TIME_INTEGER;
	bool on_a_clock = grid->shape != GRID_EVEN || (timed && grid->step.span % ONE_DAY == 0);
	Zone *expected = timing->kind == TIME_INSTANT ? timing->zone : NULL;

	if (grid->shape == GRID_WEEKLY)
		append_week(&text, grid);
	else if (grid->shape == GRID_MONTHS)
		append_anchor(&text, &grid->anchor);
	else if (grid->shape == GRID_LISTED)
		return arena_printf(arena, "calendar");
	else if (timed && grid->step.span % ONE_WEEK == 0)
		buffer_printf(&text, "%s", weekdays[weekday_of(floor_div(grid->origin, ONE_DAY))]);
	else if (!timed)
		buffer_printf(&text, "every %lld", (long long) grid->step.span);
	else
		buffer_printf(&text, "continuous");
	if (grid->clock != expected && (grid->clock || on_a_clock))
		buffer_printf(&text, " (clock of %s)", grid->clock ? grid->clock->name : "UTC");
	return text.data;
}
