/* Norms, softmax, sums and activations, on odd sizes too. */
#include "kernel_checks.h"

static double
normalize_error(int count, bool centred)
{
	const float *x = random_floats(count, 3), *gain = random_floats(count, 1);
	const float *bias = centred ? random_floats(count, 1) : NULL;
	float *out = NEW(arena, float, count);
	double mean = 0, square = 0, worst = 0;

	kernels->normalize(x, count, centred, 0.5f, gain, bias, out);
	for (int i = 0; centred && i < count; i++)
		mean += x[i] / (double) count;
	for (int i = 0; i < count; i++)
		square += (x[i] - mean) * (x[i] - mean) / count;
	for (int i = 0; i < count; i++)
		worst = worse(worst, out[i],
					  (x[i] - mean) / sqrt(square + 0.5) * gain[i] + (bias ? bias[i] : 0));
	return worst;
}

static double
softmax_error(int count)
{
	const float *x = random_floats(count, 40);
	int rows = count % 6 + 1, stride = count + 1;
	float *weights = NEW_ZEROED(arena, float, (size_t) rows *stride);
	double most = -INFINITY, total = 0, halved_total = 0, square = 0;

	for (int i = 0; i < count; i++)
		most = fmax(most, x[i]);
	for (int i = 0; i < count; i++)
	{
		total += exp(x[i] - most);
		halved_total += exp((x[i] - most) / 2);
		square += (double) x[i] * x[i];
	}

	double worst = worse(0, kernels->maximum(x, count), most);

	worst = worse(worst, kernels->sum_exponentials(x, count, (float) most) / total, 1);
	worst = worse(worst, kernels->dot(x, x, count) / square, 1);

	const float *exponents = random_floats(count, 10);
	float *powers = arena_copy(arena, exponents, count, sizeof(float));

	kernels->exponentiate(powers, count);
	for (int i = 0; i < count; i++)
		worst = worse(worst, powers[i] / exp((double) exponents[i]), 1);

	/* Row i is x turned by i places. */
	for (int at = 0; at < rows * count; at++)
		weights[at + at / count] = x[(at + at / count) % count];
	kernels->softmax(weights, rows, stride, count, 0.5f);
	for (int at = 0; at < rows * stride; at++)
		worst = worse(worst, weights[at],
					  at % stride == count ? 0 : exp((x[at % count] - most) / 2) / halved_total);
	return worst;
}

/* Row i is i + 1 times x. Nothing is written past the last. */
static double
dots_error(int count, int others)
{
	const float *x = random_floats(count, 1), *rows[5];
	float products[6] = {0};
	double square = 0, worst = 0;

	for (int i = 0; i < count; i++)
		square += (double) x[i] * x[i];
	for (int row = 0; row < others; row++)
	{
		float *multiple = NEW(arena, float, count);

		for (int i = 0; i < count; i++)
			multiple[i] = x[i] * (float) (row + 1);
		rows[row] = multiple;
	}
	kernels->dots(x, rows, others, count, products);
	for (int row = 0; row <= others; row++)
		worst = worse(worst, products[row] / square / (row + 1), row < others);
	return worst;
}

static double
activation_error(int count, Activation activation)
{
	const float *x = random_floats(count, count > 64 ? 100 : 2);
	float *y = arena_copy(arena, x, count, sizeof(float));
	double worst = 0;

	kernels->activate(activation, y, count);
	for (int i = 0; i < count; i++)
		worst = worse(worst, y[i], plain_activation(activation, x[i]));
	return worst;
}

static void
test_rows(void)
{
	double norms = 0, sums = 0, activations = 0;

	for (int i = 0; i < COUNT_OF(sizes); i++)
	{
		norms =
			fmax(norms, fmax(normalize_error(sizes[i], false), normalize_error(sizes[i], true)));
		sums = fmax(sums, fmax(softmax_error(sizes[i]), dots_error(sizes[i], i % 5 + 1)));
		for (Activation kind = ACTIVATION_NONE; kind <= ACTIVATION_SILU; kind++)
			activations = fmax(activations, activation_error(sizes[i], kind));
	}
	check(norms < 1e-5, "%s: norms are within %.2g", kernels->name, norms);
	check(sums < 2e-6, "%s: softmax and sums are within %.2g", kernels->name, sums);
	check(activations < 2e-6, "%s: activations are within %.2g", kernels->name, activations);
}

int
main(void)
{
	return check_each_kernels(test_rows);
}
