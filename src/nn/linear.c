/* Linear layers and norms over the kernels, recorded on the tape while training. */
#include "nn/linear.h"

#include "kernel/kernels.h"
#include "kernel/pool.h"
#include "nn/tape.h"

#define NORM_TASK_ELEMENTS (16 << 10)

Linear
linear_slice(const Linear *layer, int first, int count)
{
	return (Linear){matrix_slice(&layer->matrix, first, count),
					layer->bias ? layer->bias + first : NULL};
}

static Rows
apply(Run *run, const Linear *layer, Rows x, Activation activation, const float *residual, Rows out)
{
	Product product = {x.data,	   x.stride, x.count,  layer->bias,
					   activation, residual, out.data, out.stride};

	if (run->multiply)
		run->multiply(run, &layer->matrix, &product);
	else
		matrix_multiply(&layer->matrix, &product, run->threads);
	tape_record(
		run, (TapeStep){.kind = STEP_LINEAR, .in = x, .out = out, .linear = {*layer, activation}});
	return out;
}

Rows
linear(Run *run, const Linear *layer, Rows x, Activation activation)
{
	return apply(run, layer, x, activation, NULL,
				 rows_new(run, x.count, matrix_width(&layer->matrix, layer->matrix.outputs)));
}

Rows
linear_add(Run *run, const Linear *layer, Rows x, Rows residual)
{
	return apply(run, layer, x, ACTIVATION_NONE, residual.data, rows_for_sum(run, residual));
}

typedef struct Parts
{
	const Linear *layer;
	Rows in;
	Rows out;
	int outputs; /* of each */
} Parts;

static void
apply_part(void *argument, int index, Arena *scratch)
{
	const Parts *parts = argument;
	int inputs = parts->layer->matrix.inputs;
	Linear slice = linear_slice(parts->layer, index * parts->outputs, parts->outputs);

	apply(&(Run){.arena = scratch, .threads = 1}, &slice,
		  rows_columns(parts->in, index * inputs, inputs), ACTIVATION_NONE, NULL,
		  rows_columns(parts->out, index * parts->outputs, parts->outputs));
}

Rows
linear_in_parts(Run *run, const Linear *layer, Rows x, int parts)
{
	Parts job = {layer, x, rows_new(run, x.count, layer->matrix.outputs),
				 layer->matrix.outputs / parts};

	pool_run(run->threads, parts, apply_part, &job);
	return job.out;
}

typedef struct Normalization
{
	const Norm *norm;
	Rows in;
	Rows out;
	int task_rows;
} Normalization;

static void
normalize_some(void *argument, int index, Arena *scratch)
{
	const Normalization *job = argument;
	const Norm *norm = job->norm;
	int end = LESSER((index + 1) * job->task_rows, job->in.count);

	(void) scratch;
	for (int row = index * job->task_rows; row < end; row++)
		kernels->normalize(row_at(job->in, row), job->in.width, norm->kind == NORM_LAYER,
						   norm->epsilon, norm->gain, norm->bias, row_at(job->out, row));
}

static Rows
normalize_into(Run *run, const Norm *norm, Rows x, Rows out)
{
	Normalization job = {norm, x, out,
						 rows_a_task(x.count, CEIL_DIV(NORM_TASK_ELEMENTS, x.width), run->threads)};

	pool_run(run->threads, CEIL_DIV(x.count, job.task_rows), normalize_some, &job);
	tape_record(run, (TapeStep){.kind = STEP_NORM, .in = x, .out = out, .norm = *norm});
	return out;
}

Rows
normalize(Run *run, const Norm *norm, Rows x)
{
	if (norm->kind == NORM_NONE)
		return x;
	return normalize_into(run, norm, x, rows_new(run, x.count, x.width));
}

Rows
normalize_in_place(Run *run, const Norm *norm, Rows x)
{
	if (run->tape || norm->kind == NORM_NONE)
		return normalize(run, norm, x);
	return normalize_into(run, norm, x, x);
}
