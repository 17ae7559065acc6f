/*
 * Two layers with a ReLU between them, packed to skip its zeros. Weight decay leaves many neurons
 * of published checkpoints with next to no weights, and those are left out altogether.
 */
#include "model/weights_internal.h"

#include <math.h>
#include <stdlib.h>

#include "kernel/kernels.h"

/* A neuron is idle if it is this many times weaker than the one that all but 5% are below. */
#define IDLE 200

/* The neurons' weights in both layers. */
typedef struct Neurons
{
	int count;
	int inputs;
	int outputs;
	float *in;	 /* [count, inputs] */
	float *bias; /* [count] */
	float *out;	 /* [outputs, count] */
} Neurons;

static double
length_of(const float *values, int count)
{
	double squares = 0;

	check_cancel();
	for (int i = 0; i < count; i++)
		squares += (double) values[i] * values[i];
	return sqrt(squares);
}

/* The most that each adds to the result, for an input of length 1. */
static double *
strengths_of(const Neurons *neurons, Arena *scratch)
{
	double *strengths = NEW_ZEROED(scratch, double, neurons->count);
	const float *weight = neurons->out;

	for (int output = 0; output < neurons->outputs; output++)
	{
		check_cancel();
		for (int i = 0; i < neurons->count; i++, weight++)
			strengths[i] += (double) *weight * *weight;
	}
	for (int i = 0; i < neurons->count; i++)
		strengths[i] = sqrt(strengths[i]) *
					   (length_of(neurons->in + (size_t) i * neurons->inputs, neurons->inputs) +
						GREATER(neurons->bias[i], 0));
	return strengths;
}

/* Each neuron's largest share of an output's weights, which sets the step of its rounding. */
static float *
scales_of(const Neurons *neurons, Arena *scratch)
{
	float *scales = NEW_ZEROED(scratch, float, neurons->count);
	const float *row = neurons->out;

	for (int output = 0; output < neurons->outputs; output++, row += neurons->count)
	{
		double share = 1 / (length_of(row, neurons->count) + 1e-30);

		for (int i = 0; i < neurons->count; i++)
			scales[i] = GREATER((float) (fabsf(row[i]) * share + 1e-20), scales[i]);
	}
	return scales;
}

/* A ReLU lets a neuron's scale move from the second layer to the first. Spare neurons are zero. */
static Neurons
working_neurons(const Neurons *all, Arena *scratch)
{
	const double *strengths = strengths_of(all, scratch);
	double *sorted = arena_copy(scratch, strengths, all->count, sizeof(double));
	const float *scales = scales_of(all, scratch);
	int *working = NEW(scratch, int, all->count);
	int count = 0;

	qsort(sorted, all->count, sizeof(double), compare_doubles);
	for (int i = 0; i < all->count; i++)
		if (strengths[i] >= sorted[all->count * 19 / 20] / IDLE)
			working[count++] = i;

	size_t padded = ROUND_UP(count, WIDEST_TILE), inputs = all->inputs;
	Neurons kept = {(int) padded,
					all->inputs,
					all->outputs,
					NEW_ZEROED(scratch, float, padded *inputs),
					NEW_ZEROED(scratch, float, padded),
					NEW_ZEROED(scratch, float, padded * all->outputs)};

	for (int i = 0; i < count; i++)
	{
		check_cancel();
		for (size_t input = 0; input < inputs; input++)
			kept.in[i * inputs + input] = all->in[working[i] * inputs + input] * scales[working[i]];
		kept.bias[i] = all->bias[working[i]] * scales[working[i]];
	}
	for (size_t output = 0; output < (size_t) all->outputs; output++)
	{
		check_cancel();
		for (int i = 0; i < count; i++)
			kept.out[output * padded + i] =
				all->out[output * all->count + working[i]] / scales[working[i]];
	}
	return kept;
}

void
assemble_pair(Weights *weights, const Assembly assemblies[2], Linear *first, Linear *second)
{
	if (assemblies[1].fast_format != MATRIX_SPARSE || weights->precision != PRECISION_FAST ||
		weights->mode == WEIGHTS_CHECKING)
	{
		*first = assemble_linear(weights, &assemblies[0]);
		*second = assemble_linear(weights, &assemblies[1]);
		return;
	}

	ArenaMark mark = mark_scratch(weights);
	Neurons neurons = {assemblies[1].inputs, assemblies[0].inputs,
					   .outputs = assemblies[1].pieces[0].count};

	if (weights->mode == WEIGHTS_PACKING)
	{
		neurons.in = read_matrix(weights, &assemblies[0]);
		neurons.bias = read_bias(weights, &assemblies[0]);
		neurons.out = read_matrix(weights, &assemblies[1]);
		neurons = working_neurons(&neurons, weights->scratch);
	}
	neurons.count = remembered(weights, neurons.count);
	*first = (Linear){derived_matrix(weights, neurons.in, neurons.count, neurons.inputs,
									 assemblies[0].fast_format),
					  NULL};
	first->matrix.lists = true;
	if (assemblies[0].bias)
		first->bias = item_of_floats(weights, neurons.bias, neurons.count);
	*second = (Linear){
		derived_matrix(weights, neurons.out, neurons.outputs, neurons.count, MATRIX_SPARSE), NULL};
	if (assemblies[1].bias)
		second->bias = item_of_floats(weights, read_bias(weights, &assemblies[1]), neurons.outputs);
	release_scratch(weights, mark);
}
