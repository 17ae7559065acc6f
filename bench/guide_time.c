/*
 * Prints the seconds that builtin spends on a window before its network, for bench/training.py.
 *   guide_time LENGTH HORIZON
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "series/briefing.h"

#define WINDOWS 2000

int
main(int count, char **arguments)
{
	if (count != 3)
		fail(FAULT_ARGUMENT, "usage: guide_time LENGTH HORIZON");

	Arena *arena = arena_create(NO_LIMIT);
	ForecastCase item = {.length = (int) strtol(arguments[1], NULL, 10),
						 .horizon = (int) strtol(arguments[2], NULL, 10),
						 .periods = {24, 168}};
	double *hours = NEW(arena, double, WINDOWS + item.length);
	ArenaMark mark = arena_mark(arena);

	for (int i = 0; i < WINDOWS + item.length; i++)
		hours[i] = (sin(2 * M_PI * i / 24) + sin((double) i * i)) / 2;

	clock_t start = clock();

	for (item.values = hours; item.values < hours + WINDOWS; item.values++)
	{
		brief_case(&item, NEW(arena, Briefing, 1), arena);
		arena_release(arena, mark);
	}
	printf("%g\n", (double) (clock() - start) / CLOCKS_PER_SEC / WINDOWS);
	arena_destroy(arena);
	return 0;
}
