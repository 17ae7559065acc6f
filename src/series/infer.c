/*
 * Chooses a grid for a series. Times a day or more apart are read as dates with a time of day;
 * closer ones as an even run in absolute time, or as sessions on a wall clock. Where several
 * grids are possible, the one that leaves the fewest rows astray and slots empty wins.
 */
#include <stdlib.h>

#include "series/fit.h"

/* Grids are compared on this many times, to reach back to a change of the clocks. */
#define COMPARED_TIMES 8192

/* Gaps this long are days, also when a clock change or a late job shortens them. */
#define NEARLY_A_DAY (20 * ONE_HOUR)

typedef struct Evidence
{
	Times times;
	const Timing *timing;
	Arena *arena;
} Evidence;

typedef struct Candidate
{
	Grid grid;
	int astray;		/* times that are not on a slot */
	int skips;		/* times that are not in the slot after the one before */
	int hour_skips; /* those that skip just one hour */
} Candidate;

typedef Grid (*GridFitter)(const Evidence *evidence, Zone *clock);

static Candidate
assess(Grid grid, Times times, Arena *arena)
{
	if (grid.shape == GRID_NONE)
		return (Candidate){grid, times.count, times.count, 0};

	ArenaMark mark = arena_mark(arena);
	int64_t *slots = NEW(arena, int64_t, times.count);
	int64_t *errors = NEW(arena, int64_t, times.count);
	int64_t tolerance = LESSER(grid_spacing(&grid) / 4, 20 * ONE_MINUTE);
	Candidate candidate = {.grid = grid};

	find_slots(&grid, times.at, times.count, slots, errors);
	for (int i = 0; i < times.count; i++)
	{
		candidate.astray += llabs(errors[i]) > tolerance;
		if (i == 0 || slots[i] == slots[i - 1] + 1)
			continue;
		candidate.skips++;
		candidate.hour_skips += slots[i] - slots[i - 1] - 1 == ONE_HOUR / grid_spacing(&grid);
	}
	arena_release(arena, mark);
	return candidate;
}

static bool
fits_better(const Candidate *one, const Candidate *other)
{
	return one->astray + one->skips < other->astray + other->skips;
}

static Grid
even_grid(Spacing spacing, Zone *clock)
{
	return (Grid){
		.shape = spacing.step && spacing.step <= LONGEST_STEP ? GRID_EVEN : GRID_NONE,
		.step.span = spacing.step,
		.clock = clock,
		.origin = spacing.origin,
		.drifts = spacing.jitters,
	};
}

/* `step` is 0 unless the caller gave one. */
static Spacing
find_spacing(Times times, int64_t step, Measure measure)
{
	return step ? fit_phase(times, step, measure) : fit_spacing(times, measure);
}

/* Leaves out the times that the clock has shown before, when it is put back. */
static Times
on_the_wall(Times times, Zone *clock, Arena *arena)
{
	if (!clock)
		return times;

	int64_t *walls = NEW(arena, int64_t, times.count);
	int count = 0;

	for (int i = 0; i < times.count; i++)
	{
		walls[count] = wall_time(clock, times.at[i]);
		count += count == 0 || walls[count] > walls[count - 1];
	}
	return (Times){walls, count};
}

/*
 * For times that repeat each day or week but are not evenly spaced, such as Monday, Wednesday and
 * Friday, or hourly bars around a lunch break of 90 minutes. Any times are on some fine grid, so
 * these must fill it well, and repeat.
 */
static Grid
uneven_openings(Times walls, int64_t unit, int64_t origin, Arena *arena)
{
	Times sample = pattern_sample(walls);
	Grid grid = fit_openings(even_grid((Spacing){unit, origin, false}, NULL), sample, arena);
	int cycle = unit < ONE_DAY ? grid.openings_a_day : grid.opening_count;

	if (grid.shape != GRID_WEEKLY || sample.count < 2 * cycle)
		return (Grid){0};

	Candidate candidate = assess(grid, sample, arena);

	return candidate.astray + candidate.skips <= sample.count / 4 ? grid : (Grid){0};
}

static Grid
uneven_sessions(Times walls, Arena *arena)
{
	Times latest = latest_times(walls, SPACING_SAMPLE);
	int64_t origin = round_div(latest.at[latest.count - 1], ONE_MINUTE) * ONE_MINUTE;
	int64_t unit = ONE_DAY;

	for (int i = 0; i < latest.count; i++)
		unit = common_divisor(round_div(latest.at[i] - origin, ONE_MINUTE) * ONE_MINUTE, unit);

	Grid grid = uneven_openings(walls, unit, origin, arena);

	grid.step.span = GREATER(unit, round_div(short_gap(walls), unit) * unit);
	return grid;
}

/* A stated frequency that is finer than the rows asks for the steps between them too. */
static Grid
without_closures(const Evidence *evidence, Grid even, Times walls)
{
	int64_t given = evidence->timing->frequency.span;
	bool has_neighbours = !given;

	for (int i = 1; i < walls.count && !has_neighbours; i++)
		has_neighbours = walls.at[i] - walls.at[i - 1] < given + given / 2;
	return has_neighbours ? fit_openings(even, walls, evidence->arena) : even;
}

static Grid
fit_sessions(const Evidence *evidence, Zone *clock)
{
	Arena *arena = evidence->arena;
	int64_t given = evidence->timing->frequency.span;
	Times walls = on_the_wall(pattern_sample(evidence->times), clock, arena);
	Spacing spacing = find_spacing(walls, given, MEASURE_MICROSECONDS);
	Grid grid = even_grid(spacing, NULL);

	if (grid.shape == GRID_EVEN)
		grid = ONE_DAY % grid.step.span == 0 ? without_closures(evidence, grid, walls) : (Grid){0};

	Candidate even = assess(grid, walls, arena);

	if ((even.astray || spacing.jitters) && short_gap(walls) >= ONE_MINUTE)
	{
		Candidate uneven = assess(uneven_sessions(walls, arena), walls, arena);

		/* Bars of 65 minutes pass for hourly ones with jitter. */
		bool exact = uneven.grid.step.span != spacing.step && !fits_better(&even, &uneven);

		if ((exact || fits_better(&uneven, &even)) && (!given || uneven.grid.step.span == given))
			grid = uneven.grid;
	}
	grid.clock = clock;
	return grid;
}

/* Returns the distinct days of the times, and sets the time of day that they keep to. */
static Times
days_of(Times walls, const Spacing *daily, int64_t *time_of_day, Arena *arena)
{
	int64_t *days = NEW(arena, int64_t, walls.count);
	int count = 0;

	*time_of_day = daily->step ? floor_mod(daily->origin, ONE_DAY) : 0;
	for (int i = 0; i < walls.count; i++)
	{
		days[count] = daily->step ? round_div(walls.at[i] - *time_of_day, ONE_DAY)
								  : floor_div(walls.at[i], ONE_DAY);
		count += count == 0 || days[count] > days[count - 1];
	}
	return (Times){days, count};
}

static bool
all_on_grid(Times days, Spacing spacing)
{
	days = latest_times(days, SPACING_SAMPLE);
	for (int i = 0; i < days.count; i++)
		if (!spacing.step || (days.at[i] - spacing.origin) % spacing.step)
			return false;
	return true;
}

/* Returns a grid of midnights. */
static Grid
fit_dates(const Evidence *evidence, Times days)
{
	Frequency given = evidence->timing->frequency;
	Spacing spacing = find_spacing(days, given.span / ONE_DAY, MEASURE_WHOLE);

	if (given.months || (!given.span && short_gap(days) >= 13))
	{
		bool plain;
		Grid months = fit_months(days, given.months, evidence->timing->kind != TIME_DATE, &plain);

		/* July, August and September start 31 days apart, and are months all the same. */
		if (given.months || (months.shape != GRID_NONE && (plain || !all_on_grid(days, spacing))))
			return months;
	}
	return even_grid((Spacing){spacing.step * ONE_DAY, spacing.origin * ONE_DAY, false}, NULL);
}

static Grid
fit_days(const Evidence *evidence, Zone *clock)
{
	Arena *arena = evidence->arena;
	Frequency given = evidence->timing->frequency;
	Times walls = on_the_wall(pattern_sample(evidence->times), clock, arena);
	Spacing daily = fit_phase(walls, ONE_DAY, MEASURE_MICROSECONDS);
	int64_t time_of_day;

	/* The last trade of each week or month may come at any time of day. */
	if (!daily.step && short_gap(walls) < 6 * ONE_DAY)
		return (Grid){0};

	Grid grid = fit_dates(evidence, days_of(walls, &daily, &time_of_day, arena));

	grid.origin += time_of_day;
	if (grid.shape == GRID_EVEN && grid.step.span == ONE_DAY)
		grid = without_closures(evidence, grid, walls);
	else if (grid.shape == GRID_NONE && !given.span && !given.months)
		grid = uneven_openings(walls, ONE_DAY, time_of_day, arena);
	grid.clock = clock;
	return grid;
}

/* Whether one clock is put forward or back, relative to the other, among these times. */
static bool
clocks_part(Zone *one, Zone *other, Times times)
{
	int64_t last = times.at[times.count - 1];
	int64_t difference = wall_time(one, last) - wall_time(other, last);
	int64_t looked = times.at[0] - ONE_WEEK;

	for (int i = 0; i < times.count; i++)
		if (times.at[i] - looked >= ONE_WEEK)
		{
			looked = times.at[i];
			if (wall_time(one, looked) - wall_time(other, looked) != difference)
				return true;
		}
	return false;
}

/*
 * New York's bars move by an hour twice a year when they are read in UTC, and UTC's do in New
 * York. If another zone's clock explains that, the grid is laid on it.
 */
static Candidate
fit_on_best_clock(const Evidence *evidence, Times compared, GridFitter fit)
{
	const Timing *timing = evidence->timing;
	Zone *own = timing->kind == TIME_INSTANT ? timing->zone : NULL;
	Candidate first = assess(fit(evidence, own), compared, evidence->arena);
	Candidate best = first;

	/* Sessions that move may also have been taken for longer ones that often miss an hour. */
	bool gappy = first.grid.openings_a_day > 1 && first.hour_skips > 0;

	if (!first.astray && !gappy)
		return first;
	for (int i = -1; i < 0 || timing->other_zone(i); i++)
	{
		Zone *clock = i < 0 ? NULL : timing->other_zone(i);

		if (!clocks_part(own, clock, compared))
			continue;

		Candidate other = assess(fit(evidence, clock), compared, evidence->arena);

		if (fits_better(&other, &best) && other.astray <= first.astray / 2)
			best = other;
		if (!best.astray && !gappy)
			break;
	}
	return best;
}

static bool
is_unbroken(Times times, int64_t step)
{
	for (int i = 1; i < times.count; i++)
		if (times.at[i] - times.at[i - 1] != step)
			return false;
	return step != 0;
}

static Grid
infer_timed_grid(const Evidence *evidence)
{
	const Timing *timing = evidence->timing;
	Frequency given = timing->frequency;
	Times times = evidence->times;
	bool in_days =
		given.months || (given.span ? given.span % ONE_DAY == 0 : short_gap(times) >= NEARLY_A_DAY);

	if (timing->kind == TIME_DATE)
		return fit_days(evidence, NULL);

	Times compared = latest_times(times, GREATER(COMPARED_TIMES, pattern_sample(times).count));

	if (in_days)
	{
		Grid days = fit_on_best_clock(evidence, compared, fit_days).grid;

		if (days.shape != GRID_NONE || given.months || given.span)
			return days;
	}

	Grid even = even_grid(find_spacing(times, given.span, MEASURE_MICROSECONDS), NULL);
	bool wall_buckets = timing->agg && given.span > ONE_HOUR && ONE_DAY % given.span == 0;

	if (in_days || (!wall_buckets && is_unbroken(compared, even.step.span)))
		return even;

	Candidate sessions = fit_on_best_clock(evidence, compared, fit_sessions);

	/* What has lately begun to close is judged by its recent weeks. */
	if (sessions.grid.shape == GRID_WEEKLY)
	{
		compared = pattern_sample(times);
		sessions = assess(sessions.grid, compared, evidence->arena);
	}

	Candidate absolute = assess(even, compared, evidence->arena);

	return wall_buckets || fits_better(&sessions, &absolute) ? sessions.grid : even;
}

/* Irregular times with a stated frequency each stand for the bucket that they are in. */
static Grid
bucket_grid(const Evidence *evidence)
{
	const Timing *timing = evidence->timing;
	int64_t start = bucket_start(timing, evidence->times.at[evidence->times.count - 1]);
	bool on_wall = timing->kind == TIME_INSTANT && timing->frequency.span % ONE_DAY == 0;
	Grid grid = {GRID_EVEN, timing->frequency, on_wall ? timing->zone : NULL, .floors = true};

	grid.origin = wall_time(grid.clock, start);
	if (grid.step.months)
	{
		grid.shape = GRID_MONTHS;
		grid.first_month = month_of_day(floor_div(grid.origin, ONE_DAY));
		grid.anchor.day = 1;
		grid.origin = 0;
	}
	return grid;
}

/* Irregular times may be just those of the calendar, such as auctions or match days. */
static Grid
calendar_grid(const Evidence *evidence)
{
	const Timing *timing = evidence->timing;
	const Calendar *calendar = timing->calendar;
	Times latest = latest_times(evidence->times, SPACING_SAMPLE);
	Grid grid = {GRID_LISTED, .openings = calendar->times, .opening_count = calendar->count};

	grid.step.span = short_gap((Times){calendar->times, calendar->count});
	if (grid.step.span == 0 || grid.step.span > LONGEST_STEP)
		return (Grid){0};
	if (calendar->whole_days)
	{
		grid.clock = timing->kind == TIME_INSTANT ? timing->zone : NULL;
		grid.origin = floor_mod(wall_time(grid.clock, latest.at[latest.count - 1]), ONE_DAY);
	}
	return assess(grid, latest, evidence->arena).astray <= latest.count / 10 ? grid : (Grid){0};
}

Grid
infer_grid(const int64_t *times, int count, const Timing *timing, Arena *arena)
{
	Evidence evidence = {{times, count}, timing, arena};
	bool given = timing->frequency.months || timing->frequency.span;

	if (count < (given ? 1 : 2))
		return (Grid){0};

	Grid grid = timing->kind == TIME_INTEGER
					? even_grid(fit_spacing(evidence.times, MEASURE_WHOLE), NULL)
					: infer_timed_grid(&evidence);

	if (grid.shape == GRID_NONE && given)
		return bucket_grid(&evidence);
	if (grid.shape == GRID_NONE && timing->calendar)
		return calendar_grid(&evidence);
	return grid;
}
