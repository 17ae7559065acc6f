#include "series/smoothers.h"

#include <math.h>
#include <string.h>

#include "series/sums.h"

/* The four speeds of a group run side by side. */
typedef float Speeds __attribute__((vector_size(16)));
typedef int32_t SpeedBits __attribute__((vector_size(16)));

/* A random walk with drift, the Theta method, a damped trend, and a slowly bending line. */
static const Speeds trend_level_rates = {1, 0.4f, 0.7f, 0.12f};
static const Speeds trend_rates = {0.004f, 0.002f, 0.16f, 0.01f};
static const Speeds trend_damping = {1, 1, 0.93f, 0.995f};

/* The two slow levels follow the despiked values. */
static const Speeds follows_spikes = {1, 1, 0, 0};

/* Rates change little after this many points, and are updated seldom. */
#define WARM_UP 256

typedef struct Bank
{
	Speeds level[SMOOTHER_GROUPS];
	Speeds trend[SMOOTHER_GROUPS];
	Speeds errors[SMOOTHER_GROUPS];
} Bank;

typedef struct Rates
{
	Speeds level;
	Speeds trended_level;
	Speeds trend;
	Speeds damping;
} Rates;

static inline Speeds
magnitude(Speeds speeds)
{
	return (Speeds) ((SpeedBits) speeds & INT32_MAX);
}

static inline Speeds
larger(Speeds a, Speeds b)
{
	return (a + b + magnitude(a - b)) * 0.5f;
}

static Speeds
level_rates(int period)
{
	float cycle = (float) GREATER(period, 10);
	float daily = 1.5f / cycle;

	return (Speeds){1, 1.15f * sqrtf(daily), daily, 0.3f / cycle};
}

/* At first a level is the mean of the points so far, and a trend their least-squares line. */
static inline Rates
rates_after(int points, Speeds settled)
{
	float seen = (float) points, share = 1 / (seen + 1);
	Speeds none = {0};
	Rates rates = {.level = larger(settled, none + share)};

	rates.trended_level = larger(trend_level_rates, none + (4 * seen + 2) * share / (seen + 2));
	rates.trend = larger(trend_rates, rates.trended_level / seen);
	rates.damping = trend_damping;
	return rates;
}

/* `weight` is that of the errors, or NULL if they do not count. */
static inline __attribute__((always_inline)) void
observe(Bank *bank, const Seasons *seasons, const Rates *rates, int t, float value,
		const float *weight)
{
	Speeds seen = seasons->despiked[t] + follows_spikes * (value - seasons->despiked[t]);

#pragma GCC unroll 8
	for (int kind = 0; kind < SEASON_KINDS; kind++)
	{
		float gain = seasons->kinds[kind].gain[t], offset = seasons->kinds[kind].offset[t];

		/* Where the season is near nothing, a value says little about the level. */
		float trust = 1 / GREATER(gain, 0.35f);
		Speeds expected = bank->level[kind] * gain + offset;

		if (weight)
			bank->errors[kind] += *weight * magnitude(value - expected);
		bank->level[kind] += rates->level * trust * (seen - expected);
		if (kind < TRENDED_SEASONS)
		{
			int group = SEASON_KINDS + kind;
			Speeds trend = bank->trend[group] * rates->damping, level = bank->level[group] + trend;
			Speeds miss = (value - offset) - level * gain;

			if (weight)
				bank->errors[group] += *weight * magnitude(miss);
			bank->level[group] = level + rates->trended_level * trust * miss;
			bank->trend[group] = trend + rates->trend * trust * miss;
		}
	}
}

static void
prepare_forecasts(Smoothers *smoothers, int steps, Arena *arena)
{
	smoothers->gain = NEW(arena, float, steps);
	smoothers->offset = NEW(arena, float, steps);
	for (int speed = 0; speed < SMOOTHER_SPEEDS; speed++)
	{
		float *sums = smoothers->trend_sums[speed] = NEW(arena, float, steps);
		float sum = 0;

		for (int step = 0; step < steps; step++)
			sums[step] = sum = (sum + 1) * trend_damping[speed];
	}
}

WIDELY Smoothers
smoothers_run(const Standard *standard, const Seasons *seasons, const SmootherPlan *plan,
			  Arena *arena)
{
	Smoothers smoothers = {.seasons = seasons,
						   .states = NEW(arena, SmootherState, plan->origin_count)};
	Speeds settled = level_rates(standard->periods[0]);
	Rates rates = rates_after(1, settled);
	int first_scored = standard->length - plan->scored, t = 1;
	Bank bank = {0};

	for (int group = 0; group < SMOOTHER_GROUPS; group++)
	{
		const Season *season = &seasons->kinds[group % SEASON_KINDS];

		bank.level[group] += (standard->values[0] - season->offset[0]) / season->gain[0];
	}
	for (int i = plan->origin_count - 1; i >= 0; i--)
	{
		for (; t < plan->origins[i]; t++)
		{
			if (t < 16 || (t <= WARM_UP && t % 4 == 0) || t % 64 == 0)
				rates = rates_after(t, settled);
			if (t < first_scored)
				observe(&bank, seasons, &rates, t, standard->values[t], NULL);
			else
				observe(&bank, seasons, &rates, t, standard->values[t],
						&plan->weights[t - first_scored]);

			/* A trend that decays for long would reach the slow, subnormal numbers. */
			for (int group = SEASON_KINDS; t % 64 == 0 && group < SMOOTHER_GROUPS; group++)
				bank.trend[group] += 1e-20f;
		}
		memcpy(smoothers.states[i].level, bank.level, sizeof bank.level);
		memcpy(smoothers.states[i].trend, bank.trend, sizeof bank.trend);
	}
	memcpy(smoothers.errors, bank.errors, sizeof bank.errors);
	prepare_forecasts(&smoothers, plan->steps, arena);
	return smoothers;
}

/* A season as it was known at `origin`: its next cycle, repeated. */
static void
season_ahead(const Season *season, int origin, int count, float *gain, float *offset)
{
	int known = season->cycle > 0 ? LESSER(season->cycle, count) : count;

	memcpy(gain, season->gain + origin, known * sizeof(float));
	memcpy(offset, season->offset + origin, known * sizeof(float));
	for (int step = known; step < count; step++)
	{
		gain[step] = gain[step - known];
		offset[step] = offset[step - known];
	}
}

WIDELY void
smoothers_forecast(const Smoothers *smoothers, const SmootherState *state, int origin, int count,
				   float *out, size_t stride)
{
	const float *gain = smoothers->gain, *offset = smoothers->offset;

	for (int kind = 0; kind < SEASON_KINDS; kind++)
	{
		season_ahead(&smoothers->seasons->kinds[kind], origin, count, smoothers->gain,
					 smoothers->offset);
		for (int group = kind; group < SMOOTHER_GROUPS; group += SEASON_KINDS)
			for (int speed = 0; speed < SMOOTHER_SPEEDS; speed++)
			{
				int index = group * SMOOTHER_SPEEDS + speed;
				float level = state->level[index], trend = state->trend[index];
				const float *sums = smoothers->trend_sums[speed];
				float *restrict path = out + index * stride;

				for (int step = 0; step < count; step++)
					path[step] = (level + trend * sums[step]) * gain[step] + offset[step];
			}
	}
}
