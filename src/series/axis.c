/* Ticks at round numbers, and at the turns of the clock and the calendar. */
#include "series/axis.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "series/clock.h"

#define UNIX_TIME_OF_2000 946684800
#define VALUE_TICKS 6
#define LABEL_GAP 3

/* Ticks go where a multiple of this many months, or else of these units, has just passed. */
typedef struct Spacing
{
	int64_t units;
	int months;
} Spacing;

static const int64_t clock_steps[] = {1,		  1000,			  10000,		   100000,
									  ONE_SECOND, 5 * ONE_SECOND, 15 * ONE_SECOND, 30 * ONE_SECOND,
									  ONE_MINUTE, 5 * ONE_MINUTE, 15 * ONE_MINUTE, 30 * ONE_MINUTE,
									  ONE_HOUR,	  3 * ONE_HOUR,	  6 * ONE_HOUR,	   12 * ONE_HOUR,
									  ONE_DAY,	  2 * ONE_DAY,	  ONE_WEEK,		   2 * ONE_WEEK};
static const int month_steps[] = {1, 3, 6, 12, 24, 60, 120, 240, 600, 2400, 12000, 120000};

ValueRange
padded_range(ValueRange range)
{
	double size = fmax(fabs(range.low), fabs(range.high));
	double margin = range.high / 16 - range.low / 16;

	if (margin < size * 1e-15 || margin < 1e-300)
		margin = size < 1e-290 ? 1 : size / 16;
	return (ValueRange){fmax(range.low - margin, -DBL_MAX), fmin(range.high + margin, DBL_MAX)};
}

/* Halves keep the widest range finite. */
double
position_in_range(ValueRange range, double value)
{
	return (value / 2 - range.low / 2) / (range.high / 2 - range.low / 2);
}

Axis
value_axis(ValueRange range)
{
	double least_step = range.high / VALUE_TICKS - range.low / VALUE_TICKS;
	int exponent = (int) floor(log10(least_step));
	double leading = least_step / pow(10, exponent);

	exponent += leading > 5;

	double step = pow(10, exponent) * (leading > 5 ? 1 : leading > 2 ? 5 : 2);
	int magnitude = (int) floor(log10(fmax(fabs(range.low), fabs(range.high))));
	bool is_plain = magnitude >= -4 && (magnitude < 9 || exponent < 6);
	int64_t first = (int64_t) ceil(range.low / step);
	Axis axis = {0};

	for (; axis.count < MAX_TICKS; axis.count++)
	{
		Tick *tick = &axis.ticks[axis.count];
		double value = (double) (first + axis.count) * step;

		if (value > range.high)
			break;
		tick->position = position_in_range(range, value);
		if (is_plain)
			snprintf(tick->label, sizeof tick->label, "%.*f", GREATER(0, -exponent), value);
		else
			snprintf(tick->label, sizeof tick->label, "%.*g", magnitude - exponent + 1, value);
	}
	return axis;
}

static int64_t
period_of(int64_t time, Spacing spacing, bool is_clock)
{
	if (spacing.months)
		return floor_div(month_of_day(floor_div(time, ONE_DAY)), spacing.months);
	return floor_div(is_clock ? time - A_MONDAY : time, spacing.units);
}

/* The first tick of each day carries the date. */
static const char *
clock_format(Spacing spacing, bool is_midnight, bool is_new_day)
{
	if (spacing.months)
		return spacing.months >= 12 ? "%Y" : "%Y-%m";
	if (spacing.units >= ONE_DAY || is_midnight)
		return "%Y-%m-%d";
	if (spacing.units >= ONE_MINUTE)
		return is_new_day ? "%Y-%m-%d %H:%M" : "%H:%M";
	return is_new_day ? "%Y-%m-%d %H:%M:%S" : "%H:%M:%S";
}

static void
label_clock(Tick *tick, int64_t clock, Spacing spacing, bool is_new_day)
{
	time_t seconds = floor_div(clock, ONE_SECOND) + UNIX_TIME_OF_2000;
	struct tm fields;
	int fraction = (int) floor_mod(clock, ONE_SECOND);
	const char *format = clock_format(spacing, clock % ONE_DAY == 0, is_new_day);
	size_t size = strftime(tick->label, sizeof tick->label, format, gmtime_r(&seconds, &fields));

	if (fraction && !spacing.months && spacing.units < ONE_SECOND)
		snprintf(tick->label + size, sizeof tick->label - size, ".%0*d", fraction % 1000 ? 6 : 3,
				 fraction % 1000 ? fraction : fraction / 1000);
}

/* False if the labels would crowd each other. Closed hours and days may cost a few their place. */
static bool
place_ticks(Axis *axis, const int64_t *times, int count, bool is_clock, int columns,
			Spacing spacing)
{
	int64_t labelled_day = INT64_MIN;
	double free_from = -INFINITY;
	bool may_skip = is_clock && !spacing.months && spacing.units < ONE_WEEK;
	int skipped = 0;

	axis->count = 0;
	for (int i = 0; i < count; i++)
	{
		/* The first time gets a tick only if a period starts exactly there. */
		int64_t before = i ? times[i - 1] : GREATER(times[0], INT64_MIN + 1) - 1;

		if (period_of(times[i], spacing, is_clock) <= period_of(before, spacing, is_clock))
			continue;
		if (axis->count == MAX_TICKS)
			return false;

		Tick *tick = &axis->ticks[axis->count];

		tick->position = (double) i / GREATER(count - 1, 1);
		if (is_clock)
			label_clock(tick, times[i], spacing, floor_div(times[i], ONE_DAY) != labelled_day);
		else
			snprintf(tick->label, sizeof tick->label, "%" PRId64, times[i]);

		double half_width = (double) (strlen(tick->label) + LABEL_GAP) / 2;

		if (tick->position * columns - half_width < free_from)
		{
			skipped++;
			continue;
		}
		axis->count++;
		labelled_day = floor_div(times[i], ONE_DAY);
		free_from = tick->position * columns + half_width;
	}
	return skipped <= (may_skip ? axis->count / 3 : 0);
}

Axis
time_axis(const int64_t *times, int count, bool is_clock, int columns)
{
	static const int leading_digits[] = {1, 2, 5};
	Axis axis;

	if (is_clock)
	{
		for (int i = 0; i < COUNT_OF(clock_steps); i++)
			if (place_ticks(&axis, times, count, true, columns, (Spacing){.units = clock_steps[i]}))
				return axis;
		for (int i = 0; i < COUNT_OF(month_steps); i++)
			if (place_ticks(&axis, times, count, true, columns,
							(Spacing){.months = month_steps[i]}))
				return axis;
		return (Axis){0};
	}
	for (int64_t power = 1; power <= INT64_MAX / 10; power *= 10)
		for (int i = 0; i < COUNT_OF(leading_digits); i++)
			if (place_ticks(&axis, times, count, false, columns,
							(Spacing){.units = leading_digits[i] * power}))
				return axis;
	return (Axis){0};
}
