#include "series/occasions.h"

#include <math.h>
#include <stdlib.h>

#include "series/claims.h"
#include "series/standard.h"
#include "series/sums.h"

/* A large occasion hides smaller ones until it is explained. */
#define MOST_ROUNDS 3

/* What an occasion leaves unexplained stays in the history, as a surprise of at most this. */
#define LARGEST_LEFT 2.5f

static const Search searches[] = {
	{EACH_MONTH, false, 6}, {EACH_MONTH, true, 3}, {EACH_QUARTER, true, 3}, {EACH_YEAR, true, 2}};

static double
middle_of(double *values, int count)
{
	qsort(values, count, sizeof(double), compare_doubles);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double
expected_at(const Days *days, int step)
{
	return days->item->values[0] + (days->values[step] - days->away[step]);
}

static float
amount_on(const Days *days, Effect effect, int step)
{
	return (float) (effect.gain * expected_at(days, step) + effect.shift);
}

/* The effect was fitted to these days, so it will miss others by more. */
static Effect
with_doubt(const Days *days, const Claim *claim, Effect effect)
{
	for (const int *step = claim->steps; step < claim->steps + claim->count; step++)
		effect.doubt += fabsf(days->away[*step] - amount_on(days, effect, *step));
	effect.doubt *= sqrt(1 + 2.0 / claim->count) / (claim->count - 0.5);
	return effect;
}

/* An amount or a proportion, whichever fits better. */
static Effect
estimate_effect(const Days *days, const Claim *claim, bool anchored)
{
	double amounts[MOST_DAYS], shares[MOST_DAYS];

	for (int i = 0; i < claim->count; i++)
	{
		double expected = expected_at(days, claim->steps[i]);

		amounts[i] = days->away[claim->steps[i]];
		anchored &= fabs(expected) > days->units[claim->steps[i]];
		shares[i] = anchored ? amounts[i] / expected : 0;
	}

	Effect amount = with_doubt(days, claim, (Effect){.shift = middle_of(amounts, claim->count)});
	Effect share =
		with_doubt(days, claim, (Effect){.gain = fmax(middle_of(shares, claim->count), -1)});

	return anchored && share.doubt < amount.doubt ? share : amount;
}

static Effect
combined(Effect first, Effect then)
{
	return (Effect){(1 + first.gain) * (1 + then.gain) - 1,
					first.shift * (1 + then.gain) + then.shift, hypot(first.doubt, then.doubt)};
}

/* Adds the effect to each of the occasion's days, past and future. */
static void
apply_effect(Days *days, const Occasion *occasion, Effect effect, Effect *future)
{
	const ForecastCase *item = days->item;
	int end = item->length + item->horizon;
	int64_t last_turn = turn_of_step(item, occasion->turn, end - 1) + 1;

	for (int64_t turn = turn_of_step(item, occasion->turn, 0) - 1; turn <= last_turn; turn++)
	{
		int step = step_of_day(item, occasion_day(occasion, turn));

		if (step >= 0 && step < item->length)
		{
			float amount = amount_on(days, effect, step);

			days->explained[step] += amount;
			days->away[step] -= amount;
			days->doubts[step] = (float) effect.doubt;
		}
		else if (step >= 0 && step < end)
			future[step - item->length] = combined(future[step - item->length], effect);
	}
}

/* Returns [horizon] effects, or NULL. */
static Effect *
explain_days(Days *days, Arena *arena)
{
	const ForecastCase *item = days->item;
	Effect *future = NULL;
	Claim claims[MOST_CLAIMS];
	bool anchored = false;

	for (const Search *search = searches; search < searches + COUNT_OF(searches); search++)
		for (int round = 0, count = 1; round < MOST_ROUNDS && count > 0; round++)
		{
			count = find_claims(days, *search, claims, arena);
			if (count > 0 && !future)
			{
				future = NEW_ZEROED(arena, Effect, item->horizon);
				anchored = history_is_anchored(item->values, item->length);
			}
			for (const Claim *claim = claims; claim < claims + count; claim++)
				apply_effect(days, &claim->occasion, estimate_effect(days, claim, anchored),
							 future);
		}
	return future;
}

const Effect *
remove_occasions(ForecastCase *item, Arena *arena)
{
	int length = item->length;

	if (!item->dates.weekdays || length < FEWEST_WEEKS * __builtin_popcount(item->dates.weekdays))
		return NULL;

	ArenaMark mark = arena_mark(arena);
	Days days = read_days(item, arena);
	Effect *future = explain_days(&days, arena);

	if (!future)
	{
		arena_release(arena, mark);
		return NULL;
	}

	double *rest = NEW(arena, double, length + item->horizon);

	measure_surprises(&days, true, arena);
	for (int t = 0; t < length; t++)
	{
		float left = days.units[t] * clamp_float(days.surprises[t], -LARGEST_LEFT, LARGEST_LEFT);

		rest[t] = item->values[t] - days.explained[t] -
				  (days.explained[t] != 0 ? days.away[t] - left : 0);
	}
	for (int step = 0; step < item->horizon; step++)
	{
		double usual = (1 + future[step].gain) * days.units[length - 1];

		/* The model's own band has the usual part of it. */
		future[step].doubt = sqrt(fmax(future[step].doubt * future[step].doubt - usual * usual, 0));
		rest[length + step] =
			item->actuals && is_ordinary(future[step]) ? item->actuals[step] : NAN;
	}
	replace_values(item, rest);
	return future;
}
