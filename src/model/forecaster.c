/* Scales cases, deals them out to threads in batches, and reads off the levels asked for. */
#include "model/forecaster.h"

#include <math.h>
#include <stdatomic.h>

#include "format/config.h"
#include "kernel/pool.h"
#include "series/sums.h"

/* A batch big enough to share each read of the weights, and small enough to stay in the cache. */
#define BATCH_BYTES ((size_t) 12 << 20)
#define BATCH_CASES 32

/* Multiply-adds below which waking another thread costs more than it saves. */
#define COST_WORTH_A_THREAD ((size_t) 24 << 20)

/* A level as a point between two of the model's own. */
typedef struct Reading
{
	int below;
	int above;
	double share;
} Reading;

typedef struct Forecasting
{
	const Forecaster *model;
	const ForecastCase *cases;
	const int *batch_starts;
	const Reading *readings;
	int level_count;
	Run task; /* what a thread runs its batches in, apart from the arena */
	atomic_int next_batch;
} Forecasting;

WIDELY static double *
scaled(const double *values, int count, int exponent, Arena *arena)
{
	double *copy = NEW(arena, double, count);
	double factor = ldexp(1, -exponent);

	for (int i = 0; i < count; i++)
		copy[i] = values[i] * factor;
	return copy;
}

static ForecastCase
within_context(const Forecaster *model, ForecastCase item, Arena *arena)
{
	int cut = GREATER(item.length - model->context, 0);
	Covariate *covariates =
		arena_copy(arena, item.covariates, item.covariate_count, sizeof(Covariate));

	while (cut < item.length - 1 && isnan(item.values[cut]))
		cut++;
	for (int i = 0; i < item.covariate_count; i++)
		covariates[i].values += cut;
	item.values += cut;
	item.length -= cut;
	item.covariates = covariates;
	return item;
}

bool
prepare_case(const Forecaster *model, const ForecastCase *raw, ForecastCase *prepared, Arena *arena)
{
	ForecastCase item = within_context(model, *raw, arena);
	Range range = range_of(item.values, item.length);

	frexp(GREATER(range.most, -range.least), &item.exponent);
	item.exponent = GREATER(item.exponent, -1000); /* so that its inverse is finite */
	item.values = scaled(item.values, item.length, item.exponent, arena);
	if (item.actuals)
		item.actuals = scaled(item.actuals, item.horizon, item.exponent, arena);
	*prepared = item;
	return range.least < range.most;
}

int
nearest_level(const Forecaster *model, double level)
{
	int nearest = 0;

	for (int i = 1; i < model->level_count; i++)
		if (fabs(model->levels[i] - level) < fabs(model->levels[nearest] - level))
			nearest = i;
	return nearest;
}

void
forecaster_read_levels(Forecaster *model, const json_t *list, Arena *arena)
{
	int count = (int) LESSER(json_array_size(list), MAX_LEVELS + 1);
	double *levels = NEW(arena, double, count);
	bool valid = count > 0 && count <= MAX_LEVELS;

	for (int i = 0; i < count; i++)
	{
		/* Levels that were saved from float32 are still the round numbers they were meant as. */
		levels[i] = round(json_number_value(json_array_get(list, i)) * 1e6) / 1e6;
		valid &= levels[i] > (i > 0 ? levels[i - 1] : 0) && levels[i] < 1;
	}
	model->levels = levels;
	model->level_count = count;
	if (!valid || levels[nearest_level(model, 0.5)] != 0.5)
		fail(FAULT_DATA,
			 "\"quantiles\" must be at most %d ascending numbers between 0 and 1, including 0.5",
			 MAX_LEVELS);
}

static Reading
reading_at(const Forecaster *model, double level)
{
	int below = 0;

	/* (1 - 0.8) / 2 misses 0.1 by a rounding error, and should still be that quantile. */
	while (below + 1 < model->level_count && model->levels[below + 1] <= level + 1e-12)
		below++;
	if (below + 1 == model->level_count || level <= model->levels[below] + 1e-12)
		return (Reading){below, below, 0};
	return (Reading){below, below + 1,
					 (level - model->levels[below]) /
						 (model->levels[below + 1] - model->levels[below])};
}

/* Insertion sort, because quantiles are nearly always in order already. */
static void
sort_quantiles(double *values, int count)
{
	for (int i = 1; i < count; i++)
	{
		double value = values[i];
		int at = i;

		for (; at > 0 && values[at - 1] > value; at--)
			values[at] = values[at - 1];
		values[at] = value;
	}
}

static void
fill(const Forecasting *job, const ForecastCase *item, double value)
{
	for (size_t i = 0; i < (size_t) item->horizon * job->level_count; i++)
		item->quantiles[i] = value;
}

static void
deliver(const Forecasting *job, double *own, int exponent, const ForecastCase *item)
{
	double *out = item->quantiles;
	bool finite = true;

	/* In two factors, because 2^1024 is not a double. */
	double factor = ldexp(1, exponent - 1);

	for (int step = 0; step < item->horizon; step++, own += job->model->level_count)
	{
		sort_quantiles(own, job->model->level_count);
		for (int i = 0; i < job->level_count; i++)
		{
			Reading at = job->readings[i];
			double between = own[at.below] + at.share * (own[at.above] - own[at.below]);

			*out = LESSER(between, own[at.above]) * factor * 2;
			finite &= isfinite(between) && isfinite(*out);
			out++;
		}
	}
	if (!finite)
		fill(job, item, NAN);
}

static void
forecast_batch(const Forecasting *job, int batch, Run *run)
{
	ArenaMark mark = arena_mark(run->arena);
	const ForecastCase *cases = job->cases + job->batch_starts[batch];
	int total = job->batch_starts[batch + 1] - job->batch_starts[batch];
	ForecastCase prepared[BATCH_CASES];
	const ForecastCase *originals[BATCH_CASES];
	int count = 0;

	for (const ForecastCase *item = cases; item < cases + total; item++)
	{
		ForecastCase history = *item;

		history.actuals = NULL;
		if (prepare_case(job->model, &history, &prepared[count], run->arena))
		{
			prepared[count].quantiles =
				NEW(run->arena, double, (size_t) item->horizon * job->model->level_count);
			originals[count++] = item;
		}
		else
			fill(job, item, item->values[item->length - 1]);
	}
	if (count > 0)
		job->model->predict(job->model, prepared, count, run);
	for (int i = 0; i < count; i++)
		deliver(job, prepared[i].quantiles, prepared[i].exponent, originals[i]);
	arena_release(run->arena, mark);
}

/* The threads take batches in order, the largest first. */
static void
forecast_task(void *argument, int index, Arena *scratch)
{
	Forecasting *job = argument;
	Run run = job->task;

	(void) index;
	run.arena = scratch;
	forecast_batch(job, job->next_batch++, &run);
}

/* A case's working memory, with what this file adds. */
static size_t
estimate_case(const Forecaster *model, ForecastCase item, size_t *cost)
{
	size_t bytes;
	int cut = GREATER(item.length - model->context, 0);

	item.values += cut;
	item.length -= cut;
	model->estimate(model, &item, cost, &bytes);
	return bytes + ((size_t) item.horizon * model->level_count + item.length) * sizeof(double);
}

void
forecast_cases(const Forecaster *model, const ForecastCase *cases, int count, const double *levels,
			   int level_count, Run *run)
{
	ArenaMark mark = arena_mark(run->arena);
	Reading *readings = NEW(run->arena, Reading, level_count);
	int *starts = NEW(run->arena, int, count + 1);

	/* The other half of the memory is for the caller's rows. */
	Run task = {.threads = 1, .memory = run->memory / 2 / run->threads, .multiply = run->multiply};
	Forecasting job = {model, cases, starts, readings, level_count, task, 0};
	size_t total_cost = 0, largest = 0, batch_bytes = 0;
	int batches = 0;

	for (int i = 0; i < level_count; i++)
		readings[i] = reading_at(model, levels[i]);
	for (int i = 0, batch_cases = 0; i < count; i++)
	{
		size_t cost;
		size_t bytes = estimate_case(model, cases[i], &cost);

		if (i == 0 || i - starts[batches - 1] == batch_cases ||
			batch_bytes + bytes > LESSER(BATCH_BYTES, task.memory))
		{
			/* Batches shrink towards the end, so that the threads finish together. */
			batch_cases = run->threads > 1 && count > run->threads
							  ? LESSER(CEIL_DIV(count - i, run->threads + 1), BATCH_CASES)
							  : BATCH_CASES;
			starts[batches++] = i;
			batch_bytes = 0;
		}
		batch_bytes += bytes;
		total_cost += cost;
		largest = GREATER(largest, bytes);
	}
	starts[batches] = count;

	Run shared = *run;

	if (total_cost < COST_WORTH_A_THREAD)
		shared.threads = 1;
	if (batches >= shared.threads && largest <= task.memory && !run->probe)
		pool_run(shared.threads, batches, forecast_task, &job);
	else
		for (int batch = 0; batch < batches; batch++)
			forecast_batch(&job, batch, &shared);
	arena_release(run->arena, mark);
}
