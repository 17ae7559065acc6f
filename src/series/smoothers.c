#include "series/smoothers.h"

#include <math.h>
#include <string.h>

#include "series/sums.h"

/* The trends: a random walk with drift, the Theta method, a damped one, and a bending line. */
static SmootherRates
rates_for(int period)
{
	float cycle = (float) GREATER(period, 10);
	float daily = 1.5f / cycle;

	return (SmootherRates){.level = {1, 1.15f * sqrtf(daily), daily, 0.3f / cycle},
						   .trended_level = {1, 0.4f, 0.7f, 0.12f},
						   .trend = {0.004f, 0.002f, 0.16f, 0.01f},
						   .damping = {1, 1, 0.93f, 0.995f}};
}

static void
prepare_forecasts(Smoothers *smoothers, const float *damping, int steps, Arena *arena)
{
	smoothers->room.gain = padded_floats(arena, steps);
	smoothers->room.offset = padded_floats(arena, steps);
	for (int speed = 0; speed < SMOOTHER_SPEEDS; speed++)
	{
		float *sums = smoothers->trend_sums[speed] = padded_floats(arena, steps);
		float sum = 0;

		for (int step = 0; step < steps; step++)
			sums[step] = sum = (sum + 1) * damping[speed];
	}
}

Smoothers
smoothers_run(const Standard *standard, const Seasons *seasons, const SmootherPlan *plan,
			  Arena *arena)
{
	Smoothers smoothers = {.seasons = seasons,
						   .states = NEW(arena, SmootherState, plan->origin_count)};
	Smoothing smoothing = {.values = standard->values,
						   .despiked = seasons->despiked,
						   .rates = rates_for(standard->periods[0]),
						   .origins = plan->origins,
						   .origin_count = plan->origin_count,
						   .weights = plan->weights,
						   .scored = plan->scored,
						   .states = smoothers.states,
						   .errors = smoothers.errors};

	for (int kind = 0; kind < SEASON_KINDS; kind++)
	{
		smoothing.gains[kind] = seasons->kinds[kind].gain;
		smoothing.offsets[kind] = seasons->kinds[kind].offset;
	}
	kernels->series->smooth(&smoothing);
	prepare_forecasts(&smoothers, smoothing.rates.damping, plan->steps, arena);
	return smoothers;
}

/* A season as it was known at `origin`: its next cycle, repeated in `room` if more is needed. */
static Season
season_ahead(const Season *season, int origin, int count, Season room)
{
	Season next = {season->gain + origin, season->offset + origin, season->cycle};

	if (next.cycle == 0 || next.cycle >= count)
		return next;
	for (int first = 0; first < count; first += next.cycle)
		FOR_PADDED(step, LESSER(next.cycle, count - first))
		{
			room.gain[first + step] = next.gain[step];
			room.offset[first + step] = next.offset[step];
		}
	return room;
}

WIDELY void
smoothers_forecast(const Smoothers *smoothers, const SmootherState *state, int origin, int count,
				   float *out, size_t stride)
{
	for (int kind = 0; kind < SEASON_KINDS; kind++)
	{
		Season season =
			season_ahead(&smoothers->seasons->kinds[kind], origin, count, smoothers->room);

		for (size_t group = kind; group < SMOOTHER_GROUPS; group += SEASON_KINDS)
		{
			size_t first = group * SMOOTHER_SPEEDS;
			float levels[SMOOTHER_SPEEDS], trends[SMOOTHER_SPEEDS];

			memcpy(levels, state->level + first, sizeof levels);
			memcpy(trends, state->trend + first, sizeof trends);
			FOR_PADDED(step, count)
			{
				float gain = season.gain[step], offset = season.offset[step];

				for (size_t speed = 0; speed < SMOOTHER_SPEEDS; speed++)
					out[(first + speed) * stride + step] =
						(levels[speed] + trends[speed] * smoothers->trend_sums[speed][step]) *
							gain +
						offset;
			}
		}
	}
}
