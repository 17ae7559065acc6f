/* The labels that a reader sees on a chart's axes. */
#include <float.h>

#include "base/arena.h"
#include "check.h"
#include "series/axis.h"

#define HOUR INT64_C(3600000000)
#define DAY (24 * HOUR)
#define START_OF_2024 (8766 * DAY)

static Arena *arena;

static void
check_labels(Axis axis, const char *expected)
{
	TextBuffer labels = {.arena = arena};
	bool in_place = true;

	buffer_append(&labels, "", 0);
	for (int i = 0; i < axis.count; i++)
	{
		buffer_printf(&labels, "%s%s", i ? "|" : "", axis.ticks[i].label);
		in_place &= axis.ticks[i].position >= 0 && axis.ticks[i].position <= 1;
	}
	check(in_place && !strcmp(labels.data, expected), "%s", labels.data);
}

static void
check_values(double low, double high, const char *expected)
{
	check_labels(value_axis(padded_range((ValueRange){low, high})), expected);
}

static void
check_times(int64_t first, int64_t step, int count, bool is_clock, const char *expected)
{
	int64_t *times = NEW(arena, int64_t, count);

	for (int i = 0; i < count; i++)
		times[i] = first + i * step;
	check_labels(time_axis(times, count, is_clock, 70), expected);
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);

	check_values(3, 97, "0|20|40|60|80|100");
	check_values(-0.11, 0.12, "-0.10|-0.05|0.00|0.05|0.10");
	check_values(0, 0, "-1.0|-0.5|0.0|0.5|1.0");
	check_values(42, 42, "40|41|42|43|44");
	check_values(1e12, 1e12 + 120, "1000000000000|1000000000050|1000000000100");
	check_values(1e-12, 2.2e-12, "1e-12|1.5e-12|2e-12");
	check_values(1e200, 4e200, "1e+200|2e+200|3e+200|4e+200");
	check_values(-DBL_MAX, DBL_MAX, "-1e+308|0|1e+308");

	check_times(START_OF_2024, DAY, 130, true, "2024-01|2024-02|2024-03|2024-04|2024-05");
	check_times(START_OF_2024 + DAY, DAY, 25, true, "2024-01-08|2024-01-15|2024-01-22");
	check_times(START_OF_2024 + 9 * HOUR, HOUR, 24, true,
				"2024-01-01 12:00|18:00|2024-01-02|06:00");
	check_times(-36600 * DAY, 365 * DAY, 40, true, "1900|1905|1910|1915|1920|1925|1930|1935");
	check_times(-12, 1, 60, false, "-10|-5|0|5|10|15|20|25|30|35|40|45");
	check_times(INT64_MAX - 99, 1, 100, false, "9223372036854775750|9223372036854775800");

	arena_destroy(arena);
	return checks_done();
}
