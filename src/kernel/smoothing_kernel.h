/* A bank of exponential smoothers, for the instruction set that includes this. */
#include "kernel/series.h"

/* Each four lanes belong to a season, and hold either its speeds or four times in a row. */
#define SEASONS_A_VECTOR (LANES / 4)
#define LEVEL_VECTORS CEIL_DIV(SMOOTHED_SEASONS, SEASONS_A_VECTOR)
#define TREND_VECTORS CEIL_DIV(TRENDED_SEASONS, SEASONS_A_VECTOR)

/* Rates change little after this many points, and are updated seldom. */
#define WARM_UP 256

/* Levels and trends are kept a step ahead, which shortens the wait from one point to the next. */
typedef struct Bank
{
	Floats level[LEVEL_VECTORS + TREND_VECTORS];
	Floats trend[TREND_VECTORS];
	Floats errors[LEVEL_VECTORS + TREND_VECTORS];
} Bank;

typedef struct Rates
{
	Floats level;
	Floats trended_level;
	Floats trend;
	Floats damping;
} Rates;

/* Four points less their seasons. A level misses by value - level * gain. */
typedef struct Points
{
	Floats values;
	Floats despiked;
	Floats gains;
	Floats weights; /* of the misses in the errors */
} Points;

/* At first a level is the mean of the points so far, and a trend their least-squares line. */
INLINE Rates
rates_after(int points, const SmootherRates *settled)
{
	float seen = (float) points, share = 1 / (seen + 1);
	Floats damping = repeat_four(settled->damping);
	Floats level =
		larger(repeat_four(settled->trended_level), splat((4 * seen + 2) * share / (seen + 2)));
	Floats trend = larger(repeat_four(settled->trend), level * (1 / seen)) * damping;

	return (Rates){larger(repeat_four(settled->level), splat(share)), level + trend, trend,
				   damping};
}

INLINE Floats
of_seasons(const float *const seasons[SMOOTHED_SEASONS], int vector, size_t t)
{
	int first = vector * SEASONS_A_VECTOR;
	Floats all = repeat_four(seasons[first] + t);

	UNROLLED for (int i = 1; i < SEASONS_A_VECTOR; i++)
	{
		if (first + i < SMOOTHED_SEASONS)
			all = shuffle(all, repeat_four(seasons[first + i] + t),
						  lane_numbers() + ((lane_numbers() / 4 == i) & LANES));
	}
	return all;
}

INLINE Points
points_from(const Smoothing *job, int vector, size_t t, Floats weights)
{
	Floats gains = of_seasons(job->gains, vector, t), offsets = of_seasons(job->offsets, vector, t);

	/* Where the season is near nothing, a value says little about the level. */
	Floats doubt = larger(gains, splat(0.35f)), trust = 1 / doubt;

	return (Points){(repeat_four(job->values + t) - offsets) * trust,
					(repeat_four(job->despiked + t) - offsets) * trust, gains * trust,
					weights * doubt};
}

/* From times to speeds: one time of `fast` for the first two, and of `slow` for the others. */
INLINE Floats
at_time(Floats fast, Floats slow, int time)
{
	return shuffle(fast, slow, (lane_numbers() & ~3) + time + (lane_numbers() & 2) * (LANES / 2));
}

INLINE void
observe(Bank *bank, const Rates *rates, const Points *points, int vector, int time, bool scored)
{
	Floats value = at_time(points->values, points->values, time);
	Floats gain = at_time(points->gains, points->gains, time);
	Floats weight = at_time(points->weights, points->weights, time);
	Floats *level = &bank->level[vector];

	if (scored)
		bank->errors[vector] += weight * magnitude(value - *level * gain);
	*level += rates->level * (at_time(points->values, points->despiked, time) - *level * gain);
	if (vector >= TREND_VECTORS)
		return;
	level += LEVEL_VECTORS;

	Floats miss = value - *level * gain, trend = bank->trend[vector] * rates->damping;

	if (scored)
		bank->errors[LEVEL_VECTORS + vector] += weight * magnitude(miss);
	*level = (*level + trend) + rates->trended_level * miss;
	bank->trend[vector] = trend + rates->trend * miss;
}

/* One of the bank's vectors, to its place among the SMOOTHERS. */
INLINE void
store_smoothers(float *all, int vector, Floats lanes)
{
	int plain = SMOOTHED_SEASONS * SMOOTHER_SPEEDS;
	int at = vector < LEVEL_VECTORS ? vector * LANES : plain + (vector - LEVEL_VECTORS) * LANES;

	store_some(all + at, (at < plain ? plain : SMOOTHERS) - at, lanes);
}

INLINE void
save_state(const Bank *bank, Floats damping, SmootherState *state)
{
	UNROLLED for (int v = 0; v < LEVEL_VECTORS + TREND_VECTORS; v++)
	{
		Floats trend = v < LEVEL_VECTORS ? splat(0) : bank->trend[v - LEVEL_VECTORS];

		store_smoothers(state->level, v, bank->level[v] - trend);
		store_smoothers(state->trend, v, v < LEVEL_VECTORS ? trend : trend / damping);
	}
}

/* `next` is the index of the next origin. Returns it after the four points from `first`. */
INLINE int
smooth_four(const Smoothing *job, Bank *bank, Rates *rates, int first, int next, bool scored)
{
	int first_scored = job->origins[0] - job->scored;
	Floats weights = scored ? repeat_four(job->weights + first - first_scored) : splat(0);
	Points points[LEVEL_VECTORS];

	UNROLLED for (int v = 0; v < LEVEL_VECTORS; v++)
	{
		points[v] = points_from(job, v, first, weights);
	}
	UNROLLED for (int time = 0; time < 4; time++)
	{
		int t = first + time;

		if (t > 0 && (first < 16 || (time == 0 && (first <= WARM_UP || first % 64 == 0))))
			*rates = rates_after(t, &job->rates);
		UNROLLED for (int v = 0; v < LEVEL_VECTORS; v++)
		{
			if (t > 0)
				observe(bank, rates, &points[v], v, time, scored);
		}
		if (t + 1 == job->origins[next])
			save_state(bank, rates->damping, &job->states[next--]);
		if (next < 0)
			break;
	}

	/* A trend that decays for long would reach the slow, subnormal numbers. */
	UNROLLED for (int v = 0; v < TREND_VECTORS; v++)
	{
		if (first % 64 == 0)
			bank->trend[v] += 1e-20f;
	}
	return next;
}

static void
smooth(const Smoothing *original)
{
	const Smoothing job = *original;
	Rates rates = rates_after(1, &job.rates);
	Bank bank = {0};
	int first = 0, next = job.origin_count - 1;

	UNROLLED for (int v = 0; v < LEVEL_VECTORS + TREND_VECTORS; v++)
	{
		Points points = points_from(&job, v % LEVEL_VECTORS, 0, splat(0));

		bank.level[v] = at_time(points.values / points.gains, points.values / points.gains, 0);
	}
	for (; first + 4 <= job.origins[0] - job.scored; first += 4)
		next = smooth_four(&job, &bank, &rates, first, next, false);
	for (; next >= 0; first += 4)
		next = smooth_four(&job, &bank, &rates, first, next, true);
	UNROLLED for (int v = 0; v < LEVEL_VECTORS + TREND_VECTORS; v++)
	{
		store_smoothers(job.errors, v, bank.errors[v]);
	}
}
