#include "series/surprises.h"

#include <math.h>

#include "series/sums.h"

#define WEEKS_A_UNIT 13

static inline float
middle_of_six(const float *at, ptrdiff_t apart)
{
	float sorted[2][3];

	for (int side = 0; side < 2; side++)
	{
		ptrdiff_t step = side ? apart : -apart;
		float low = LESSER(at[step], at[2 * step]), high = GREATER(at[step], at[2 * step]);

		sorted[side][0] = LESSER(low, at[3 * step]);
		sorted[side][1] = clamp_float(at[3 * step], low, high);
		sorted[side][2] = GREATER(high, at[3 * step]);
	}

	/* Pairing one side's order with the other's reverse parts the lower three from the higher. */
	float below = -INFINITY, above = INFINITY;

	for (int i = 0; i < 3; i++)
	{
		float low = LESSER(sorted[0][i], sorted[1][2 - i]);
		float high = GREATER(sorted[0][i], sorted[1][2 - i]);

		below = GREATER(low, below);
		above = LESSER(high, above);
	}
	return (below + above) / 2;
}

/* Takes from each value the median of three on either side. The ends are mirrored. */
static void
subtract_neighbours(float *values, int length, int apart, Arena *arena)
{
	int margin = 3 * apart;
	float *wide = padded_floats(arena, length + 2 * margin) + margin;

	memcpy(wide, values, length * sizeof(float));
	for (int distance = apart; distance <= margin; distance += apart)
		for (int i = 0; i < apart; i++)
		{
			wide[i - distance] = values[i + distance];
			wide[length - 1 - i + distance] = values[length - 1 - i - distance];
		}
	FOR_PADDED(t, length)
		values[t] -= middle_of_six(wide + t, apart);
}

static float *
zeros(int count, Arena *arena)
{
	return memset(padded_floats(arena, count), 0, count * sizeof(float));
}

WIDELY Days
read_days(const ForecastCase *item, Arena *arena)
{
	int length = item->length, week = __builtin_popcount(item->dates.weekdays);
	float *values = padded_floats(arena, length), *present = padded_floats(arena, length);

	for (int t = 0; t < length; t++)
	{
		values[t] = (float) (item->values[t] - item->values[0]);
		present[t] = isnan(values[t]) ? 0 : 1;
	}
	if (sum_of_products(present, present, length) < (float) length)
		for (int t = 1; t < length; t++)
			if (isnan(values[t]))
				values[t] = values[t - (t < week ? 1 : week)];
	return (Days){.item = item,
				  .week = week,
				  .values = values,
				  .present = present,
				  .explained = zeros(length, arena),
				  .doubts = zeros(length, arena),
				  .away = padded_floats(arena, length),
				  .units = padded_floats(arena, length),
				  .surprises = padded_floats(arena, length)};
}

WIDELY void
measure_surprises(Days *days, bool brief, Arena *arena)
{
	ArenaMark mark = arena_mark(arena);
	int length = days->item->length, block = WEEKS_A_UNIT * days->week;
	const float *nothing = zeros(2 * block, arena);

	FOR_PADDED(t, length)
		days->away[t] = days->values[t] - days->explained[t];
	subtract_neighbours(days->away, length, days->week, arena);
	if (brief)
		subtract_neighbours(days->away, length, 1, arena);
	for (int end = length, first; end > 0; end = first)
	{
		first = end >= block + block / 2 ? end - block : 0;

		const float *present = days->present + first;
		float unit = weighted_distance(days->away + first, nothing, present, end - first) /
					 (sum_of_products(present, present, end - first) + 1e-9f);

		for (int t = first; t < end; t++)
			days->units[t] = unit + 1e-25f;
	}
	FOR_PADDED(t, length)
		days->surprises[t] =
			days->present[t] * days->away[t] / GREATER(days->units[t], days->doubts[t]);
	arena_release(arena, mark);
}
