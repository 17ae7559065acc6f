/* Finds the day of the month that monthly, quarterly and yearly times keep to. */
#include <stdlib.h>

#include "series/fit.h"

#define MONTH_SAMPLE 48

/* A holiday next to a weekend moves a date by at most this many days. */
#define NEARBY_DAYS 4

typedef struct Search
{
	Times days;
	MonthAnchor best;
	int matches;
} Search;

/* The month whose anchor is nearest to a day. */
static int64_t
anchored_month(const MonthAnchor *anchor, int64_t day)
{
	return month_of_day(day - anchor->day + 16);
}

static int
count_near(Times days, const MonthAnchor *anchor, int tolerance)
{
	int near = 0;

	for (int i = 0; i < days.count; i++)
		near +=
			llabs(days.at[i] - anchor_day(anchor, anchored_month(anchor, days.at[i]))) <= tolerance;
	return near;
}

/* Of equally good anchors the first stays, so simpler ones are tried first. */
static void
try_anchor(Search *search, MonthAnchor anchor)
{
	if (search->matches == search->days.count)
		return;

	int matches = count_near(search->days, &anchor, 0);

	if (matches > search->matches)
	{
		search->best = anchor;
		search->matches = matches;
	}
}

static void
try_rule(Search *search, MonthRule rule, int shift)
{
	Times latest = latest_times(search->days, 4);

	try_anchor(search, (MonthAnchor){.rule = rule, .day = MONTH_END, .shift = shift});
	try_anchor(search, (MonthAnchor){.rule = rule, .day = 1, .shift = shift});
	for (int i = latest.count - 1; i >= 0 && shift == 0; i--)
		try_anchor(search, (MonthAnchor){.rule = rule, .day = day_of_month(latest.at[i])});
}

static void
try_nth_weekdays(Search *search)
{
	Times latest = latest_times(search->days, 2);

	for (int i = 0; i < latest.count; i++)
	{
		MonthAnchor anchor = {MONTH_NTH_WEEKDAY, MONTH_END, .weekday = weekday_of(latest.at[i])};

		try_anchor(search, anchor);
		anchor.day = LESSER(ROUND_UP(day_of_month(latest.at[i]), 7), MONTH_END);
		try_anchor(search, anchor);
	}
}

static Search
find_anchor(Times days, bool shifts)
{
	static const int shift_order[] = {0, -1, 1};
	Search search = {.days = days};

	for (int i = 0; i < (shifts ? COUNT_OF(shift_order) : 1); i++)
	{
		try_rule(&search, MONTH_DAY, shift_order[i]);

		/* The first weekday is the next one, and the last weekday the one before. */
		try_anchor(&search, (MonthAnchor){MONTH_WEEKDAY_AFTER, 1, .shift = shift_order[i]});
		try_rule(&search, MONTH_WEEKDAY_BEFORE, shift_order[i]);
		try_rule(&search, MONTH_WEEKDAY_AFTER, shift_order[i]);
	}
	try_nth_weekdays(&search);
	return search;
}

/* For readings taken some days either side of a date: the plain day that they centre on. */
static MonthAnchor
central_anchor(Times days, int near_day)
{
	MonthAnchor anchor = {.day = near_day};
	int64_t late = 0;

	for (int i = 0; i < days.count; i++)
		late += days.at[i] - anchor_day(&anchor, anchored_month(&anchor, days.at[i]));
	anchor.day = (int) floor_mod(near_day - 1 + round_div(late, days.count), MONTH_END) + 1;
	return anchor;
}

/* Such as the 1st and the 15th, or the 15th and the last. */
static Grid
fit_half_months(Times days)
{
	Times last = latest_times(days, 2);
	MonthAnchor halves[2] = {0};

	if (days.count < 4)
		return (Grid){0};
	for (int i = 0; i < 2; i++)
		halves[i].day = day_of_month(last.at[i] + 1) == 1 ? MONTH_END : day_of_month(last.at[i]);
	if (abs(abs(halves[0].day - halves[1].day) - 15) > 1 ||
		count_near(days, &halves[0], 0) + count_near(days, &halves[1], 0) <
			days.count - days.count / 10)
		return (Grid){0};
	return (Grid){
		.shape = GRID_MONTHS,
		.step.months = 1,
		.anchor = {.rule = MONTH_TWICE,
				   .day = LESSER(halves[0].day, halves[1].day),
				   .second_day = GREATER(halves[0].day, halves[1].day)},
	};
}

Grid
fit_months(Times days, int months, bool shifts, bool *plain)
{
	days = latest_times(days, MONTH_SAMPLE);
	*plain = false;
	if (!months && short_gap(days) < 20)
		return fit_half_months(days);

	Search search = find_anchor(days, shifts);
	int64_t numbers[MONTH_SAMPLE];
	int count = 0;

	if (search.matches < days.count / 2)
		search.best = central_anchor(days, search.best.day);
	if (count_near(days, &search.best, NEARBY_DAYS) < days.count - days.count / 5)
		return (Grid){0};
	for (int i = 0; i < days.count; i++)
	{
		int64_t month = anchored_month(&search.best, days.at[i]);

		if (count == 0 || month > numbers[count - 1])
			numbers[count++] = month;
	}

	Times numbered = {numbers, count};
	Spacing spacing =
		months ? fit_phase(numbered, months, MEASURE_WHOLE) : fit_spacing(numbered, MEASURE_WHOLE);

	*plain = search.matches == days.count && search.best.rule == MONTH_DAY;
	return (Grid){
		.shape =
			spacing.step && spacing.step <= LONGEST_STEP / (31 * ONE_DAY) ? GRID_MONTHS : GRID_NONE,
		.step.months = (int) spacing.step,
		.first_month = spacing.origin,
		.anchor = search.best,
	};
}
