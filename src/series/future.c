#include "series/future.h"

#include <math.h>
#include <stdlib.h>

#define THURSDAY 3

typedef struct Plan
{
	const Rules *rules;
	const Grid *grid;
	const Calendar *calendar;
	Zone *zone; /* in which the calendar's days are counted */
	int64_t last_slot;
	int64_t end_slot; /* the first that is out of reach */
	int64_t latest;	  /* each time must be after the one before */

	int64_t *times;
	int *positions;
	int count;
	bool complete;
	bool too_far;
} Plan;

static Zone *
day_zone(const Timing *timing)
{
	return timing->kind == TIME_INSTANT ? timing->zone : NULL;
}

static int64_t
midnight_of(Zone *zone, int64_t time)
{
	return floor_div(wall_time(zone, time), ONE_DAY) * ONE_DAY;
}

bool
closed_by_calendar(const Grid *grid, const Timing *timing, int64_t slot)
{
	const Calendar *calendar = timing->calendar;

	if (!calendar || (calendar->whole_days && grid_spacing(grid) > ONE_DAY))
		return false;

	int64_t time = slot_time(grid, slot);

	if (calendar->whole_days)
		time = midnight_of(day_zone(timing), time);

	int through = count_through(calendar->times, calendar->count, time);

	return through > 0 && through < calendar->count && calendar->times[through - 1] != time;
}

static bool
is_open(const Plan *plan)
{
	return !plan->complete && !plan->too_far;
}

static void
add_time(Plan *plan, int64_t time, int64_t slot)
{
	const Rules *rules = plan->rules;

	/* A wall time that the clocks skip becomes the next one. */
	if (!is_open(plan) || time <= plan->latest)
		return;
	if (time > rules->until)
		plan->complete = true;
	else if (slot >= plan->end_slot || plan->count == MAX_HORIZON)
		plan->too_far = true;
	else
	{
		plan->latest = time;
		plan->times[plan->count] = time;
		plan->positions[plan->count++] = (int) GREATER(0, slot - plan->last_slot - 1);
		plan->complete =
			rules->until == END_OF_TIME ? plan->count == rules->horizon : time == rules->until;
	}
}

static void
follow_grid(Plan *plan)
{
	int64_t end = plan->grid->shape == GRID_LISTED ? plan->grid->opening_count : plan->end_slot + 1;

	for (int64_t slot = plan->last_slot + 1; slot < end && is_open(plan); slot++)
		add_time(plan, slot_time(plan->grid, slot), slot);
	plan->too_far |= !plan->complete && plan->grid->shape != GRID_LISTED;
}

/*
 * Closed days keep their slots, so the model's week stays in step. A day that is open only in the
 * calendar takes the forecast of the next slot.
 */
static void
follow_open_days(Plan *plan)
{
	const Calendar *calendar = plan->calendar;
	int64_t last = slot_time(plan->grid, plan->last_slot);
	int64_t time_of_day = floor_mod(wall_time(plan->zone, last), ONE_DAY);
	int64_t slot = plan->last_slot + 1;
	int first = count_through(calendar->times, calendar->count, midnight_of(plan->zone, last) - 1);

	for (int i = first; i < calendar->count && is_open(plan); i++)
	{
		int64_t day = calendar->times[i];
		bool found = day <= wall_time(plan->zone, last);

		for (; slot <= plan->end_slot; slot++)
		{
			int64_t time = slot_time(plan->grid, slot);
			int64_t midnight = midnight_of(plan->zone, time);

			if (midnight > day)
				break;
			if (midnight == day)
				add_time(plan, time, slot);
			found |= midnight == day;
		}
		if (!found && grid_spacing(plan->grid) == ONE_DAY)
			add_time(plan, instant_of(plan->zone, day + time_of_day), slot);
		plan->too_far |= slot > plan->end_slot && !plan->complete;
	}
}

/* Whether a closed day's time belongs to the open day before it, as the end of a period does. */
static bool
moves_back(const Grid *grid, int64_t midnight)
{
	if (grid->shape != GRID_MONTHS)
		return weekday_of(midnight / ONE_DAY) >= THURSDAY;
	return grid->anchor.rule != MONTH_WEEKDAY_AFTER &&
		   (grid->anchor.rule != MONTH_DAY || grid->anchor.day >= 28);
}

/* Weekly and longer steps move to an open day nearby. */
static void
follow_adjusted_days(Plan *plan)
{
	const Calendar *calendar = plan->calendar;
	int64_t reach = grid_spacing(plan->grid) / 2;

	for (int64_t slot = plan->last_slot + 1; slot <= plan->end_slot && is_open(plan); slot++)
	{
		int64_t time = slot_time(plan->grid, slot);
		int64_t day = midnight_of(plan->zone, time);
		int through = count_through(calendar->times, calendar->count, day);
		int64_t back = through > 0 ? day - calendar->times[through - 1] : END_OF_TIME;

		if (through == calendar->count && back > 0)
			return;

		int64_t on = back > 0 ? calendar->times[through] - day : 0;
		int64_t move = back <= reach && (on > reach || moves_back(plan->grid, day)) ? -back : on;

		if (move <= reach)
			add_time(plan, move ? instant_of(plan->zone, wall_time(plan->zone, time) + move) : time,
					 slot);
	}
	plan->too_far |= !plan->complete;
}

/* Of the calendar's times around one slot, only the nearest is wanted. */
static void
follow_open_times(Plan *plan)
{
	const Calendar *calendar = plan->calendar;
	int64_t reach = grid_spacing(plan->grid) / 2;
	int64_t taken = plan->last_slot;
	Grid grid = *plan->grid;

	grid.drifts = false;
	for (int i = count_through(calendar->times, calendar->count, plan->latest);
		 i < calendar->count && is_open(plan); i++)
	{
		int64_t slots[2], errors[2];
		int count = LESSER(2, calendar->count - i);

		find_slots(&grid, calendar->times + i, count, slots, errors);
		if (llabs(errors[0]) > reach)
			add_time(plan, calendar->times[i], slots[0] + (errors[0] > 0));
		else if (slots[0] > taken &&
				 (count == 1 || slots[1] != slots[0] || llabs(errors[1]) >= llabs(errors[0])))
		{
			add_time(plan, calendar->times[i], slots[0]);
			taken = slots[0];
		}
	}
}

/* How many slots lie ahead before the times leave their range. */
static int
slots_in_range(const Outlook *outlook, TimeKind kind)
{
	const Grid *grid = &outlook->grid;
	int64_t stride = grid->shape == GRID_WEEKLY ? ONE_WEEK : grid_spacing(grid);
	int64_t room = TIME_LIMIT - outlook->origin - (kind == TIME_INTEGER ? 0 : ONE_WEEK);

	return (int) GREATER(0, LESSER(MAX_HORIZON, room / stride - 2));
}

static const char *
find_problem(const Plan *plan, const Outlook *outlook, Arena *arena)
{
	const Timing *timing = &plan->rules->timing;
	const Calendar *calendar = plan->calendar;

	if (plan->too_far)
		return plan->end_slot - plan->last_slot > MAX_HORIZON
				   ? arena_printf(arena, "the forecast would reach more than %d steps ahead",
								  MAX_HORIZON)
				   : "the future times are out of range";
	if (!plan->complete)
		return arena_printf(arena, "the calendar ends at %s, before the forecast does",
							time_text(arena, calendar->whole_days ? TIME_DATE : timing->kind,
									  timing->zone, calendar->times[calendar->count - 1]));
	if (plan->count == 0)
		return arena_printf(arena, "until leaves no step after the last time, %s",
							time_text(arena, timing->kind, timing->zone, outlook->origin));
	return NULL;
}

const char *
plan_future(Outlook *outlook, const Rules *rules, Arena *arena)
{
	int most = rules->until == END_OF_TIME ? rules->horizon : MAX_HORIZON;
	Plan plan = {
		.rules = rules,
		.grid = &outlook->grid,
		.calendar = rules->timing.calendar,
		.zone = day_zone(&rules->timing),
		.last_slot = outlook->last_slot,
		.end_slot = outlook->last_slot + 1 + slots_in_range(outlook, rules->timing.kind),
		.latest = outlook->origin,
		.times = NEW(rules->scratch, int64_t, most),
		.positions = NEW(rules->scratch, int, most),
	};

	if (plan.end_slot == plan.last_slot + 1)
		plan.too_far = true;
	else if (!plan.calendar || plan.grid->shape == GRID_LISTED)
		follow_grid(&plan);
	else if (!plan.calendar->whole_days)
		follow_open_times(&plan);
	else if (grid_spacing(plan.grid) <= ONE_DAY)
		follow_open_days(&plan);
	else
		follow_adjusted_days(&plan);

	/* A calendar that ends on the day of `until` has said all that is needed. */
	if (plan.calendar && rules->until != END_OF_TIME && !plan.too_far)
		plan.complete |=
			plan.calendar->times[plan.calendar->count - 1] >=
			(plan.calendar->whole_days ? midnight_of(plan.zone, rules->until) : rules->until);

	const char *problem = find_problem(&plan, outlook, arena);

	if (problem)
		return problem;
	outlook->steps = plan.count;
	outlook->times = arena_copy(arena, plan.times, plan.count, sizeof(int64_t));
	outlook->positions = arena_copy(arena, plan.positions, plan.count, sizeof(int));
	for (int i = 0; i < plan.count; i++)
		outlook->item.horizon = GREATER(outlook->item.horizon, plan.positions[i] + 1);
	return NULL;
}
