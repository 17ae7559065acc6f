/* What must hold of any series, however its times are spoiled. Run it under asan too. */
#include <stdlib.h>

#include "base/random.h"
#include "check.h"
#include "series/outlook.h"

#define TRIALS 10000
#define MOST_ROWS 300
#define SEASON (182 * ONE_DAY)

static ZoneSpan
summer_span(const Zone *zone, int64_t instant)
{
	int64_t season = floor_div(instant, SEASON);

	(void) zone;
	return (ZoneSpan){season * SEASON, (season + 1) * SEASON, (5 + (season & 1)) * ONE_HOUR};
}

static int64_t
resolve_summer(const Zone *zone, int64_t wall)
{
	return wall - summer_span(zone, wall - 6 * ONE_HOUR).offset;
}

static Zone summer = {"summer", summer_span, resolve_summer, {0}};

static Zone *
other_zone(int index)
{
	return index == 0 ? &summer : NULL;
}

static bool
one_in(Random *random, int odds)
{
	return random_below(random, odds) == 0;
}

static int64_t
some_span(Random *random)
{
	static const int64_t spans[] = {1,
									7,
									ONE_SECOND,
									10 * ONE_SECOND,
									ONE_MINUTE,
									65 * ONE_MINUTE,
									ONE_HOUR,
									6 * ONE_HOUR,
									ONE_DAY,
									ONE_DAY,
									36 * ONE_HOUR,
									ONE_WEEK,
									15 * ONE_DAY,
									30 * ONE_DAY,
									365 * ONE_DAY,
									36500 * ONE_DAY};

	return spans[random_below(random, COUNT_OF(spans))];
}

static int
compare_times(const void *a, const void *b)
{
	return (*(const int64_t *) a > *(const int64_t *) b) -
		   (*(const int64_t *) a < *(const int64_t *) b);
}

/* Ascending times with gaps, closures, jitter and strays, some at the edge of the range. */
static int
draw_times(Random *random, TimeKind kind, bool distinct, int64_t *times)
{
	int64_t step = some_span(random);
	int64_t jitter = one_in(random, 3) ? 1 + step / (1 + random_below(random, 30)) : 1;
	int64_t start = one_in(random, 20) ? TIME_LIMIT - 1 - MOST_ROWS * step
									   : random_below(random, 9000) * ONE_DAY;
	int gap_odds = 2 + (int) random_below(random, 40);
	bool closes = one_in(random, 3), strays = one_in(random, 4);
	int total = 1 + (int) random_below(random, one_in(random, 2) ? 8 : MOST_ROWS - 1), count = 0,
		kept = 0;

	for (int i = 0; i < total; i++)
	{
		int64_t time = start + i * step + random_below(random, jitter);

		if (strays && one_in(random, total))
			time = random_below(random, 2 * TIME_LIMIT - 2 * ONE_DAY) - TIME_LIMIT + 2 * ONE_DAY;
		if (i == 0 || !(one_in(random, gap_odds) || (closes && floor_mod(time / step, 7) < 2)))
			times[count++] = kind == TIME_DATE ? floor_div(time, ONE_DAY) * ONE_DAY : time;
	}
	qsort(times, count, sizeof(int64_t), compare_times);
	for (int i = 0; i < count; i++)
		if (!distinct || kept == 0 || times[i] != times[kept - 1])
			times[kept++] = times[i];
	return kept;
}

static Rules
draw_rules(Random *random, Arena *scratch)
{
	static const CovariateColumn columns[] = {{"kind", true, true}};
	Rules rules = {
		.timing = {.kind = (TimeKind) random_below(random, 4),
				   .zone = &summer,
				   .other_zone = other_zone},
		.horizon = 1 + (int) random_below(random, 30),
		.until = one_in(random, 10) ? random_below(random, 9100) * ONE_DAY : END_OF_TIME,
		.max_points = one_in(random, 5) ? 1 + (int) random_below(random, 20) : 0,
		.max_steps = one_in(random, 2) ? 20 : 512,
		.min_points = 1 + (int) random_below(random, 3),
		.min_value = NAN,
		.max_value = INFINITY,
		.covariates = columns,
		.covariate_count = one_in(random, 5),
		.scratch = scratch,
	};

	rules.timing.agg =
		one_in(random, 4) ? (Aggregation) random_below(random, AGG_MAX + 1) : AGG_NONE;
	if (rules.timing.kind == TIME_INTEGER || !one_in(random, 3))
		return rules;
	if (one_in(random, 4))
		rules.timing.frequency.months = 1 + (int) random_below(random, 12);
	else
		rules.timing.frequency.span = some_span(random);
	if (rules.timing.kind == TIME_DATE)
		rules.timing.frequency.span = ROUND_UP(rules.timing.frequency.span, ONE_DAY);
	return rules;
}

static bool
is_sound(const Outlook *outlook, const Rules *rules)
{
	const ForecastCase *item = &outlook->item;
	bool sound = item->length >= 1 && item->length <= rules->max_steps && !isnan(item->values[0]) &&
				 !isnan(item->values[item->length - 1]) && outlook->points >= rules->min_points &&
				 item->horizon <= MAX_HORIZON &&
				 (rules->until != END_OF_TIME || outlook->steps == rules->horizon);

	for (int step = 0; step < outlook->steps; step++)
		sound &= outlook->times[step] > (step ? outlook->times[step - 1] : outlook->origin) &&
				 outlook->times[step] <= LESSER(rules->until, TIME_LIMIT) &&
				 outlook->positions[step] >= 0 && outlook->positions[step] < item->horizon;
	return sound;
}

static bool
are_equal(const Outlook *one, const Outlook *other)
{
	if (one->problem || other->problem)
		return one->problem && other->problem;
	return one->item.length == other->item.length && one->steps == other->steps &&
		   memcmp(one->item.values, other->item.values, one->item.length * sizeof(double)) == 0 &&
		   memcmp(one->times, other->times, one->steps * sizeof(int64_t)) == 0;
}

int
main(void)
{
	Arena *arena = arena_create(NO_LIMIT), *scratch = arena_create(NO_LIMIT);
	int forecasts = 0, unsound = 0, leaks = 0;

	for (int trial = 0; trial < TRIALS; trial++)
	{
		Random random = {trial};
		Rules rules = draw_rules(&random, scratch);
		int64_t times[MOST_ROWS], open[MOST_ROWS];
		double values[MOST_ROWS];
		Series series = {.times = times, .values = values, .covariates = values};
		bool distinct = !one_in(&random, 9);
		Random again = random;

		series.count = draw_times(&random, rules.timing.kind, distinct, times);
		for (int i = 0; i < series.count; i++)
			values[i] = one_in(&random, 10) ? NAN : (double) random_below(&random, 5);

		/* Half of the calendars are the series' own times. */
		Calendar calendar = {open, .whole_days =
									   rules.timing.kind == TIME_DATE ||
									   (rules.timing.kind != TIME_INTEGER && one_in(&random, 2))};

		calendar.count =
			draw_times(one_in(&random, 2) ? &again : &random,
					   calendar.whole_days ? TIME_DATE : rules.timing.kind, true, open);
		rules.timing.calendar = one_in(&random, 4) ? &calendar : NULL;

		int64_t as_of = times[series.count - 1 - random_below(&random, 1 + series.count / 3)];
		Outlook outlook = make_outlook(&series, &rules, as_of, arena);

		forecasts += !outlook.problem;
		if (!outlook.problem && !is_sound(&outlook, &rules) && unsound++ < 5)
			printf("# trial %d is unsound\n", trial);
		if (!outlook.problem)
			describe_grid(&outlook.grid, &rules.timing, arena);
		series.count = count_through(times, series.count, as_of);

		Outlook alone = make_outlook(&series, &rules, END_OF_TIME, arena);

		leaks += !rules.covariate_count && !are_equal(&outlook, &alone);
		arena_release(arena, (ArenaMark){0});
	}
	check(forecasts > TRIALS / 5, "%d of %d series can be forecast", forecasts, TRIALS);
	check(unsound == 0, "each has a case within the context and times that ascend");
	check(leaks == 0, "rows after as_of change nothing");
	arena_destroy(arena);
	arena_destroy(scratch);
	return checks_done();
}
