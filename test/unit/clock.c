/* The calendar arithmetic against the C library's. */
#include <time.h>

#include "check.h"
#include "series/clock.h"

#define DAYS_FROM_1970 10957

int
main(void)
{
	int wrong_months = 0, wrong_starts = 0, wrong_weekdays = 0;

	for (int64_t day = -2400000; day<46000000; day += day> - 200000 && day < 200000 ? 1 : 997)
	{
		time_t seconds = (day + DAYS_FROM_1970) * 86400;
		struct tm date;

		gmtime_r(&seconds, &date);

		int64_t month = (date.tm_year - 100) * 12 + date.tm_mon;

		wrong_months += month_of_day(day) != month;
		wrong_starts += first_day_of_month(month) != day - date.tm_mday + 1;
		wrong_weekdays += weekday_of(day) != (date.tm_wday + 6) % 7;
	}
	check(wrong_months == 0, "each day is in its month");
	check(wrong_starts == 0, "each month starts on its day");
	check(wrong_weekdays == 0, "each day has its weekday");
	return checks_done();
}
