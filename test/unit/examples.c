/* The windows that fine-tuning draws: cut and blended, but in phase and never held out. */
#include "check.h"

#include <limits.h>

#include "train/examples.h"

#define LENGTH 6000
#define CONTEXT 2000
#define DAY 24
#define HELD_OUT 1000

int
main(void)
{
	Arena *arena = arena_create(NO_LIMIT);
	Examples examples = {.arena = arena};
	double *values = NEW(arena, double, LENGTH);
	Random random = {1};
	int wrong = 0, longest = 0, short_ones = 0, shortest_late = INT_MAX;

	/* Each value is its hour. The last tenth is marked, and there is a gap now and then. */
	for (int t = 0; t < LENGTH; t++)
		values[t] = t % 500 > 490 ? NAN : t % DAY + (t >= LENGTH - LENGTH / 10 ? HELD_OUT : 0);
	examples_add(
		&examples,
		&(ForecastCase){.values = values, .length = LENGTH, .horizon = 6, .periods = {DAY}},
		-INFINITY, INFINITY);
	examples_split(&examples, &(Forecaster){.context = CONTEXT, .min_points = 3}, CONTEXT);
	for (int draw = 0; draw < 1000; draw++)
	{
		ForecastCase item = draw_blended_example(&examples, &random, arena);
		int first = (int) lround(item.values[0]);

		wrong += isnan(item.values[0]) || item.actuals != item.values + item.length;
		for (int i = 0; i < item.length + item.horizon; i++)
			wrong += fabs(item.values[i] - (first + i) % DAY) > 1e-9;
		longest = GREATER(longest, item.length);
		short_ones += item.length < CONTEXT / 2;
		shortest_late = first > 0 ? LESSER(shortest_late, item.length) : shortest_late;
	}
	check(wrong == 0, "%d values are out of phase or held out", wrong);
	check(longest > 0.9 * CONTEXT && longest <= CONTEXT, "the longest window has %d", longest);
	check(shortest_late >= 512 && short_ones > 300, "%d are under half of that, down to %d",
		  short_ones, shortest_late);
	arena_destroy(arena);
	return checks_done();
}
