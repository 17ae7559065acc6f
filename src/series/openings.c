/*
 * Tells closed hours and days from missing ones.
 *
 * The times are folded onto a day, then onto a week. A run of positions that are almost never
 * filled is closed if chance cannot explain it, given how often the other positions are filled.
 * One outage looks just like a closure, so a run seen only once or twice must also look like a
 * night or a weekend.
 */
#include <math.h>

#include "series/fit.h"

#define SAMPLE_WEEKS 6
#define SAMPLE_TIMES 100
#define SHORTEST_STEP (5 * ONE_SECOND)
#define SHORTEST_NIGHT (8 * ONE_HOUR)
#define SUNDAY 6

/* A position is rare if it is filled at most this often, relative to the others. */
#define RARE 0.15

/* Log-likelihood ratios. A weekend is closed so often that it needs less. */
#define EVIDENCE 5.0
#define WEEKEND_EVIDENCE 2.7

typedef struct Position
{
	int seen;
	int chances;
	uint8_t lately; /* seen in the last three periods */
	bool rare;
	bool closed;
} Position;

typedef struct Fold
{
	Position *positions;
	int period;
	int64_t step;
	bool weekly;
	int open_a_day; /* weekly only */
	double fill;	/* the share of their chances that ordinary positions take */
} Fold;

/* Neighbouring rare positions. They count on past the period's end, and include closed ones. */
typedef struct Closure
{
	int first;
	int last;
	int count;
	int width; /* with the closed positions on either side */
	int seen;
	int chances;
	int fewest_chances;
} Closure;

Times
pattern_sample(Times walls)
{
	int64_t start = walls.at[walls.count - 1] - SAMPLE_WEEKS * ONE_WEEK;
	int recent = walls.count - count_through(walls.at, walls.count, start);

	return latest_times(walls, GREATER(recent, SAMPLE_TIMES));
}

static Position *
position_at(const Fold *fold, int64_t index)
{
	return &fold->positions[floor_mod(index, fold->period)];
}

static int
weekday_at(const Fold *fold, int index)
{
	return (int) (index * fold->step / ONE_DAY % 7);
}

/* A whole period without rows says nothing about the pattern, so it is left out. */
static void
tally(Fold *fold, Times slots)
{
	int64_t last = slots.at[slots.count - 1];
	int64_t back = 0;

	for (int i = slots.count - 1; i >= 0; i--)
	{
		Position *position = position_at(fold, slots.at[i]);

		if (i + 1 < slots.count)
			back += (slots.at[i + 1] - slots.at[i] - 1) % fold->period + 1;
		position->seen++;
		position->lately += back < 3 * (int64_t) fold->period;
	}
	for (int i = 0; i < fold->period && i <= back; i++)
		position_at(fold, last - i)->chances = (int) ((back - i) / fold->period) + 1;
}

static void
mark_rare(Fold *fold)
{
	double seen = 0, chances = 0;

	for (int i = 0; i < fold->period; i++)
		if (fold->positions[i].seen && !fold->positions[i].closed)
		{
			seen += fold->positions[i].seen;
			chances += fold->positions[i].chances;
		}

	double rate = seen / chances;

	for (int i = 0; i < fold->period; i++)
	{
		Position *position = &fold->positions[i];
		double expected = rate * position->chances;

		/* One row in a few weeks is a stray on a Sunday, but three holidays on a Monday. */
		bool stray = position->seen == 1 && expected > 3 &&
					 (!fold->weekly || weekday_at(fold, i) >= SATURDAY);

		position->rare = position->lately < 2 && (position->seen <= RARE * expected || stray);
		if (position->rare && position->seen && !position->closed)
		{
			seen -= position->seen;
			chances -= position->chances;
		}
	}
	fold->fill = (seen + 0.5) / (chances + 1);
}

/* How much better a lower rate explains the run than the ordinary one does. */
static double
evidence_for(const Closure *closure, double fill)
{
	double rate = (double) closure->seen / closure->chances;

	return closure->chances *
		   ((rate > 0 ? rate * log(rate / fill) : 0) + (1 - rate) * log((1 - rate) / (1 - fill)));
}

static bool
touches_weekend(const Fold *fold, const Closure *closure)
{
	int64_t days = closure->last * fold->step / ONE_DAY - closure->first * fold->step / ONE_DAY;

	return weekday_at(fold, closure->first) + days >= SATURDAY;
}

static bool
is_believable(const Fold *fold, const Closure *closure)
{
	double evidence = closure->chances ? evidence_for(closure, fold->fill) : 0;
	int64_t width = closure->width * fold->step;

	if (!fold->weekly)
		return evidence >
				   (width >= SHORTEST_NIGHT ? WEEKEND_EVIDENCE : EVIDENCE + log(fold->period)) &&
			   (closure->fewest_chances > 1 || width >= SHORTEST_NIGHT);
	if (!touches_weekend(fold, closure) || width < ONE_DAY)
		return closure->fewest_chances > 2 && evidence > EVIDENCE + log(fold->period);

	bool sunday =
		weekday_at(fold, closure->first) == SUNDAY && weekday_at(fold, closure->last) == SUNDAY;

	if (sunday || width >= 2 * ONE_DAY - 2 * ONE_HOUR)
		return evidence > WEEKEND_EVIDENCE;
	return closure->fewest_chances > 1 && evidence > EVIDENCE;
}

static void
close_run(Fold *fold, const Closure *closure)
{
	/* Anything longer than a weekend may be a weekend and a holiday. */
	bool long_weekend =
		fold->weekly && closure->count > 2 * fold->open_a_day + fold->open_a_day / 12;

	for (int i = closure->first; i <= closure->last; i++)
	{
		Position *position = position_at(fold, i);

		if (!long_weekend || position->chances > 2 || weekday_at(fold, i) >= SATURDAY)
			position->closed = true;
	}
}

static void
close_rare_runs(Fold *fold)
{
	int start = 0;

	while (start < fold->period && (fold->positions[start].rare || fold->positions[start].closed))
		start++;
	if (start == fold->period)
		return;

	Closure closure = {0};

	for (int i = start + 1; i <= start + fold->period; i++)
	{
		const Position *position = position_at(fold, i);

		if (position->closed)
			closure.width++;
		else if (position->rare && position->chances)
		{
			closure.first = closure.chances ? closure.first : i;
			closure.fewest_chances = closure.chances
										 ? LESSER(closure.fewest_chances, position->chances)
										 : position->chances;
			closure.last = i;
			closure.count++;
			closure.width++;
			closure.seen += position->seen;
			closure.chances += position->chances;
		}
		else
		{
			if (closure.chances && is_believable(fold, &closure))
				close_run(fold, &closure);
			closure = (Closure){0};
		}
	}
}

static void
find_closures(Fold *fold, Times slots)
{
	tally(fold, slots);
	mark_rare(fold);
	close_rare_runs(fold);
}

/* What closes at night and has not yet seen a weekend is most likely a market or an office. */
static void
close_unseen_weekend(Fold *week)
{
	int saturday = week->period / 7 * SATURDAY;

	for (int i = saturday; i < week->period; i++)
		if (week->positions[i].chances)
			return;
	for (int i = saturday; i < week->period; i++)
		week->positions[i].closed = true;
}

/* Slots count from the first of a Monday. */
static Times
distinct_slots(Times walls, int64_t start, int64_t step, Arena *arena)
{
	int64_t *slots = NEW(arena, int64_t, walls.count);
	int count = 0;

	for (int i = 0; i < walls.count; i++)
	{
		int64_t slot = round_div(walls.at[i] - start, step);

		if (count == 0 || slot > slots[count - 1])
			slots[count++] = slot;
	}
	return (Times){slots, count};
}

Grid
fit_openings(Grid even, Times walls, Arena *arena)
{
	int64_t step = even.step.span;

	if (step < SHORTEST_STEP)
		return even;

	int64_t phase = floor_mod(even.origin, step);
	Times slots = distinct_slots(pattern_sample(walls), A_MONDAY + phase, step, arena);

	int64_t span = slots.at[slots.count - 1] - slots.at[0];

	if (span < slots.count || span * step < ONE_DAY / 2)
		return even;

	int a_day = (int) (ONE_DAY / step);
	Fold day = {NEW_ZEROED(arena, Position, a_day), a_day, step, .weekly = false};
	Fold week = {NEW_ZEROED(arena, Position, 7 * (size_t) a_day), 7 * a_day, step, .weekly = true};

	find_closures(&day, slots);
	for (int i = 0; i < a_day; i++)
		week.open_a_day += !day.positions[i].closed;
	for (int i = 0; i < week.period; i++)
		week.positions[i].closed = day.positions[i % a_day].closed;
	find_closures(&week, slots);
	if (day.positions[0].closed || day.positions[a_day - 1].closed)
		close_unseen_weekend(&week);

	int64_t *openings = NEW(arena, int64_t, week.period);
	int count = 0;

	for (int i = 0; i < week.period; i++)
		if (!week.positions[i].closed)
			openings[count++] = phase + i * step;
	if (count == week.period || count == 0)
		return even;
	return (Grid){
		.shape = GRID_WEEKLY,
		.step = even.step,
		.clock = even.clock,
		.origin = A_MONDAY,
		.openings = openings,
		.opening_count = count,
		.openings_a_day = week.open_a_day,
	};
}
