#include "series/dates.h"

#define MONDAY_TO_FRIDAY 0x1f
#define MARCH 2
#define NOVEMBER 10

/* The last days of a month that are counted back from its end. */
#define CLOSING_DAYS 4

/* From Carnival to Corpus Christi, and from the eve of Thanksgiving to the Monday after. */
#define FIRST_BY_EASTER (-52)
#define LAST_BY_EASTER 61
#define FIRST_BY_THANKSGIVING (-1)
#define LAST_BY_THANKSGIVING 4

#define FIRST_MONDAY (A_MONDAY / ONE_DAY)

/* How many of the weekdays have come from the first Monday to before this day. */
static int64_t
number_of_day(unsigned weekdays, int64_t day)
{
	return floor_div(day - FIRST_MONDAY, 7) * __builtin_popcount(weekdays) +
		   __builtin_popcount(weekdays & ((1u << weekday_of(day)) - 1));
}

int64_t
day_of_step(const ForecastCase *item, int step)
{
	unsigned weekdays = item->dates.weekdays;
	int count = __builtin_popcount(weekdays);
	int64_t number = item->dates.last - (item->length - 1) + step;

	for (int64_t before = floor_mod(number, count); before > 0; before--)
		weekdays &= weekdays - 1;
	return FIRST_MONDAY + 7 * floor_div(number, count) + __builtin_ctz(weekdays);
}

int
step_of_day(const ForecastCase *item, int64_t day)
{
	if (!(item->dates.weekdays >> weekday_of(day) & 1))
		return NO_STEP;
	return (int) (number_of_day(item->dates.weekdays, day) - item->dates.last) + item->length - 1;
}

Dates
grid_dates(const Grid *grid, TimeKind kind, int64_t last_slot)
{
	int count = grid->shape == GRID_WEEKLY ? grid->opening_count : grid->shape == GRID_EVEN ? 7 : 0;
	unsigned weekdays = 0;

	if (grid->shape == GRID_MONTHS && grid->step.months == 1 && grid->anchor.rule != MONTH_TWICE)
		return (Dates){.last = grid->first_month + last_slot, .monthly = true};
	if (kind == TIME_INTEGER || grid->step.span != ONE_DAY)
		return (Dates){0};
	for (int back = 0; back < count; back++)
		weekdays |= 1u << weekday_of(floor_div(slot_wall(grid, last_slot - back), ONE_DAY));
	return (Dates){weekdays,
				   .last = number_of_day(weekdays, floor_div(slot_wall(grid, last_slot), ONE_DAY))};
}

double *
working_days(const ForecastCase *item, Arena *arena)
{
	double *counts = NEW(arena, double, item->length + item->horizon);
	int64_t month = item->dates.last - (item->length - 1);
	int64_t before = number_of_day(MONDAY_TO_FRIDAY, first_day_of_month(month));

	for (int t = 0; t < item->length + item->horizon; t++)
	{
		int64_t through = number_of_day(MONDAY_TO_FRIDAY, first_day_of_month(++month));

		counts[t] = (double) (through - before);
		before = through;
	}
	return counts;
}

/* The Sunday after the full moon of the Gregorian tables, which falls from 21 March on. */
static int64_t
easter(int64_t turn)
{
	int64_t year = 2000 + turn, century = floor_div(year, 100), golden = floor_mod(year, 19);
	int64_t wait = floor_mod(
		19 * golden + 15 + century - floor_div(century, 4) - floor_div(8 * century + 13, 25), 30);
	int64_t moon = first_day_of_month(12 * turn + MARCH) + 20 + wait -
				   (wait == 29 || (wait == 28 && golden > 10));

	return moon + 7 - (weekday_of(moon) + 1) % 7;
}

int64_t
turn_of_step(const ForecastCase *item, Turn turn, int step)
{
	return floor_div(month_of_day(day_of_step(item, step)), turn);
}

int64_t
occasion_day(const Occasion *occasion, int64_t turn)
{
	if (occasion->easter)
		return easter(turn) + occasion->anchor.shift;
	return anchor_day(&occasion->anchor, occasion->turn * turn + occasion->month);
}

static int
add_feasts(int64_t day, Occasion *found)
{
	static const Occasion feasts[] = {
		{EACH_YEAR, .easter = true},
		{EACH_YEAR, NOVEMBER, .anchor = {MONTH_NTH_WEEKDAY, 28, .weekday = THURSDAY}}};
	static const int reach[][2] = {{FIRST_BY_EASTER, LAST_BY_EASTER},
								   {FIRST_BY_THANKSGIVING, LAST_BY_THANKSGIVING}};

	for (int i = 0; i < COUNT_OF(feasts); i++)
	{
		*found = feasts[i];
		found->anchor.shift =
			(int) (day - occasion_day(found, floor_div(month_of_day(day), EACH_YEAR)));
		if (found->anchor.shift >= reach[i][0] && found->anchor.shift <= reach[i][1])
			return 1;
	}
	return 0;
}

int
occasions_of_day(Turn turn, int64_t day, Occasion found[MOST_OCCASIONS_OF_A_DAY])
{
	bool yearly = turn == EACH_YEAR;
	int64_t month = month_of_day(day);
	int date = day_of_month(day);
	int left = (int) (first_day_of_month(month + 1) - day) - 1;
	int weekday = weekday_of(day), count = 0, feasts = yearly ? add_feasts(day, found) : 0;
	MonthAnchor anchors[MOST_OCCASIONS_OF_A_DAY];

	if (!yearly && left < CLOSING_DAYS)
		anchors[count++] = (MonthAnchor){MONTH_DAY, MONTH_END, .shift = -left};
	anchors[count++] = (MonthAnchor){MONTH_DAY, .day = date};

	/* Payments that are due on a weekend are made on the Friday before or the Monday after. */
	for (int moved = 0; !yearly && weekday <= FRIDAY && moved <= 2; moved++)
	{
		if ((moved == 0 || weekday == FRIDAY) && moved <= left)
			anchors[count++] = (MonthAnchor){MONTH_WEEKDAY_BEFORE,
											 .day = moved == left ? MONTH_END : date + moved};
		if ((moved == 0 || weekday == MONDAY) && moved < date)
			anchors[count++] = (MonthAnchor){MONTH_WEEKDAY_AFTER, .day = date - moved};
	}
	if (left < 7)
		anchors[count++] = (MonthAnchor){MONTH_NTH_WEEKDAY, MONTH_END, .weekday = weekday};
	if (date <= 28)
		anchors[count++] = (MonthAnchor){MONTH_NTH_WEEKDAY, ROUND_UP(date, 7), .weekday = weekday};
	for (int i = 0; i < count; i++)
		found[feasts + i] = (Occasion){turn, (int) floor_mod(month, turn), .anchor = anchors[i]};
	return feasts + count;
}
