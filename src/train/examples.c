/* The hold-out: where each series is cut, which origins can be used, and how they are scored. */
#include "train/examples.h"

#include <limits.h>
#include <stdlib.h>

#include "series/wide.h"

/* Origins in the newest tenth are held out, but never more than a third of the values. */
#define HELD_OUT_ORIGINS 10
#define MOST_HELD_OUT 3

#define SHARE_IN_PHASE 0.5
#define SHARE_BLENDED 0.9

#define LEAST_SHARE_KEPT 0.15
#define LEAST_CYCLES_KEPT 3
#define LEAST_KEPT 512

static const double score_levels[] = {0.5, 0.05, 0.1, 0.25, 0.75, 0.9, 0.95};

static void
measure_changes(History *history)
{
	const double *values = history->whole.values;
	int length = history->whole.length;
	double total = 0;
	int changes = 0;
	int repeats = 0;

	for (int i = 1, before = 0; i < length; i++)
		if (!isnan(values[i]))
		{
			total += fabs(values[i] / length - values[before] / length);
			changes++;
			repeats += values[i] == values[before];
			before = i;
		}
	history->unit = total * ((double) length / GREATER(changes, 1));
	history->repeats = repeats * 8 > changes;
}

void
examples_add(Examples *examples, const ForecastCase *whole, double min_value, double max_value)
{
	int length = whole->length;
	int held =
		LESSER(whole->horizon - 1 + CEIL_DIV(length, HELD_OUT_ORIGINS), length / MOST_HELD_OUT);
	History history = {*whole, min_value, max_value, .split = length - held};

	if (examples->count == INT_MAX)
		fail(FAULT_LIMIT, "cannot train on more than %d series", INT_MAX);
	history.whole.clock_change_count = 0;
	measure_changes(&history);
	history.whole.values = arena_copy(examples->arena, whole->values, length, sizeof(double));
	examples->histories = arena_grow(examples->arena, examples->histories, &examples->capacity,
									 examples->count + 1, sizeof(History));
	examples->histories[examples->count++] = history;
	examples->bytes += 4 * sizeof(History) + length * (sizeof(double) + sizeof(Origin));
}

ForecastCase
example_at(const Examples *examples, Origin origin)
{
	const History *history = &examples->histories[origin.history];
	ForecastCase item = history->whole;
	int end = origin.length < history->split ? history->split : item.length;

	item.dates.last -= item.length - origin.length;
	item.length = origin.length;
	item.horizon = LESSER(item.horizon, end - origin.length);
	item.actuals = item.values + origin.length;
	return item;
}

static bool
has_actual(const ForecastCase *item)
{
	for (int step = 0; step < item->horizon; step++)
		if (!isnan(item->actuals[step]))
			return true;
	return false;
}

/* An origin is usable if the model would be asked there, and there is something to compare with. */
static void
list_origins(Examples *examples, int index, int min_points)
{
	const History *history = &examples->histories[index];
	const double *values = history->whole.values;
	int last_origin = GREATER(history->split, history->whole.length - history->whole.horizon);
	int points = 0;
	int previous = 0;
	int differing = -1; /* the latest value that is unlike the last */

	for (int length = 1; length <= last_origin && length < history->whole.length; length++)
	{
		int first = GREATER(0, length - examples->context);
		Origin origin = {index, length};

		points -= first > 0 && !isnan(values[first - 1]);
		if (isnan(values[length - 1]))
			continue;
		points++;
		if (values[length - 1] != values[previous])
			differing = previous;
		previous = length - 1;

		ForecastCase item = example_at(examples, origin);
		bool held_out = length >= history->split;
		OriginList *list = held_out ? &examples->held_out : &examples->training;

		if (points >= min_points && differing >= first && has_actual(&item))
			list->items[list->count++] = origin;
	}
}

void
examples_split(Examples *examples, const Forecaster *model, int context)
{
	size_t earlier = 0;
	size_t later = 0;
	Random random = {0};

	examples->context = LESSER(context, model->context);
	for (size_t i = 0; i < examples->count; i++)
	{
		earlier += examples->histories[i].split;
		later += examples->histories[i].whole.length - examples->histories[i].split;
	}
	examples->training.items = NEW(examples->arena, Origin, earlier);
	examples->held_out.items = NEW(examples->arena, Origin, later);
	for (size_t i = 0; i < examples->count; i++)
	{
		check_cancel();
		list_origins(examples, (int) i, model->min_points);
	}
	if (examples->training.count == 0 || examples->held_out.count == 0)
		fail_with_hint(FAULT_DATA,
					   arena_printf(examples->arena,
									"A series needs at least %d values, and they must vary both "
									"before and within its newest part.",
									2 * model->min_points),
					   "the series are too short or too constant to %s",
					   examples->training.count == 0 ? "train on" : "hold a part out");
	for (size_t i = 1; i < examples->held_out.count; i++)
	{
		Origin *items = examples->held_out.items;
		int64_t other = random_below(&random, (int64_t) i + 1);
		Origin moved = items[other];

		items[other] = items[i];
		items[i] = moved;
	}
}

static Origin
draw_origin(const Examples *examples, Random *random)
{
	return examples->training.items[random_below(random, (int64_t) examples->training.count)];
}

static ForecastCase
window_at(const Examples *examples, Origin origin)
{
	ForecastCase item = example_at(examples, origin);
	int first = GREATER(0, item.length - examples->context);

	while (isnan(item.values[first]))
		first++;
	item.values += first;
	item.length -= first;
	return item;
}

ForecastCase
draw_example(const Examples *examples, Random *random)
{
	return window_at(examples, draw_origin(examples, random));
}

/* A period as a whole number of steps, or 0 if it is not one. */
static int
whole_period(const History *history, int index)
{
	double period = history->whole.periods[index];

	return period == floor(period) ? (int) period : 0;
}

static int
compare_origins(const void *a, const void *b)
{
	const Origin *left = a, *right = b;

	return left->history != right->history ? left->history - right->history
										   : left->length - right->length;
}

/* The origin before this one that is a whole number of cycles from the series' end, if usable. */
static Origin
in_phase(const Examples *examples, Origin origin)
{
	const History *history = &examples->histories[origin.history];
	int period = GREATER(whole_period(history, 0), 1);
	Origin moved = {origin.history, history->whole.length -
										ROUND_UP(history->whole.length - origin.length, period)};

	return bsearch(&moved, examples->training.items, examples->training.count, sizeof(Origin),
				   compare_origins)
			   ? moved
			   : origin;
}

/* A case and its actuals are consecutive. It is left alone if the other's gaps would cost much. */
WIDELY static void
blend(ForecastCase *item, const double *other, double share, Arena *arena)
{
	int count = item->length + item->horizon;
	double *values = NEW(arena, double, count);
	int lost = 0;
	int present = 0;

	for (int i = 0; i < count; i++)
	{
		values[i] = (1 - share) * item->values[i] + share * other[i];
		lost += isnan(other[i]) != 0;
	}
	for (int i = 0; lost > 0 && i < item->length; i++)
		present += !isnan(item->values[i]);
	if (lost * 8 > present || isnan(values[0]) || isnan(values[item->length - 1]))
		return;
	item->values = values;
	item->actuals = values + item->length;
}

/* The guides differ with the length of the history, so one origin gives many examples. */
static void
shorten(ForecastCase *item, int cycle, Random *random)
{
	double least =
		fmax(LEAST_SHARE_KEPT * item->length, fmax(LEAST_KEPT, LEAST_CYCLES_KEPT * cycle));
	int cut =
		item->length - (int) (item->length * pow(least / item->length, random_uniform(random)));

	while (cut > 0 && isnan(item->values[cut]))
		cut--;
	item->values += GREATER(cut, 0);
	item->length -= GREATER(cut, 0);
}

ForecastCase
draw_blended_example(const Examples *examples, Random *random, Arena *arena)
{
	Origin origin = draw_origin(examples, random);

	if (random_uniform(random) < SHARE_IN_PHASE)
		origin = in_phase(examples, origin);

	const History *history = &examples->histories[origin.history];
	ForecastCase item = window_at(examples, origin);
	int cycle = GREATER(whole_period(history, 0), whole_period(history, 1));

	shorten(&item, cycle, random);
	if (cycle == 0 || history->repeats || random_uniform(random) >= SHARE_BLENDED)
		return item;

	int earliest = (origin.length - item.length) % cycle;
	int choices = (history->split - item.length - item.horizon - earliest) / cycle + 1;

	blend(&item, history->whole.values + earliest + cycle * random_below(random, choices),
		  random_uniform(random) / 2, arena);
	return item;
}

static void
add_errors(const History *history, const ForecastCase *item, const double *levels, Score *score)
{
	for (int step = 0; step < item->horizon; step++)
	{
		const double *quantiles = item->quantiles + (size_t) step * COUNT_OF(score_levels);
		double actual = item->actuals[step];

		if (isnan(actual))
			continue;
		for (int i = 0; i < COUNT_OF(score_levels); i++)
		{
			double miss =
				actual - LESSER(history->max_value, GREATER(history->min_value, quantiles[i]));

			score->loss += (levels[i] - (miss < 0)) * miss / history->unit;
			if (i == 0)
				score->error += fabs(miss);
		}
		score->naive_error += fabs(actual - item->values[item->length - 1]);
		score->points++;
	}
}

void
score_held_out(const Examples *examples, const Forecaster *model, int first, int count, Run *run,
			   Score *score)
{
	ArenaMark mark = arena_mark(run->arena);
	const Origin *origins = examples->held_out.items + first;
	ForecastCase *cases = NEW(run->arena, ForecastCase, count);
	double levels[COUNT_OF(score_levels)];

	for (int i = 0; i < COUNT_OF(levels); i++)
		levels[i] =
			fmin(fmax(score_levels[i], model->levels[0]), model->levels[model->level_count - 1]);
	for (int i = 0; i < count; i++)
	{
		cases[i] = example_at(examples, origins[i]);
		cases[i].quantiles = NEW(run->arena, double, (size_t) cases[i].horizon *COUNT_OF(levels));
	}
	forecast_cases(model, cases, count, levels, COUNT_OF(levels), run);
	for (int i = 0; i < count; i++)
		add_errors(&examples->histories[origins[i].history], &cases[i], levels, score);
	arena_release(run->arena, mark);
}
