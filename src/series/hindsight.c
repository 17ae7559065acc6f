/* The whole recent history of a series, laid on one grid. */
#include "series/hindsight.h"

#include <math.h>
#include <stdlib.h>

#include "series/cycles.h"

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
	return (Hindsight){
		.grid = outlook.grid,
		.first_slot = outlook.last_slot - outlook.item.length + 1,
		.values = outlook.item.values,
		.length = outlook.item.length,
		.period = outlook.item.periods[0],
	};
}

int
hindsight_season(const Hindsight *hindsight, TimeKind kind, Arena *arena)
{
	if (kind != TIME_INTEGER)
		return (int) GREATER(lround(hindsight->period), 1);

	double *scaled = NEW(arena, double, hindsight->length);
	ForecastCase item = {.values = scaled, .length = hindsight->length};
	double low = INFINITY;
	double high = -INFINITY;

	for (int i = 0; i < item.length; i++)
	{
		low = fmin(low, hindsight->values[i]);
		high = fmax(high, hindsight->values[i]);
	}
	if (low == high)
		return 1;
	for (int i = 0; i < item.length; i++)
		scaled[i] = hindsight->values[i] / fmax(-low, high);

	Standard standard = standardize(&item, arena);

	choose_periods(&standard, item.periods, arena);
	return GREATER(standard.periods[0], 1);
}

int64_t
hindsight_index(const Hindsight *hindsight, int64_t time)
{
	int64_t slot;
	int64_t error;

	find_slots(&hindsight->grid, &time, 1, &slot, &error);
	return slot - hindsight->first_slot;
}

double
hindsight_value(const Hindsight *hindsight, int64_t time)
{
	int64_t index = hindsight_index(hindsight, time);

	if (index < 0 || index >= hindsight->length)
		return NAN;

	int64_t error = time - slot_time(&hindsight->grid, hindsight->first_slot + index);

	return llabs(error) <= grid_spacing(&hindsight->grid) / 2 ? hindsight->values[index] : NAN;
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
