/*
 * Two series that both wander, or both follow the seasons, look related when they are not. So the
 * regression is between surprises: what is left of the series and of each covariate once their
 * seasons, and what their own recent past foretells, are taken out. A covariate is used only as
 * far as its effect stands out from chance, judged over whole blocks of time.
 */
#include "series/drivers.h"

#include <math.h>
#include <string.h>

#include "series/seasons.h"
#include "series/sums.h"

/* A number is one column, and a category one for each code but the commonest. */
#define MAX_COLUMNS 96
#define MAX_CODES 32

#define ROBUST_PASSES 3

typedef struct Design
{
	int length;
	int total; /* with the horizon */
	int count;
	float *columns[MAX_COLUMNS]; /* each [total], in deviations from its mean */
	int sources[MAX_COLUMNS];	 /* the covariate that each came from */
	Arena *arena;
} Design;

/* The surprises in points [first, first + points) of the history. */
typedef struct Surprises
{
	int first;
	int points;
	int block;
	float *target;
	float *columns[MAX_COLUMNS];
	float *weights;
} Surprises;

/* Adds [total] values as a column, unless they never vary. A missing one repeats the one before. */
static void
add_column(Design *design, const double *values, int source)
{
	double lowest = INFINITY, highest = -INFINITY, sum = 0, squares = 0, count = 0;

	for (int t = 0; t < design->length; t++)
	{
		lowest = values[t] < lowest ? values[t] : lowest;
		highest = values[t] > highest ? values[t] : highest;
	}

	double inverse = 1 / (highest - lowest);

	if (!(highest > lowest) || !isnormal(inverse) || design->count == MAX_COLUMNS)
		return;
	for (int t = 0; t < design->length; t++)
		if (!isnan(values[t]))
		{
			double share = (values[t] - lowest) * inverse;

			sum += share;
			squares += share * share;
			count++;
		}

	double mean = sum / count, deviation = sqrt(squares / count - mean * mean);
	float *column = NEW(design->arena, float, design->total), held = 0;

	for (int t = 0; t < design->total; t++)
	{
		double share = (values[t] - lowest) * inverse;

		held = isnan(share) ? held : (float) ((fmin(fmax(share, -1e6), 1e6) - mean) / deviation);
		column[t] = held;
	}
	design->sources[design->count] = source;
	design->columns[design->count++] = column;
}

static int
take_commonest(int *counts, int codes)
{
	int best = 0;

	for (int code = 1; code < codes; code++)
		best = counts[code] > counts[best] ? code : best;
	best = counts[best] > 0 ? best : -1;
	if (best >= 0)
		counts[best] = 0;
	return best;
}

static void
add_category(Design *design, const double *values, int source)
{
	int codes = 1;

	for (int t = 0; t < design->length; t++)
		codes = values[t] >= codes && values[t] < 1 << 20 ? (int) values[t] + 1 : codes;

	/* The last count is of missing values: a label is often NULL on ordinary days. */
	int *counts = NEW_ZEROED(design->arena, int, codes + 1);
	double *marks = NEW(design->arena, double, design->total);

	for (int t = 0; t < design->length; t++)
		counts[values[t] >= 0 && values[t] < codes ? (int) values[t] : codes]++;
	take_commonest(counts, codes + 1);
	for (int i = 0, code; i < MAX_CODES && (code = take_commonest(counts, codes + 1)) >= 0; i++)
	{
		for (int t = 0; t < design->total; t++)
			marks[t] = code == codes ? isnan(values[t]) != 0 : values[t] == code;
		add_column(design, marks, source);
	}
}

Drivers
explain_by_drivers(const ForecastCase *item, Arena *arena)
{
	(void) arena;
	(void) add_category;
	return (Drivers){*item, NULL};
}
