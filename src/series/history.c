/* Each stage returns NULL or the series' problem. */
#include "series/history.h"

#include <math.h>
#include <stdlib.h>

#include "series/dates.h"
#include "series/future.h"

/* Up to this many old points are strays if they are further from the rest than those are long. */
#define MAX_STRAYS 3
#define FEWEST_BESIDE_STRAYS 8

char *
row_time(const Layout *layout, int row)
{
	const Timing *timing = &layout->rules->timing;

	return time_text(layout->arena, timing->kind, timing->zone, layout->series->times[row]);
}

const char *
duplicate_problem(const Layout *layout, int row)
{
	return arena_printf(layout->arena,
						"duplicate time %s: use id_cols to separate series, or agg to combine rows",
						row_time(layout, row));
}

double
absent_value(const Layout *layout, int64_t slot)
{
	const Timing *timing = &layout->rules->timing;

	return sums_buckets(timing) && !closed_by_calendar(&layout->outlook->grid, timing, slot) ? 0
																							 : NAN;
}

static const char *
find_history(Layout *layout, int64_t as_of)
{
	const Series *series = layout->series;
	int known = count_through(series->times, series->count, as_of);
	int end = known;

	if (series->unusable_time)
		return "a time is infinite or out of range";
	if (known == 0)
		return series->count	   ? "no rows at or before as_of"
			   : series->rows_read ? "all times are NULL"
								   : "no rows";
	while (end > 0 && isnan(series->values[end - 1]))
		end--;
	if (end == 0)
		return "all values are NULL or NaN";
	layout->outlook->origin = series->times[end - 1];
	layout->end = count_through(series->times, known, layout->outlook->origin);
	layout->first = GREATER(0, layout->end - GREATER(ROWS_CONSIDERED, layout->rules->max_steps));
	return NULL;
}

static int
count_values(const double *values, int count)
{
	int present = 0;

	for (int i = 0; i < count; i++)
		present += !isnan(values[i]);
	return present;
}

/* Duplicates are tolerated only behind a context that the caller chose. */
static const char *
check_duplicates(Layout *layout)
{
	const int64_t *times = layout->series->times;
	int max_points = layout->rules->max_points;
	int duplicates = 0, newest = 0;

	for (int row = layout->first + 1; row < layout->end; row++)
		if (times[row] == times[row - 1])
		{
			duplicates++;
			newest = row;
		}
	layout->outlook->duplicates = duplicates;
	if (duplicates == 0)
		return NULL;
	layout->first = newest + 1;
	if (max_points && count_values(layout->series->values + layout->first,
								   layout->end - layout->first) >= max_points)
		return NULL;
	return duplicate_problem(layout, newest);
}

static const char *
too_few_points(const Layout *layout, int points)
{
	return arena_printf(layout->arena, "too few points: %d, but at least %d are needed", points,
						GREATER(layout->rules->min_points, 2));
}

/* What follows the year in a date that is written as a number. */
typedef struct NumberedField
{
	int radix;
	int least;
	int most;
} NumberedField;

/* clang-format off */
#define MONTH {100, 1, 12}
#define DAY {100, 1, 31}
#define HOUR {100, 0, 24}
#define SIXTY {100, 0, 59}

/* Each from its last field to its first. Weeks stand for months too. */
static const NumberedField numbered_forms[][6] = {
	{{10, 1, 4}}, {{100, 0, 53}}, {{1000, 1, 366}}, {DAY, MONTH}, {HOUR, DAY, MONTH},
	{SIXTY, HOUR, DAY, MONTH}, {SIXTY, SIXTY, HOUR, DAY, MONTH},
};
/* clang-format on */

static bool
has_form(int64_t number, const NumberedField *field)
{
	for (; field->radix; number /= field++->radix)
		if (number % field->radix < field->least || number % field->radix > field->most)
			return false;
	return number >= 1900 && number <= 2100;
}

/* As plain integers, 202312 and 202401 would be 89 steps apart. */
static bool
are_numbered_dates(const int64_t *times, int count)
{
	for (int form = 0; form < COUNT_OF(numbered_forms); form++)
	{
		int radix = numbered_forms[form][0].radix, i = 0;

		/* A plain count could look like a year and one field, but would have no jumps. */
		bool jumps = numbered_forms[form][1].radix != 0;

		for (; i < count && has_form(times[i], numbered_forms[form]); i++)
			jumps |= i > 1 && times[i] - times[i - 1] != times[1] - times[0];
		if (i == count && jumps && times[0] / radix != times[count - 1] / radix)
			return true;
	}
	return false;
}

static const char *
find_grid(Layout *layout)
{
	const Rules *rules = layout->rules;
	Outlook *outlook = layout->outlook;
	int count = layout->end - layout->first;

	if (rules->timing.kind == TIME_INTEGER &&
		are_numbered_dates(layout->series->times + layout->first, count))
		return "the integer times look like dates, such as YYYYMM, YYYYWW or YYYYMMDD: convert "
			   "them with to_date or to_timestamp";

	Grid grid =
		infer_grid(layout->series->times + layout->first, count, &rules->timing, rules->scratch);

	if (grid.shape == GRID_NONE)
	{
		if (count < GREATER(rules->min_points, 2))
			return too_few_points(layout,
								  count_values(layout->series->values + layout->first, count));
		return rules->timing.kind == TIME_INTEGER
				   ? "the times have no regular spacing: number the rows, or use timestamps with "
					 "frequency and agg"
				   : "the times have no regular spacing: use frequency and agg to bucket them";
	}
	if (grid.shape == GRID_WEEKLY)
		grid.openings =
			arena_copy(layout->arena, grid.openings, grid.opening_count, sizeof(int64_t));
	outlook->grid = grid;
	grid_periods(&grid, rules->timing.kind, outlook->item.periods);
	return NULL;
}

/* Rows that jitter put in one slot, when `agg` came without a frequency. */
static double
combine(Aggregation agg, double newer, int newer_count, double older)
{
	if (isnan(newer) || isnan(older))
		return isnan(newer) ? older : newer;
	switch (agg)
	{
		case AGG_SUM:
			return newer + older;
		case AGG_AVG:
			return newer + (older - newer) / (newer_count + 1);
		case AGG_MIN:
			return fmin(newer, older);
		case AGG_MAX:
			return fmax(newer, older);
		default:
			return newer;
	}
}

/* Whether two rows in one slot both have a claim to it, so that choosing would be a guess. */
static bool
are_rivals(const Layout *layout, int64_t error, int64_t other_error)
{
	const Frequency *given = &layout->rules->timing.frequency;
	int64_t tolerance = grid_spacing(&layout->outlook->grid) / 10;

	/* Distinct times exactly on one slot: a wall clock was put back. */
	if (error == 0 && other_error == 0 && layout->outlook->grid.clock &&
		!layout->outlook->grid.floors)
		return false;
	return given->span || given->months ||
		   (llabs(error) <= tolerance && llabs(other_error) <= tolerance);
}

/* Goes from the newest row back, until the context is full. */
static const char *
place_rows(Layout *layout, const int64_t *slots, const int64_t *errors)
{
	const Rules *rules = layout->rules;
	Outlook *outlook = layout->outlook;
	int64_t reach = grid_spacing(&outlook->grid) / 2;
	int64_t start = outlook->last_slot - layout->length + 1;
	int points = 0, sharing = 0;

	for (int row = layout->end - 1; row >= layout->first; row--)
	{
		int64_t at = slots[row - layout->first] - start;
		int64_t error = errors[row - layout->first];
		double value = layout->series->values[row];

		if (at < 0)
			break;
		if (at >= layout->length || llabs(error) > reach)
		{
			outlook->ignored++;
			continue;
		}

		int other = layout->rows[at];

		if (other == NO_ROW)
		{
			if (rules->max_points && points >= rules->max_points)
				break;
			layout->rows[at] = row;
			layout->values[at] = value;
			sharing = !isnan(value);
			points += sharing;
			continue;
		}
		if (rules->timing.agg)
		{
			layout->values[at] = combine(rules->timing.agg, layout->values[at], sharing, value);
			sharing += !isnan(value);
			continue;
		}

		int64_t other_error = errors[other - layout->first];

		if (are_rivals(layout, error, other_error))
		{
			outlook->duplicates++;
			return arena_printf(layout->arena,
								"duplicate times: %s and %s are in one step: use id_cols to "
								"separate series, or agg to combine rows",
								row_time(layout, row), row_time(layout, other));
		}
		outlook->ignored++;
		if (llabs(error) < llabs(other_error))
		{
			layout->rows[at] = row;
			layout->values[at] = value;
		}
	}
	return NULL;
}

static const char *
fill_slots(Layout *layout)
{
	const Rules *rules = layout->rules;
	Outlook *outlook = layout->outlook;

	/* Twice the context leaves room for rows that lie off the grid. */
	int count = (int) LESSER(layout->end - layout->first, 2 * (int64_t) rules->max_steps);
	int64_t *slots = NEW(rules->scratch, int64_t, count);
	int64_t *errors = NEW(rules->scratch, int64_t, count);

	layout->first = layout->end - count;
	find_slots(&outlook->grid, layout->series->times + layout->first, count, slots, errors);
	outlook->last_slot = slots[count - 1];
	layout->length = (int) GREATER(1, LESSER(outlook->last_slot - slots[0] + 1, rules->max_steps));
	layout->rows = NEW(rules->scratch, int, layout->length);
	layout->values = NEW(rules->scratch, double, layout->length);
	for (int i = 0; i < layout->length; i++)
	{
		layout->rows[i] = NO_ROW;
		layout->values[i] = NAN;
	}
	return place_rows(layout, slots, errors);
}

static void
drop_oldest(Layout *layout, int count)
{
	layout->rows += count;
	layout->values += count;
	layout->length -= count;
}

/* Leaves a history that starts and ends with a value, without old strays. */
static void
trim_history(Layout *layout)
{
	while (layout->length > 0 && isnan(layout->values[layout->length - 1]))
	{
		layout->length--;
		layout->outlook->last_slot--;
	}

	int points = count_values(layout->values, layout->length);
	int start = 0;

	for (int i = 0, passed = 0, previous = 0; i < layout->length && passed <= MAX_STRAYS; i++)
	{
		if (isnan(layout->values[i]))
			continue;
		if (passed == 0 ||
			(i - previous > layout->length - i && points - passed >= FEWEST_BESIDE_STRAYS * passed))
			start = i;
		previous = i;
		passed++;
	}
	drop_oldest(layout, start);
}

static void
fill_gaps(Layout *layout)
{
	Outlook *outlook = layout->outlook;
	const Rules *rules = layout->rules;
	bool summed = false;

	for (int i = 0; i < layout->length; i++)
		if (layout->rows[i] == NO_ROW)
		{
			layout->values[i] = absent_value(layout, outlook->last_slot - layout->length + 1 + i);
			summed |= !isnan(layout->values[i]);
		}
	if (summed && rules->max_points && layout->length > rules->max_points)
	{
		drop_oldest(layout, layout->length - rules->max_points);
		trim_history(layout);
	}
}

static const char *
check_history(Layout *layout)
{
	const Rules *rules = layout->rules;
	Outlook *outlook = layout->outlook;
	int64_t start = outlook->last_slot - layout->length + 1;
	bool negative = false;

	for (int i = 0; i < layout->length; i++)
	{
		double value = layout->values[i];

		if (isinf(value))
			return arena_printf(layout->arena, "the value at %s is infinite",
								row_time(layout, layout->rows[i]));
		if (isnan(value))
			outlook->gaps += !closed_by_calendar(&outlook->grid, &rules->timing, start + i);
		else
			outlook->points++;
		negative |= value < 0;
	}
	outlook->max_value = rules->max_value;
	outlook->min_value = !isnan(rules->min_value) ? rules->min_value
						 : negative				  ? -INFINITY
												  : fmin(0, rules->max_value);

	int oldest = layout->length && layout->rows[0] != NO_ROW ? layout->rows[0] : layout->end - 1;

	if (layout->length)
		outlook->first_time = layout->rows[0] != NO_ROW ? layout->series->times[oldest]
														: slot_time(&outlook->grid, start);
	if (outlook->points >= GREATER(rules->min_points, oldest > layout->first ? 2 : 1))
		return NULL;
	if (oldest == layout->first || isnan(layout->series->values[oldest - 1]) ||
		(rules->max_points && outlook->points >= rules->max_points))
		return too_few_points(layout, outlook->points);
	return arena_printf(layout->arena,
						"too few points: %s is far from the time before it, %s: correct it, or "
						"use as_of",
						row_time(layout, oldest), row_time(layout, oldest - 1));
}

const char *
lay_out_history(Layout *layout, int64_t as_of)
{
	const char *problem = find_history(layout, as_of);

	if (!problem)
		problem = check_duplicates(layout);
	if (!problem)
		problem = find_grid(layout);
	if (!problem)
		problem = fill_slots(layout);
	if (problem)
		return problem;
	trim_history(layout);
	fill_gaps(layout);
	layout->outlook->item.values =
		arena_copy(layout->arena, layout->values, layout->length, sizeof(double));
	layout->outlook->item.length = layout->length;
	layout->outlook->item.dates =
		grid_dates(&layout->outlook->grid, layout->rules->timing.kind, layout->outlook->last_slot);
	return check_history(layout);
}
