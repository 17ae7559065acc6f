/* The backward step of each operation in nn/, and the walk along the tape. */
#include "train/backward.h"

#include <math.h>

#include "kernel/pool.h"
#include "kernel/training.h"
#include "train/product.h"

/* Sums over rows are taken in blocks of this many, and then the blocks in order. */
#define ROW_BLOCK 64

/* A step that goes row by row, and sums `width` gradients of parameters over them. */
typedef struct RowJob
{
	const TapeStep *step;
	void (*visit)(const TapeStep *step, int first, int count, float *sums, Arena *scratch);
	int width;
	float *sums; /* [blocks, width] */
} RowJob;

static float *
gradient_at(Rows rows, int index)
{
	return rows.gradient + (size_t) index * rows.stride;
}

static void
visit_block(void *argument, int block, Arena *scratch)
{
	const RowJob *job = argument;
	int first = block * ROW_BLOCK;

	job->visit(job->step, first, LESSER(ROW_BLOCK, job->step->out.count - first),
			   job->sums + (size_t) block * job->width, scratch);
}

static const float *
sum_over_rows(Run *run, RowJob job)
{
	int blocks = CEIL_DIV(job.step->out.count, ROW_BLOCK);

	job.sums = NEW_ZEROED(run->arena, float, (size_t) GREATER(blocks, 1) * job.width);
	pool_run(run->threads, blocks, visit_block, &job);
	for (int block = 1; block < blocks; block++)
		kernels->training->add(job.sums, job.sums + (size_t) block * job.width, job.width);
	return job.sums;
}

static void
add_to_parameter(Run *run, const float *parameter, const float *sums, int width)
{
	float *gradient = tape_gradient(run->tape, parameter);

	if (gradient)
		kernels->training->add(gradient, sums, width);
}

static void
activation_rows(const TapeStep *step, int first, int count, float *sums, Arena *scratch)
{
	Rows y = rows_range(step->out, first, count);

	(void) scratch;
	kernels->training->relu_backward(step->linear.activation == ACTIVATION_RELU ? y.data : NULL,
									 y.gradient, count, y.width, y.stride, sums);
}

/* With y = x W^T + bias: dx = dy W, and dW = dy^T x. */
static void
linear_backward(Run *run, const TapeStep *step)
{
	const Linear *layer = &step->linear.layer;
	Rows x = step->in;
	Rows y = step->out;
	float *weight_gradient = tape_gradient(run->tape, layer->matrix.data);

	if (step->linear.activation != ACTIVATION_NONE && step->linear.activation != ACTIVATION_RELU)
		fail(FAULT_UNSUPPORTED, "of the activations, only ReLU can be trained");
	if (layer->bias || step->linear.activation != ACTIVATION_NONE)
		add_to_parameter(run, layer->bias,
						 sum_over_rows(run, (RowJob){step, activation_rows, y.width, NULL}),
						 y.width);
	if (x.gradient)
		add_gradient_product(run, &(GradientProduct){.rows = y.count,
													 .columns = x.width,
													 .depth = y.width,
													 .left = {y.gradient, y.stride, false},
													 .right = {layer->matrix.data, x.width, false},
													 .out = x.gradient,
													 .out_stride = x.stride,
													 .sets = rows_claim_gradient(x)});
	if (weight_gradient)
		add_gradient_product(run, &(GradientProduct){.rows = y.width,
													 .columns = x.width,
													 .depth = y.count,
													 .left = {y.gradient, y.stride, true},
													 .right = {x.data, x.stride, false},
													 .out = weight_gradient,
													 .out_stride = x.width});
}

static void
norm_rows(const TapeStep *step, int first, int count, float *sums, Arena *scratch)
{
	float *spare = NEW_ZEROED(scratch, float, step->in.width);

	for (int row = first; row < first + count; row++)
		kernels->training->norm_backward(&(NormRow){
			.width = step->in.width,
			.centred = step->norm.kind == NORM_LAYER,
			.epsilon = step->norm.epsilon,
			.gain = step->norm.gain,
			.x = row_at(step->in, row),
			.dy = gradient_at(step->out, row),
			.dx = step->in.gradient ? gradient_at(step->in, row) : spare,
			.gain_sums = sums,
			.bias_sums = sums + step->in.width,
		});
}

static void
norm_backward(Run *run, const TapeStep *step)
{
	int width = step->in.width;
	const float *sums = sum_over_rows(run, (RowJob){step, norm_rows, 2 * width, NULL});

	add_to_parameter(run, step->norm.gain, sums, width);
	add_to_parameter(run, step->norm.bias, sums + width, width);
}

static void
gather_backward(const TapeStep *step)
{
	for (int row = 0; step->in.gradient && row < step->out.count; row++)
		if (step->indexes[row] >= 0)
			kernels->training->add(gradient_at(step->in, step->indexes[row]),
								   gradient_at(step->out, row), step->in.width);
}

/* Keys or values, as the right side of a product: listed for a few queries, turned for many. */
typedef struct Others
{
	Rows rows;
	const float **listed;
	float *turned; /* [head_size, stride] */
} Others;

/* One head of one span. */
typedef struct Head
{
	Rows queries;
	Others keys;
	Others values;
	Rows out;
	size_t stride;	  /* of the two below: the keys, rounded up to whole vectors */
	float *weights;	  /* [QUERY_BLOCK, stride] */
	float *gradients; /* the same: of the weights, and then of the scores */
} Head;

static Others
others_for(Rows rows, int queries, size_t stride, Arena *scratch)
{
	Others others = {.rows = rows};

	if (queries <= FEW_QUERIES)
	{
		others.listed = NEW(scratch, const float *, rows.count);
		for (int i = 0; i < rows.count; i++)
			others.listed[i] = row_at(rows, i);
		return others;
	}
	others.turned = NEW_ZEROED(scratch, float, rows.width *stride);
	kernels->transpose(rows.data, rows.count, rows.width, rows.stride, others.turned, stride);
	return others;
}

/* out[row, i] = the row . other i, for the first `seen` others. Finite numbers follow them. */
static void
multiply_others(Rows rows, const Others *others, int seen, float *out, size_t stride)
{
	if (others->turned)
		kernels->multiply_floats(&(FloatProduct){rows.count, ROUND_UP(seen, kernels->lanes),
												 rows.width, rows.data, rows.stride, 1,
												 others->turned, stride, out, stride, false});
	else
	{
		memset(out, 0, rows.count * stride * sizeof(float));
		for (int i = 0; i < rows.count; i++)
			kernels->dots(row_at(rows, i), others->listed, seen, rows.width, out + i * stride);
	}
}

/* The weights are computed again, which is cheaper than keeping every query's for every key. */
static void
queries_backward(const TapeStep *step, const Head *head, int first, int count)
{
	const TrainingKernels *training = kernels->training;
	Rows q = rows_range(head->queries, first, count);
	Rows out = rows_range(head->out, first, count);
	Rows k = head->keys.rows;
	Rows v = head->values.rows;
	int ahead = step->attention.causal ? head->queries.count - first - 1 : 0;
	int seen = LESSER(k.count, k.count - ahead + count - 1);
	int padded = ROUND_UP(seen, kernels->lanes);
	size_t stride = head->stride;

	multiply_others(q, &head->keys, seen, head->weights, stride);
	multiply_others((Rows){out.gradient, NULL, count, out.width, out.stride, NULL}, &head->values,
					seen, head->gradients, stride);

	/* A key that is out of sight gets no weight, and whole vectors are faster than tails. */
	for (int i = 0; i < count; i++)
		for (int key = LESSER(seen, k.count - ahead + i); key < padded; key++)
			head->weights[i * stride + key] = -INFINITY;
	kernels->softmax(head->weights, count, stride, padded, step->attention.scale);
	for (int i = 0; i < count; i++)
		training->softmax_backward(head->weights + i * stride, head->gradients + i * stride, padded,
								   step->attention.scale);
	kernels->multiply_floats(&(FloatProduct){count, q.width, seen, head->gradients, stride, 1,
											 k.data, k.stride, q.gradient, q.stride, true});
	kernels->multiply_floats(&(FloatProduct){seen, q.width, count, head->gradients, 1, stride,
											 q.data, q.stride, k.gradient, k.stride, true});
	kernels->multiply_floats(&(FloatProduct){seen, q.width, count, head->weights, 1, stride,
											 out.gradient, out.stride, v.gradient, v.stride, true});
}

static Rows
part_of(Rows rows, int first, int count, int head, int size)
{
	return rows_range(rows_columns(rows, head * size, size), first, count);
}

static void
span_backward(const TapeStep *step, AttentionSpan span, int index, Arena *scratch)
{
	int size = step->in.width / step->attention.heads;
	size_t stride = ROUND_UP(span.key_count, kernels->lanes);
	Head head = {
		part_of(step->in, span.query_first, span.query_count, index, size),
		others_for(part_of(step->attention.keys, span.key_first, span.key_count, index, size),
				   span.query_count, stride, scratch),
		others_for(part_of(step->attention.values, span.key_first, span.key_count, index, size),
				   span.query_count, stride, scratch),
		part_of(step->out, span.query_first, span.query_count, index, size),
		stride,
		NEW(scratch, float, QUERY_BLOCK *stride),
		NEW(scratch, float, QUERY_BLOCK *stride),
	};

	for (int first = 0; first < span.query_count; first += QUERY_BLOCK)
	{
		queries_backward(step, &head, first, LESSER(QUERY_BLOCK, span.query_count - first));
		check_cancel();
	}
}

typedef struct AttentionJob
{
	const TapeStep *step;
	int parts;
} AttentionJob;

/* Threads divide the heads, because spans may share keys. */
static void
heads_backward(void *argument, int part, Arena *scratch)
{
	const AttentionJob *job = argument;
	const TapeStep *step = job->step;
	int heads = step->attention.heads;

	for (int i = 0; i < step->attention.span_count; i++)
		for (int head = heads * part / job->parts; head < heads * (part + 1) / job->parts; head++)
		{
			ArenaMark mark = arena_mark(scratch);

			span_backward(step, step->attention.spans[i], head, scratch);
			arena_release(scratch, mark);
		}
}

static void
attention_backward(Run *run, const TapeStep *step)
{
	AttentionJob job = {step, LESSER(run->threads, step->attention.heads)};

	rows_open_gradient(step->attention.keys);
	rows_open_gradient(step->attention.values);
	pool_run(run->threads, job.parts, heads_backward, &job);
}

void
backward(Run *run)
{
	for (const TapeStep *step = run->tape->last; step; step = step->previous)
	{
		ArenaMark mark = arena_mark(run->arena);

		rows_open_gradient(step->out);
		if (step->kind != STEP_LINEAR)
			rows_open_gradient(step->in);
		switch (step->kind)
		{
			case STEP_LINEAR:
				linear_backward(run, step);
				break;
			case STEP_NORM:
				norm_backward(run, step);
				break;
			case STEP_GATHER:
				gather_backward(step);
				break;
			case STEP_ATTENTION:
				attention_backward(run, step);
				break;
		}
		arena_release(run->arena, mark);
	}
	run->tape->last = NULL;
}
