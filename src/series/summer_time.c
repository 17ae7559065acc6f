#include "series/summer_time.h"

#include <math.h>
#include <stdlib.h>

#include "series/standard.h"

#define MOST_CHANGES 16

/* The hours after a change that are compared with those a week or a day before. */
#define HOURS_COMPARED 96

/* A move is over this many shifts of the clock. In one, noise would hide a smooth cycle. */
#define MOVE 3

/* The wall clock must gain this many standard errors, and this share of the series' drift. */
#define LEAST_EVIDENCE 1.5
#define SHARE_OF_DRIFT 0.05

/* Sums over the compared moves. A gain is how much better the wall clock foretold one. */
typedef struct Tally
{
	double gain;
	double size; /* the root of the gains' squares */
	double drift;
} Tally;

typedef struct Change
{
	int64_t at;
	int64_t shift;
} Change;

/* The first change after `from` and no later than `until`; its shift is 0 if there is none. */
static Change
next_change(Zone *zone, int64_t from, int64_t until)
{
	int64_t offset = wall_time(zone, from) - from;

	for (int64_t at; (at = zone->latest.until) <= until;)
		if (wall_time(zone, at) - at != offset)
			return (Change){at, zone->latest.offset - offset};
	return (Change){0};
}

/* NaN if no row is within half a step. Most rows are where the one `near` them says. */
static double
value_at(const Series *rows, int64_t step, int64_t time, int *near)
{
	int64_t row = *near + round_div(time - rows->times[*near], step);

	if (row < 0 || row >= rows->count || llabs(rows->times[row] - time) > step / 2)
		row = GREATER(count_through(rows->times, rows->count, time + step / 2) - 1, 0);
	*near = (int) row;
	return llabs(rows->times[row] - time) <= step / 2 ? rows->values[row] : NAN;
}

/* Compares the moves after a change with earlier ones, in absolute and in wall time. */
static void
compare_clocks(const Series *rows, int64_t step, Change change, Tally *tally)
{
	bool has_week = change.at - ONE_WEEK >= rows->times[0];
	int64_t lag = has_week ? ONE_WEEK : ONE_DAY, apart = llabs(change.shift);
	int64_t end = change.at + LESSER(HOURS_COMPARED * ONE_HOUR, lag - ONE_HOUR);
	const int64_t lags[] = {0, lag, lag - change.shift};
	double earlier[MOVE][3], moves[3];
	int near[3] = {0};

	for (int64_t probe = 0, time = change.at; time < end; probe++, time += apart)
	{
		for (int i = 0; i < 3; i++)
		{
			double value = value_at(rows, step, time - lags[i], &near[i]);

			moves[i] = probe < MOVE ? NAN : value - earlier[probe % MOVE][i];
			earlier[probe % MOVE][i] = value;
		}

		double gain = fabs(moves[0] - moves[1]) - fabs(moves[0] - moves[2]);

		if (isfinite(gain))
			*tally = (Tally){tally->gain + gain, hypot(tally->size, gain),
							 tally->drift + moves[0] / MOVE};
	}
}

static bool
keeps_wall_clock(const Series *rows, Zone *zone, int64_t step)
{
	int64_t last = rows->times[rows->count - 1];
	Tally tally = {0};
	Change change = {.at = GREATER(rows->times[0], last - ROWS_CONSIDERED * step)};

	while ((change = next_change(zone, change.at, last)).shift)
		if (change.shift % step == 0)
			compare_clocks(rows, step, change, &tally);
	return tally.gain > LEAST_EVIDENCE * tally.size + SHARE_OF_DRIFT * fabs(tally.drift);
}

void
note_clock_changes(Outlook *outlook, const Series *rows, const Timing *timing, Arena *arena)
{
	const Grid *grid = &outlook->grid;
	ForecastCase *item = &outlook->item;
	int64_t step = grid->step.span;

	if (timing->kind != TIME_INSTANT || !timing->zone || grid->shape != GRID_EVEN || grid->clock ||
		step < ONE_MINUTE || step > ONE_HOUR)
		return;

	int64_t last = slot_time(grid, outlook->last_slot);
	Change change = {.at = last - (item->length - 1) * step};
	ClockChange changes[MOST_CHANGES];
	int count = 0;

	while (count < MOST_CHANGES &&
		   (change = next_change(timing->zone, change.at, last + item->horizon * step)).shift)
		if (change.shift % step == 0 && llabs(change.shift) <= 2 * ONE_HOUR)
			changes[count++] = (ClockChange){(int) -floor_div(last - change.at, step),
											 (int) (change.shift / step)};
	if (count > 0 && keeps_wall_clock(rows, timing->zone, step))
	{
		item->clock_changes = arena_copy(arena, changes, count, sizeof(ClockChange));
		item->clock_change_count = count;
	}
}

/* Both count from the history's last step. */
static int
wall_step(const ForecastCase *item, int step)
{
	int wall = step;

	for (int i = 0; i < item->clock_change_count; i++)
		wall += item->clock_changes[i].shift *
				((item->clock_changes[i].step <= step) - (item->clock_changes[i].step <= 0));
	return wall;
}

const int *
follow_wall_clock(ForecastCase *item, Arena *arena)
{
	int length = 1 - wall_step(item, 1 - item->length), horizon = 1;

	if (item->clock_change_count == 0 || length < GREATER(item->length / 2, 3))
		return NULL;

	double *values = NEW(arena, double, length);
	int *places = NEW(arena, int, item->horizon);

	for (int t = 0; t < length; t++)
		values[t] = NAN;

	/* An hour that the clocks repeat keeps its later values. */
	for (int t = 0; t < item->length; t++)
	{
		int wall = length - 1 + wall_step(item, t + 1 - item->length);

		if (wall >= 0 && wall < length && !isnan(item->values[t]))
			values[wall] = item->values[t];
	}
	for (int step = 0; step < item->horizon; step++)
	{
		places[step] = GREATER(wall_step(item, step + 1), 1) - 1;
		horizon = GREATER(horizon, places[step] + 1);
	}
	item->length = length;
	item->horizon = horizon;
	replace_values(item, values);
	return places;
}
