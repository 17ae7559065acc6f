/* Occasions against a calendar, and steps against days counted one by one. */
#include "series/dates.h"
#include "check.h"

typedef struct Date
{
	int year, month, day;
} Date;

/* From python-dateutil: the earliest and latest, and the years in which the moon is put back. */
static const Date easters[] = {{1818, 3, 22}, {1943, 4, 25}, {1954, 4, 18}, {1981, 4, 19},
							   {2000, 4, 23}, {2008, 3, 23}, {2024, 3, 31}, {2025, 4, 20},
							   {2038, 4, 25}, {2049, 4, 18}, {2076, 4, 19}, {2100, 3, 28},
							   {2285, 3, 22}};

static void
check_easter(void)
{
	for (const Date *date = easters; date < easters + COUNT_OF(easters); date++)
		check(occasion_day(&(Occasion){EACH_YEAR, .easter = true}, date->year - 2000) ==
				  first_day_of_month(12 * (date->year - 2000) + date->month - 1) + date->day - 1,
			  "Easter of %d", date->year);
}

static void
check_steps(void)
{
	int wrong = 0;

	for (unsigned weekdays = 1; weekdays < 1 << 7; weekdays++)
	{
		ForecastCase item = {.length = 50, .dates = {weekdays, .last = 20}};
		int64_t day = day_of_step(&item, 0);

		for (int step = 0; step < 100; day++)
			if (weekdays >> weekday_of(day) & 1)
			{
				wrong += day_of_step(&item, step) != day || step_of_day(&item, day) != step;
				step++;
			}
			else
				wrong += step_of_day(&item, day) != NO_STEP;
	}
	check(wrong == 0, "steps are the series' days of the week, in order");
}

static void
check_suggestions(Turn turn)
{
	ForecastCase item = {.length = 1, .dates = {.weekdays = 0x7f}};
	int wrong = 0;

	for (int step = -5000; step < 6000; step++)
	{
		Occasion found[MOST_OCCASIONS_OF_A_DAY];
		int64_t day = day_of_step(&item, step);
		int count = occasions_of_day(turn, day, found);

		wrong += count < 1 || count > MOST_OCCASIONS_OF_A_DAY;
		for (int i = 0; i < count; i++)
			wrong += occasion_day(&found[i], turn_of_step(&item, turn, step)) != day;
	}
	check(wrong == 0, "each occasion of a day, every %d months, falls on it", turn);
}

int
main(void)
{
	check_easter();
	check_steps();
	check_suggestions(EACH_MONTH);
	check_suggestions(EACH_QUARTER);
	check_suggestions(EACH_YEAR);
	return checks_done();
}
