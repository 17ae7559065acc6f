/* The whole recent history of a series, laid on one grid. */
#include "series/hindsight.h"

#include <math.h>
#include <stdlib.h>

#include "series/cycles.h"
#include "series/sums.h"

static void
follow_drift(Hindsight *hindsight, const Series *series, int64_t last_time, Arena *arena)
{
	int count = count_through(series->times, series->count, last_time);

	hindsight->row_times = series->times;
	hindsight->row_slots = NEW(arena, int64_t, count);
	hindsight->row_count = count;
	find_slots(&hindsight->grid, series->times, count, hindsight->row_slots,
			   NEW(arena, int64_t, count));
}

Hindsight
hindsight_of(const Series *series, const Rules *rules, int steps, Arena *arena)
{
	Rules history_only = {
		.timing = rules->timing,
		.scratch = rules->scratch,
		.until = END_OF_TIME,
		.max_steps = steps + BASELINE_STEPS,
		.min_points = 2,
		.min_value = NAN,
		.max_value = NAN,
	};
	Outlook outlook = make_outlook(series, &history_only, END_OF_TIME, arena);

	/* A short context is also a way to leave out old rows that would spoil the series. */
	if (outlook.problem && rules->max_points)
	{
		history_only.max_points = steps + rules->max_points;
		outlook = make_outlook(series, &history_only, END_OF_TIME, arena);
	}
	if (outlook.problem)
		return (Hindsight){.problem = outlook.problem};

	Hindsight hindsight = {
		.grid = outlook.grid,
		.first_slot = outlook.last_slot - outlook.item.length + 1,
		.values = outlook.item.values,
		.length = outlook.item.length,
		.period = outlook.item.periods[0],
	};

	if (outlook.grid.drifts)
		follow_drift(&hindsight, series, outlook.origin, arena);
	return hindsight;
}

int
hindsight_season(const Hindsight *hindsight, TimeKind kind, Arena *arena)
{
	if (kind != TIME_INTEGER)
		return (int) GREATER(lround(hindsight->period), 1);

	double *scaled = NEW(arena, double, hindsight->length);
	ForecastCase item = {.values = scaled, .length = hindsight->length};
	Range range = range_of(hindsight->values, hindsight->length);

	if (range.least == range.most)
		return 1;
	for (int i = 0; i < item.length; i++)
		scaled[i] = hindsight->values[i] / fmax(-range.least, range.most);

	Standard standard = standardize(&item, arena);

	choose_periods(&standard, item.periods, arena);
	return GREATER(standard.periods[0], 1);
}

/* Also gives how far the time is past that slot. */
static int64_t
nearest_slot(const Hindsight *hindsight, int64_t time, int64_t *error)
{
	const int64_t *times = hindsight->row_times;
	int64_t slot;

	if (!hindsight->grid.drifts)
	{
		find_slots(&hindsight->grid, &time, 1, &slot, error);
		return slot;
	}

	int row = GREATER(count_through(times, hindsight->row_count, time) - 1, 0);

	row += row + 1 < hindsight->row_count && times[row + 1] - time < time - times[row];
	*error = 0;
	return hindsight->row_slots[row] + round_div(time - times[row], hindsight->grid.step.span);
}

int64_t
hindsight_index(const Hindsight *hindsight, int64_t time)
{
	int64_t error;

	return nearest_slot(hindsight, time, &error) - hindsight->first_slot;
}

double
hindsight_value(const Hindsight *hindsight, int64_t time)
{
	int64_t error;
	int64_t index = nearest_slot(hindsight, time, &error) - hindsight->first_slot;

	if (index < 0 || index >= hindsight->length ||
		llabs(error) > grid_spacing(&hindsight->grid) / 2)
		return NAN;
	return hindsight->values[index];
}

Series
with_empty_buckets(const Series *series, const Hindsight *hindsight, int steps, int covariate_count,
				   Arena *arena)
{
	int at = GREATER(hindsight->length - steps, 0);
	size_t most = (size_t) series->count + hindsight->length - at, count = 0;
	int64_t *times = NEW(arena, int64_t, most);
	double *values = NEW(arena, double, most);
	double *covariates = NEW(arena, double, most *covariate_count);
	Series filled = *series;

	for (size_t row = 0; row < (size_t) series->count; count++)
	{
		while (at < hindsight->length && hindsight->values[at] != 0)
			at++;

		int64_t zero_time = at < hindsight->length
								? slot_time(&hindsight->grid, hindsight->first_slot + at)
								: END_OF_TIME;
		bool empty = zero_time < series->times[row];

		times[count] = empty ? zero_time : series->times[row];
		values[count] = empty ? 0 : series->values[row];
		for (int i = 0; i < covariate_count; i++)
			covariates[count * covariate_count + i] =
				empty ? NAN : series->covariates[row * covariate_count + i];
		at += at < hindsight->length && zero_time <= series->times[row];
		row += !empty;
	}
	filled.count = (int) count;
	filled.times = times;
	filled.values = values;
	filled.covariates = covariates;
	return filled;
}

int *
observed_rows(const Series *series, int *count, Arena *arena)
{
	int *rows = NEW(arena, int, series->count);

	*count = 0;
	for (int row = 0; row < series->count; row++)
		if (!isnan(series->values[row]) &&
			(!*count || series->times[rows[*count - 1]] != series->times[row]))
			rows[(*count)++] = row;
	return rows;
}
