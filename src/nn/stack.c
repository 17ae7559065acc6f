/* The Transformer layer: self-attention, cross-attention and feed-forward around a residual. */
#include "nn/stack.h"

#include <math.h>

#include "kernel/kernels.h"
#include "kernel/pool.h"
#include "nn/kv_cache.h"
#include "nn/layout.h"

typedef struct Pass
{
	Run *run;
	const Stack *stack;
	const Batch *batch;
	int layer;
	Layout all;
	const Layout *wanted; /* the rows this layer must give: in the last, only the kept ones */
	Rows angles;		  /* [all.rows, head_size]: cosines, then sines */
} Pass;

static bool
is_present(const Linear *layer)
{
	return layer->matrix.outputs > 0;
}

static Rows
enter_block(const Pass *pass, const Norm *norm, Rows x)
{
	return pass->stack->shape.post_norm ? x : normalize(pass->run, norm, x);
}

/* x + output(inner). Outside training it is in x's place, so the block's scratch can go. */
static Rows
leave_block(const Pass *pass, const Norm *norm, const Linear *output, Rows inner, Rows x,
			ArenaMark mark)
{
	x = linear_add(pass->run, output, inner, x);
	if (pass->stack->shape.post_norm)
		x = normalize_in_place(pass->run, norm, x);
	run_release(pass->run, mark);
	return x;
}

static Rows
rotary_angles(Run *run, const StackShape *shape, const Layout *layout)
{
	Rows angles = rows_input(run, layout->rows, shape->head_size);
	int half = shape->head_size / 2;

	for (int row = 0; row < angles.count; row++)
		for (int i = 0; i < half; i++)
		{
			float angle = (float) layout->positions[row] * shape->rotary_frequencies[i];

			row_at(angles, row)[i] = cosf(angle);
			row_at(angles, row)[half + i] = sinf(angle);
		}
	return angles;
}

/* Turns each head of x by its row's angles. sources: x's rows among the angles'. */
static void
turn_heads(Rows x, Rows angles, const int *sources)
{
	int half = angles.width / 2;

	for (int row = 0; row < x.count; row++)
	{
		const float *restrict angle = row_at(angles, sources[row]);

		for (int head = 0; head < x.width; head += angles.width)
		{
			float *restrict low = row_at(x, row) + head;
			float *restrict high = low + half;

			for (int i = 0; i < half; i++)
			{
				float turned = low[i] * angle[i] - high[i] * angle[half + i];

				high[i] = high[i] * angle[i] + low[i] * angle[half + i];
				low[i] = turned;
			}
		}
	}
}

static Rows
attend_in(const Pass *pass, AttentionKind kind, Attendances who, Rows queries, Rows keys_values)
{
	return attend(pass->run, &(AttentionInput){pass->stack, kind, pass->layer, queries, keys_values,
											   kind == ATTENTION_GROUP ? NULL : pass->batch->cache,
											   who.items, who.count});
}

static Rows
wanted_rows(const Pass *pass, Rows x)
{
	if (pass->wanted->rows == x.count)
		return x;
	return rows_gather(pass->run, x, pass->wanted->sources, pass->wanted->rows);
}

static Rows
attend_alone(const Pass *pass, const Attention *block, Rows x)
{
	ArenaMark mark = arena_mark(pass->run->arena);
	Rows normal = enter_block(pass, &block->norm, x);

	/* The product cannot overwrite its own input. */
	if (normal.data == x.data)
		normal = rows_gather(pass->run, x, pass->all.sources, x.count);
	return leave_block(pass, &block->norm, &block->alone, normal, x, mark);
}

static Rows
self_attend(const Pass *pass, const Attention *block, Rows x)
{
	Run *run = pass->run;
	const StackShape *shape = &pass->stack->shape;
	int query_width = shape->heads * shape->head_size;
	int key_width = shape->kv_heads * shape->head_size;
	Rows residual = wanted_rows(pass, x);

	if (is_present(&block->alone) && !run->probe)
		return attend_alone(pass, block, residual);

	ArenaMark mark = arena_mark(run->arena);
	Rows normal = enter_block(pass, &block->norm, x);
	Rows queries, keys_values;

	if (residual.count < x.count && query_width % PANEL == 0)
	{
		Linear query = linear_slice(&block->input, 0, query_width);
		Linear key_value = linear_slice(&block->input, query_width, 2 * key_width);

		queries = linear(run, &query, wanted_rows(pass, normal), ACTIVATION_NONE);
		keys_values = linear(run, &key_value, normal, ACTIVATION_NONE);
	}
	else
	{
		Rows all = linear(run, &block->input, normal, ACTIVATION_NONE);

		queries = wanted_rows(pass, rows_columns(all, 0, query_width));
		keys_values = rows_columns(all, query_width, 2 * key_width);
	}
	if (shape->rotary_frequencies)
	{
		turn_heads(queries, pass->angles, pass->wanted->sources);
		turn_heads(rows_columns(keys_values, 0, key_width), pass->angles, pass->all.sources);
	}
	if (pass->batch->cache)
		kv_cache_store(pass->batch->cache, pass->layer, keys_values, pass->all.slots);

	Rows mixed = attend_in(pass, shape->causal ? ATTENTION_DECODER : ATTENTION_ENCODER,
						   pass->wanted->self, queries, keys_values);

	return leave_block(pass, &block->norm, &block->output, mixed, residual, mark);
}

static Rows
group_attend(const Pass *pass, const Attention *block, Rows x)
{
	if (pass->wanted->group.count == 0)
		return attend_alone(pass, block, x);

	ArenaMark mark = arena_mark(pass->run->arena);
	Rows all =
		linear(pass->run, &block->input, enter_block(pass, &block->norm, x), ACTIVATION_NONE);
	int width = block->output.matrix.inputs;
	Rows mixed = attend_in(pass, ATTENTION_GROUP, pass->wanted->group, rows_columns(all, 0, width),
						   rows_columns(all, width, all.width - width));

	return leave_block(pass, &block->norm, &block->output, mixed, x, mark);
}

static Rows
cross_attend(const Pass *pass, const Attention *block, Rows x)
{
	Run *run = pass->run;
	ArenaMark mark = arena_mark(run->arena);
	Rows queries = linear(run, &block->input, enter_block(pass, &block->norm, x), ACTIVATION_NONE);
	Rows keys_values = {0};

	if (!pass->batch->cache)
		keys_values = linear(run, &block->key_value, pass->batch->memory, ACTIVATION_NONE);

	Rows mixed = attend_in(pass, ATTENTION_CROSS, pass->wanted->cross, queries, keys_values);

	return leave_block(pass, &block->norm, &block->output, mixed, x, mark);
}

typedef struct Gating
{
	Activation activation;
	Rows both;
} Gating;

static void
gate_row(void *argument, int row, Arena *scratch)
{
	const Gating *gating = argument;
	int hidden = gating->both.width / 2;
	float *restrict gates = row_at(gating->both, row);
	const float *restrict values = gates + hidden;

	(void) scratch;
	kernels->activate(gating->activation, gates, hidden);
	for (int i = 0; i < hidden; i++)
		gates[i] *= values[i];
}

static Rows
feed_forward(const Pass *pass, const FeedForward *block, Rows x)
{
	const StackShape *shape = &pass->stack->shape;
	ArenaMark mark = arena_mark(pass->run->arena);
	Rows hidden = linear(pass->run, &block->input, enter_block(pass, &block->norm, x),
						 shape->gated ? ACTIVATION_NONE : shape->activation);

	if (shape->gated)
		pool_run(pass->run->threads, hidden.count, gate_row, &(Gating){shape->activation, hidden});
	return leave_block(pass, &block->norm, &block->output, rows_columns(hidden, 0, shape->hidden),
					   x, mark);
}

Rows
stack_run(Run *run, const Stack *stack, Rows x, const Batch *batch)
{
	Pass pass = {run, stack, batch, .all = layout_batch(run->arena, batch, false)};
	Layout kept = layout_batch(run->arena, batch, true);

	if (stack->shape.rotary_frequencies)
		pass.angles = rotary_angles(run, &stack->shape, &pass.all);
	for (; pass.layer < stack->shape.layers; pass.layer++)
	{
		const Layer *layer = &stack->layers[pass.layer];

		/* A probe is shown the last layer in full. */
		pass.wanted = pass.layer + 1 < stack->shape.layers || run->probe ? &pass.all : &kept;
		x = self_attend(&pass, &layer->self, x);
		if (is_present(&layer->group.output))
			x = group_attend(&pass, &layer->group, x);
		if (is_present(&layer->cross.output))
			x = cross_attend(&pass, &layer->cross, x);
		x = feed_forward(&pass, &layer->feed_forward, x);
	}
	pass.wanted = &kept;
	return normalize_in_place(run, &stack->final_norm, wanted_rows(&pass, x));
}

size_t
stack_row_bytes(const Stack *stack)
{
	const StackShape *shape = &stack->shape;
	size_t attention = (size_t) 4 * shape->heads * shape->head_size;
	size_t hidden = (size_t) shape->hidden * (shape->gated ? 2 : 1);

	/* An arena may keep the blocks of one kind of scratch while it holds the other's. */
	return (4 * (size_t) shape->width + attention + hidden + shape->head_size) * sizeof(float) +
		   2 * sizeof(Attendance);
}

static size_t
cost_of(const Linear *layer)
{
	return (size_t) layer->matrix.outputs * layer->matrix.inputs;
}

size_t
stack_row_cost(const Stack *stack)
{
	const Layer *layer = stack->layers;
	size_t attention = cost_of(&layer->self.input) + cost_of(&layer->self.output) +
					   cost_of(&layer->group.alone) + cost_of(&layer->cross.input) +
					   cost_of(&layer->cross.output);

	return stack->shape.layers *
		   (attention + cost_of(&layer->feed_forward.input) + cost_of(&layer->feed_forward.output));
}
