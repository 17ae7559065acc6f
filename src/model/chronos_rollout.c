/*
 * Horizons past a Chronos model's own. Feeding back the median alone would make the bands
 * collapse, so each decile continues as a path of its own. All the quantiles of all the paths
 * are then pooled, and the deciles of the pool extend the paths again.
 */
#include "model/chronos.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PATHS 9

typedef struct Sample
{
	double value;
	double weight;
} Sample;

typedef struct Rollout
{
	const Chronos *model;
	const Bundle *whole;
	double *paths;	/* [PATHS, tracks, length + steps] */
	double *pooled; /* [tracks, steps of this pass, levels] */
	int done;		/* steps that the paths have been extended by */
} Rollout;

static double *
path_of(const Rollout *rollout, int path, int track)
{
	const Bundle *whole = rollout->whole;

	return rollout->paths +
		   ((size_t) path * whole->track_count + track) * (whole->length + whole->steps);
}

/* The next pass over one path. */
static Bundle
continuation(const Rollout *rollout, int path, int steps, Arena *arena)
{
	const Bundle *whole = rollout->whole;
	int end = whole->length + rollout->done;
	int length = LESSER(end, rollout->model->forecaster.context);
	int wanted = rollout->done + steps < whole->steps ? whole->track_count : 1;
	Track *tracks = arena_copy(arena, whole->tracks, whole->track_count, sizeof(Track));

	for (int i = 0; i < whole->track_count; i++)
	{
		tracks[i].past = path_of(rollout, path, i) + end - length;
		if (tracks[i].future)
			tracks[i].future += rollout->done;
	}
	return (Bundle){
		tracks,
		whole->track_count,
		length,
		steps,
		wanted,
		NEW(arena, double, (size_t) wanted *steps * rollout->model->forecaster.level_count)};
}

/* Known covariates go on as they are known to. */
static void
extend_paths(Rollout *rollout, int steps)
{
	const Forecaster *model = &rollout->model->forecaster;
	const Bundle *whole = rollout->whole;

	for (int path = 0; path < PATHS; path++)
	{
		const double *forecast = rollout->pooled + nearest_level(model, (path + 1) / 10.0);

		for (int track = 0; track < whole->track_count; track++)
		{
			const double *known = whole->tracks[track].future;
			double *values = path_of(rollout, path, track) + whole->length;

			for (int step = rollout->done; step < rollout->done + steps; step++)
			{
				values[step] = known && !isnan(known[step]) ? known[step] : *forecast;
				forecast += model->level_count;
			}
		}
	}
}

/* The probability between the midpoints to a level's neighbours. */
static double
mass_around(const double *levels, int count, int at)
{
	return (at + 1 < count ? levels[at + 1] : 1) - (at > 0 ? levels[at - 1] : 0);
}

static int
by_value(const void *a, const void *b)
{
	double first = ((const Sample *) a)->value, second = ((const Sample *) b)->value;

	return (first > second) - (first < second);
}

/* One step's quantiles from those of the paths, which start at `offset` in each. */
static void
pool_step(const Chronos *model, const Bundle *paths, size_t offset, Sample *samples, double *out)
{
	const Forecaster *own = &model->forecaster;
	int count = PATHS * own->level_count;
	double total = 0;

	for (int i = 0; i < count; i++)
		samples[i] = (Sample){paths[i / own->level_count].quantiles[offset + i % own->level_count],
							  model->weighs_samples
								  ? mass_around(own->levels, own->level_count, i % own->level_count)
								  : 1};
	qsort(samples, count, sizeof(Sample), by_value);

	/* Weights become the level at which each sample stands. Equal ones start from level 0. */
	for (int i = 0; i < count; i++)
		samples[i].weight = total += i == 0 && !model->weighs_samples ? 0 : samples[i].weight;
	for (int level = 0, above = 1; level < own->level_count; level++)
	{
		double target = own->levels[level] * total;

		while (above + 1 < count && samples[above].weight <= target)
			above++;

		Sample low = samples[above - 1], high = samples[above];

		out[level] = low.value + (high.value - low.value) * GREATER(target - low.weight, 0) /
									 (high.weight - low.weight);
	}
}

/* As many paths at a time as the memory holds. */
static void
run_paths(const Chronos *model, const Bundle *paths, int count, Run *run)
{
	ForecastCase like = {.length = paths->length,
						 .horizon = paths->steps,
						 .covariate_count = paths->track_count - 1};
	size_t cost, bytes;

	chronos_estimate(&model->forecaster, &like, &cost, &bytes);

	int together = (int) LESSER(GREATER(run->memory / 2 / bytes, 1), PATHS);

	for (int first = 0; first < count; first += together)
	{
		ArenaMark mark = arena_mark(run->arena);

		model->pass(model, paths + first, LESSER(together, count - first), run);
		arena_release(run->arena, mark);
	}
}

static void
roll_out(const Chronos *model, const Bundle *whole, Run *run)
{
	size_t levels = model->forecaster.level_count;
	size_t tracks = whole->track_count;
	Rollout rollout = {model, whole,
					   NEW(run->arena, double, PATHS *tracks *(whole->length + whole->steps)),
					   NEW(run->arena, double, tracks * model->horizon * levels), 0};
	Sample *samples = NEW(run->arena, Sample, PATHS * levels);

	for (int i = 0; i < PATHS * whole->track_count; i++)
		memcpy(path_of(&rollout, i % PATHS, i / PATHS), whole->tracks[i / PATHS].past,
			   whole->length * sizeof(double));
	for (int steps; rollout.done < whole->steps; rollout.done += steps)
	{
		ArenaMark mark = arena_mark(run->arena);
		int count = rollout.done == 0 ? 1 : PATHS;
		Bundle paths[PATHS];

		steps = LESSER(model->horizon, whole->steps - rollout.done);
		for (int path = 0; path < count; path++)
			paths[path] = continuation(&rollout, path, steps, run->arena);
		if (count == 1)
			paths->quantiles = rollout.pooled;
		run_paths(model, paths, count, run);
		for (size_t at = 0; count > 1 && at < paths->wanted * steps * levels; at += levels)
		{
			check_cancel();
			pool_step(model, paths, at, samples, rollout.pooled + at);
		}
		memcpy(whole->quantiles + rollout.done * levels, rollout.pooled,
			   steps * levels * sizeof(double));
		if (rollout.done + steps < whole->steps)
			extend_paths(&rollout, steps);
		arena_release(run->arena, mark);
	}
}

void
chronos_forecast(const Chronos *model, const Bundle *bundles, int count, Run *run)
{
	Bundle *near = NEW(run->arena, Bundle, count);
	ArenaMark mark = arena_mark(run->arena);
	int near_count = 0;

	for (int i = 0; i < count; i++)
	{
		if (bundles[i].steps <= model->horizon)
			near[near_count++] = bundles[i];
		else
			roll_out(model, &bundles[i], run);
		arena_release(run->arena, mark);
	}
	if (near_count > 0)
		model->pass(model, near, near_count, run);
	arena_release(run->arena, mark);
}
