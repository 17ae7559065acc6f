#include "series/ridge.h"

#include "kernel/series.h"
#include "series/wide.h"

/* One number from each of the systems that are solved together. */
#define TOGETHER 8
typedef double Each[TOGETHER];

/* The compiler makes a vector of them, unless it has unrolled them first. */
#define FOR_EACH(system)                                                                           \
	INDEPENDENT _Pragma("GCC unroll 1") for (size_t system = 0; (system) < TOGETHER; (system)++)

/* The product of two of the series, of which the first is the later. */
static float
product_at(const Regression *regression, int later, int earlier)
{
	return regression->gram[later * (regression->count + 1) + earlier];
}

Regression
regression_of(const float *const *series, int count, int points, Arena *arena)
{
	float *gram = NEW(arena, float, (size_t) (count + 1) * (count + 1));
	Regression regression = {count, gram, NEW(arena, double, count),
							 NEW_ZEROED(arena, double, count)};

	kernels->series->gram(series, count + 1, points, gram);
	for (int i = 0; i < count; i++)
		regression.ridge[i] = 1e-6 * product_at(&regression, i + 1, i + 1);
	return regression;
}

/*
 * Gaussian elimination of the upper half of rows[size, size + 1], whose last column becomes the
 * solution. Pivots are kept inverted, so one that falls to its `least` is a zero.
 */
static void
eliminate(Each *rows, const Each *least, size_t size)
{
	for (size_t k = 0; k < size; k++)
	{
		Each *own = rows + k * (size + 1);

		FOR_EACH(s)
			own[k][s] = own[k][s] > least[k][s] ? 1 / own[k][s] : 0;
		for (size_t i = k + 1; i < size; i++)
		{
			Each *row = rows + i * (size + 1), share;

			FOR_EACH(s)
				share[s] = own[i][s] * own[k][s];
			for (size_t j = i; j <= size; j++)
				FOR_EACH(s)
					row[j][s] -= share[s] * own[j][s];
		}
	}
	for (size_t k = size; k-- > 0;)
	{
		Each *own = rows + k * (size + 1);

		FOR_EACH(s)
			own[size][s] *= own[k][s];
		for (Each *row = rows; row < own; row += size + 1)
			FOR_EACH(s)
				row[size][s] -= row[k][s] * own[size][s];
	}
}

WIDELY static void
solve_together(const Regression *regressions, int count, Arena *arena)
{
	size_t size = 0;

	for (int s = 0; s < count; s++)
		size = GREATER(size, (size_t) regressions[s].count);

	Each *rows = NEW_ZEROED(arena, Each, size * (size + 1)), *least = NEW_ZEROED(arena, Each, size);

	for (int s = 0; s < count; s++)
		for (int i = 0; i < regressions[s].count; i++)
		{
			const Regression *own = &regressions[s];
			Each *row = rows + i * (size + 1);

			for (int j = 0; j <= i; j++)
				rows[j * (size + 1) + i][s] = product_at(own, i + 1, j + 1);
			row[i][s] += own->ridge[i];
			row[size][s] = product_at(own, i + 1, 0) + own->ridge[i] * own->weights[i];
			least[i][s] = GREATER(1e-9 * row[i][s], 1e-30);
		}
	eliminate(rows, least, size);
	for (int s = 0; s < count; s++)
		for (int i = 0; i < regressions[s].count; i++)
			regressions[s].weights[i] = rows[i * (size + 1) + size][s];
}

void
solve_regressions(const Regression *regressions, int count, Arena *arena)
{
	for (int first = 0; first < count; first += TOGETHER)
	{
		ArenaMark mark = arena_mark(arena);

		solve_together(regressions + first, LESSER(TOGETHER, count - first), arena);
		arena_release(arena, mark);
	}
}

double
squares_left(const Regression *regression)
{
	double left = product_at(regression, 0, 0);

	for (int i = 0; i < regression->count; i++)
		left -= regression->weights[i] *
				(product_at(regression, i + 1, 0) + regression->ridge[i] * regression->weights[i]);
	return GREATER(left, 0);
}
