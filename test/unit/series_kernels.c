/* The kernels of the guides, for every instruction set, against their formulas in double. */
#include "check.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "kernel/series.h"
#include "emulated.h"

static const int sizes[] = {1, 2, 3, 7, 16, 17, 33, 100, 257, 700};

static Arena *arena;
static Random numbers = {1};

/* Uniform from `least` to 1 more, and followed by 3 that are not numbers. */
static float *
random_floats(int count, double least)
{
	float *values = NEW(arena, float, count + 3);

	for (int i = 0; i < count + 3; i++)
		values[i] = i < count ? (float) (least + random_uniform(&numbers)) : NAN;
	return values;
}

static double
worse(double worst, double got, double wanted)
{
	return isnan(got) ? INFINITY : fmax(worst, fabs(got - wanted) / (1 + fabs(wanted)));
}

static double
sums_error(int count)
{
	const float *a = random_floats(count, -0.5), *b = random_floats(count, -0.5);
	const float *weights = random_floats(count, 0);
	double *totals = NEW(arena, double, count + 1), total = 0, plain = 0, weighted = 0, worst = 0;

	kernels->series->running_totals(a, count, totals);
	for (int i = 0; i < count; i++)
	{
		worst = worse(worst, totals[i], total);
		total += a[i];
		plain += fabs((double) a[i] - b[i]);
		weighted += weights[i] * fabs((double) a[i] - b[i]);
	}
	worst = worse(worst, totals[count], total);
	worst = worse(worst, kernels->series->distance(a, b, NULL, count), plain);
	return worse(worst, kernels->series->distance(a, b, weights, count), weighted);
}

static double
gram_error(int count, int points)
{
	const float **columns = NEW(arena, const float *, count);
	float *gram = NEW(arena, float, (size_t) count *count);
	double worst = 0;

	for (int i = 0; i < count; i++)
		columns[i] = random_floats(points, -0.5);
	kernels->series->gram(columns, count, points, gram);
	for (int i = 0; i < count; i++)
		for (int j = 0; j <= i; j++)
		{
			double sum = 0;

			for (int t = 0; t < points; t++)
				sum += (double) columns[i][t] * columns[j][t];
			worst = worse(worst, gram[i * count + j], sum);
		}
	return worst;
}

static double
cycles_error(int length, int period)
{
	CycleRatio job = {random_floats(length, -0.5),
					  random_floats(length, 0.5),
					  length,
					  period,
					  0.8f,
					  0.3f,
					  NEW(arena, float, cycle_ratio_space(length, period)),
					  NEW(arena, float, length + period + WIDEST_VECTOR)};
	double worst = 0;

	kernels->series->divide_cycles(&job);
	for (int t = 0; t < length + period; t++)
	{
		double above = 0, below = 1e-12;

		for (int other = t % period; other < length; other += period)
		{
			int between = abs(other - t) / period - 1;
			double weight =
				other == t ? 0 : pow(job.keep, between) * (other > t ? job.hindsight : 1);

			above += weight * job.above[other];
			below += weight * job.below[other];
		}
		worst = worse(worst, job.out[t], above / below);
	}
	return worst;
}

/* Holt's method, with the rates of a mean and of a least-squares line while those are higher. */
static double
smoother_error(const Smoothing *job, int smoother)
{
	int speed = smoother % SMOOTHER_SPEEDS, group = smoother / SMOOTHER_SPEEDS;
	bool trended = group >= SMOOTHED_SEASONS;
	const float *gains = job->gains[group % SMOOTHED_SEASONS];
	const float *offsets = job->offsets[group % SMOOTHED_SEASONS];
	const float *followed = trended || speed < 2 ? job->values : job->despiked;
	double level = (job->values[0] - offsets[0]) / gains[0], trend = 0, errors = 0, worst = 0;
	int first_scored = job->origins[0] - job->scored;

	for (int next = job->origin_count - 1, t = 1; next >= 0; next--)
	{
		for (; t < job->origins[next]; t++)
		{
			double seen = t < 16 ? t : t < 256 ? t / 4 * 4 : t / 64 * 64;
			double rate = trended ? fmax(job->rates.trended_level[speed],
										 (4 * seen + 2) / (seen + 1) / (seen + 2))
								  : fmax(job->rates.level[speed], 1 / (seen + 1));

			trend *= job->rates.damping[speed];
			level += trend;

			double expected = level * gains[t] + offsets[t];
			double miss = (followed[t] - expected) / fmax(gains[t], 0.35);

			if (t >= first_scored)
				errors += job->weights[t - first_scored] * fabs(job->values[t] - expected);
			level += rate * miss;
			trend += trended ? fmax(job->rates.trend[speed], rate / seen) * miss : 0;
		}
		worst = worse(worst, job->states[next].level[smoother], level);
		worst = worse(worst, job->states[next].trend[smoother], trend);
	}
	return worse(worst, job->errors[smoother], errors);
}

static double
smoothing_error(int length)
{
	int origins[] = {length, length - 1, length / 2}, scored = LESSER(length - 2, 50);
	float *weights = random_floats(3 + scored, 0), errors[SMOOTHERS];
	SmootherState states[COUNT_OF(origins)];
	Smoothing job = {.values = random_floats(length, -0.5),
					 .despiked = random_floats(length, -0.5),
					 .rates = {{1, 0.3f, 0.1f, 0.01f},
							   {1, 0.4f, 0.7f, 0.1f},
							   {0.004f, 0.002f, 0.16f, 0.01f},
							   {1, 1, 0.93f, 0.99f}},
					 .origins = origins,
					 .origin_count = COUNT_OF(origins),
					 .weights = weights + 3,
					 .scored = scored,
					 .states = states,
					 .errors = errors};
	double worst = 0;

	memset(weights, 0, 3 * sizeof(float));
	for (int season = 0; season < SMOOTHED_SEASONS; season++)
	{
		job.gains[season] = random_floats(length, 0.2);
		job.offsets[season] = random_floats(length, -0.5);
	}
	kernels->series->smooth(&job);
	for (int smoother = 0; smoother < SMOOTHERS; smoother++)
		worst = fmax(worst, smoother_error(&job, smoother));
	return worst;
}

static void
test_kernels(void)
{
	double sums = 0, grams = 0, cycles = 0, smoothing = 0;

	for (int i = 0; i < COUNT_OF(sizes); i++)
	{
		sums = fmax(sums, sums_error(sizes[i]));
		grams = fmax(grams, fmax(gram_error(i + 1, sizes[i]), gram_error(13 - i, sizes[i])));
		for (int shorter = 0; shorter < i; shorter++)
			cycles = fmax(cycles, cycles_error(sizes[i], sizes[shorter]));
		smoothing = fmax(smoothing, smoothing_error(sizes[i] + 2));
	}
	check(sums < 1e-6, "%s: totals and distances are within %.2g", kernels->name, sums);
	check(grams < 1e-5, "%s: Gram matrices are within %.2g", kernels->name, grams);
	check(cycles < 1e-6, "%s: ratios over cycles are within %.2g", kernels->name, cycles);
	check(smoothing < 1e-4, "%s: smoothers are within %.2g", kernels->name, smoothing);
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);
	with_each_kernels(test_kernels);
	arena_destroy(arena);
	return checks_done();
}
