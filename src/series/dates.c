#include "series/dates.h"

#define THURSDAY 3
#define FRIDAY 4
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

	if (kind == TIME_INTEGER || grid->step.span != ONE_DAY)
		return (Dates){0};
	for (int back = 0; back < count; back++)
		weekdays |= 1u << weekday_of(floor_div(slot_wall(grid, last_slot - back), ONE_DAY));
	return (Dates){weekdays,
				   number_of_day(weekdays, floor_div(slot_wall(grid, last_slot), ONE_DAY))};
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

static int64_t
turn_of_day(bool yearly, int64_t day)
{
	return yearly ? floor_div(month_of_day(day), 12) : month_of_day(day);
}

int64_t
turn_of_step(const ForecastCase *item, bool yearly, int step)
{
	return turn_of_day(yearly, day_of_step(item, step));
}

int64_t
occasion_day(const Occasion *occasion, int64_t turn)
{
	if (occasion->recurs == EACH_EASTER)
		return easter(turn) + occasion->anchor.shift;
	return anchor_day(&occasion->anchor,
					  occasion->recurs == EACH_YEAR ? 12 * turn + occasion->month : turn);
}

static int
add_feasts(int64_t day, Occasion *found)
{
	Occasion feasts[] = {{.recurs = EACH_EASTER},
						 {EACH_YEAR, {MONTH_NTH_WEEKDAY, 28, .weekday = THURSDAY}, NOVEMBER}};
	static const int reach[][2] = {{FIRST_BY_EASTER, LAST_BY_EASTER},
								   {FIRST_BY_THANKSGIVING, LAST_BY_THANKSGIVING}};

	for (int i = 0; i < COUNT_OF(feasts); i++)
	{
		*found = feasts[i];
		found->anchor.shift = (int) (day - occasion_day(found, turn_of_day(true, day)));
		if (found->anchor.shift >= reach[i][0] && found->anchor.shift <= reach[i][1])
			return 1;
	}
	return 0;
}

int
occasions_of_day(bool yearly, int64_t day, Occasion found[MOST_OCCASIONS_OF_A_DAY])
{
	int64_t month = month_of_day(day);
	int date = (int) (day - first_day_of_month(month)) + 1;
	int left = (int) (first_day_of_month(month + 1) - day) - 1;
	int weekday = weekday_of(day), count = 0, feasts = yearly ? add_feasts(day, found) : 0;
	MonthAnchor anchors[MOST_OCCASIONS_OF_A_DAY];

	if (!yearly && left < CLOSING_DAYS)
		anchors[count++] = (MonthAnchor){MONTH_DAY, 31, .shift = -left};
	anchors[count++] = (MonthAnchor){MONTH_DAY, .day = date};

	/* Payments that are due on a weekend are made on the Friday before or the Monday after. */
	for (int moved = 0; !yearly && weekday <= FRIDAY && moved <= 2; moved++)
	{
		if ((moved == 0 || weekday == FRIDAY) && moved <= left)
			anchors[count++] =
				(MonthAnchor){MONTH_WEEKDAY_BEFORE, .day = moved == left ? 31 : date + moved};
		if ((moved == 0 || weekday == 0) && moved < date)
			anchors[count++] = (MonthAnchor){MONTH_WEEKDAY_AFTER, .day = date - moved};
	}
	if (left < 7)
		anchors[count++] = (MonthAnchor){MONTH_NTH_WEEKDAY, 31, .weekday = weekday};
	if (date <= 28)
		anchors[count++] = (MonthAnchor){MONTH_NTH_WEEKDAY, ROUND_UP(date, 7), .weekday = weekday};
	for (int i = 0; i < count; i++)
		found[feasts + i] =
			(Occasion){yearly ? EACH_YEAR : EACH_MONTH, anchors[i], (int) floor_mod(month, 12)};
	return feasts + count;
}
