/* The hypotheses that infer_grid() tries. Each takes ascending, distinct times. */
#ifndef SERIES_FIT_H
#define SERIES_FIT_H

#include "series/grid.h"

/* The spacing is judged on this many of the latest times, so that a change of it is followed. */
#define SPACING_SAMPLE 64

/* With longer steps, the slots around a time could overflow. */
#define LONGEST_STEP (TIME_LIMIT / 16)

typedef struct Times
{
	const int64_t *at;
	int count;
} Times;

static inline Times
latest_times(Times times, int count)
{
	count = LESSER(count, times.count);
	return (Times){times.at + times.count - count, count};
}

/* What the numbers given to fit_spacing count, which decides how sparse they may be. */
typedef enum Measure
{
	MEASURE_MICROSECONDS,
	MEASURE_WHOLE, /* days, months or plain integers */
} Measure;

typedef struct Spacing
{
	int64_t step;	/* 0: there is none */
	int64_t origin; /* a point of the grid near the last time */
	bool jitters;
} Spacing;

/* A gap that a quarter of the latest gaps are within; 0 for a single time. */
int64_t short_gap(Times times);

/* The even spacing that the latest times follow, allowing for gaps, jitter and a few strays. */
Spacing fit_spacing(Times times, Measure measure);

/* The same for a known step. */
Spacing fit_phase(Times times, int64_t step, Measure measure);

int64_t common_divisor(int64_t a, int64_t b);

/*
 * The grid, in months, of day numbers; `months` is the step or 0. With `shifts`, a rule may hold
 * a day away. *plain says that every day is the same day of its month.
 */
Grid fit_months(Times days, int months, bool shifts, bool *plain);

/* The latest times that show a weekly pattern. */
Times pattern_sample(Times walls);

/*
 * Given an even grid whose step divides a day, returns it without the times of day and of the week
 * at which there are regularly no rows, or unchanged if there are none.
 */
Grid fit_openings(Grid even, Times walls, Arena *arena);

#endif
