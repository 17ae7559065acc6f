/* The Transformer layer: self-attention, cross-attention and feed-forward around a residual. */
#include "nn/stack.h"

#include "kernel/kernels.h"
#include "kernel/pool.h"
#include "nn/heads.h"
#include "nn/kv_cache.h"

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

static bool
takes_shortcut(const Pass *pass, const Linear *shortcut)
{
	return pass->batch->single_rows && is_present(shortcut) && !pass->run->probe;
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
attend_in(const Pass *pass, const Attention *block, AttentionKind kind, Attendances who,
		  Rows queries, Rows keys_values)
{
	return attend(pass->run,
				  &(AttentionInput){pass->stack, kind, pass->layer, queries, keys_values,
									kind == ATTENTION_GROUP ? NULL : pass->batch->cache, who.items,
									who.count, block->key_size, block->value_size, false});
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
	int query_width = shape->heads * block->key_size;
	int rest = block->input.matrix.outputs - query_width;
	Rows residual = wanted_rows(pass, x);

	if (takes_shortcut(pass, &block->alone))
		return attend_alone(pass, block, residual);

	ArenaMark mark = arena_mark(run->arena);
	Rows normal = enter_block(pass, &block->norm, x);
	Rows queries, keys_values;

	if (residual.count < x.count && query_width % PANEL == 0)
	{
		Linear query = linear_slice(&block->input, 0, query_width);
		Linear key_value = linear_slice(&block->input, query_width, rest);

		queries = linear(run, &query, wanted_rows(pass, normal), ACTIVATION_NONE);
		keys_values = linear(run, &key_value, normal, ACTIVATION_NONE);
	}
	else
	{
		Rows all = linear(run, &block->input, normal, ACTIVATION_NONE);

		queries = wanted_rows(pass, rows_columns(all, 0, query_width));
		keys_values = rows_columns(all, query_width, rest);
	}

	Rows keys = rows_columns(keys_values, 0, shape->kv_heads * block->key_size);

	normalize_heads(shape, &block->query_norm, queries);
	normalize_heads(shape, &block->key_norm, keys);
	if (block->length_gain)
		scale_by_length(queries, block->length_gain, shape, pass->batch, pass->wanted);
	if (shape->rotary_frequencies)
	{
		turn_heads(run, queries, shape->head_size, pass->angles, pass->wanted->sources);
		turn_heads(run, keys, shape->head_size, pass->angles, pass->all.sources);
	}
	if (pass->batch->cache)
		kv_cache_store(run, pass->batch->cache, pass->layer, keys_values, pass->all.slots);

	Rows mixed = attend_in(pass, block, shape->causal ? ATTENTION_DECODER : ATTENTION_ENCODER,
						   pass->wanted->self, queries, keys_values);

	return leave_block(pass, &block->norm, &block->output, mixed, residual, mark);
}

/* phases: a row for each sequence, if the block turns them. */
static Rows
group_attend(const Pass *pass, const Attention *block, Rows x, Rows phases)
{
	if (pass->wanted->group.count == 0)
		return attend_alone(pass, block, x);

	Run *run = pass->run;
	const StackShape *shape = &pass->stack->shape;
	ArenaMark mark = arena_mark(run->arena);
	int width = shape->heads * shape->head_size;
	Rows all = linear(run, &block->input, enter_block(pass, &block->norm, x), ACTIVATION_NONE);
	Rows queries = rows_columns(all, 0, width);
	Rows keys = rows_columns(all, width, width);

	normalize_heads(shape, &block->query_norm, queries);
	normalize_heads(shape, &block->key_norm, keys);
	if (block->length_gain)
		scale_by_group_size(queries, block->length_gain, shape, pass->wanted);
	if (phases.count > 0)
	{
		const int *owners = phase_owners(run->arena, pass->batch, pass->wanted);

		turn_heads(run, queries, shape->head_size, phases, owners);
		turn_heads(run, keys, shape->head_size, phases, owners);
	}

	Rows mixed = attend_in(pass, block, ATTENTION_GROUP, pass->wanted->group, queries,
						   rows_columns(all, width, 2 * width));

	return leave_block(pass, &block->norm, &block->output, mixed, x, mark);
}

/*
 * With one query, it is cheaper to take it back through the key matrix and mix the memory's rows
 * as they are, than to project every row. The keys' bias is the same for all, and drops out.
 */
static Rows
attend_unprojected(const Pass *pass, const Attention *block, Rows queries)
{
	Run *run = pass->run;
	int heads = pass->stack->shape.heads;
	Linear values = linear_slice(&block->key_value, queries.width, heads * block->value_size);
	AttentionInput input = {
		.stack = pass->stack,
		.kind = ATTENTION_CROSS,
		.queries = linear_in_parts(run, &block->keys_back, queries, heads),
		.keys_values = pass->batch->memory,
		.attendances = pass->wanted->cross.items,
		.count = pass->wanted->cross.count,
		.key_size = pass->stack->shape.width,
		.value_size = pass->stack->shape.width,
		.unprojected = true,
	};

	return linear_in_parts(run, &values, attend(run, &input), heads);
}

static Rows
cross_attend(const Pass *pass, const Attention *block, Rows x)
{
	Run *run = pass->run;
	ArenaMark mark = arena_mark(run->arena);
	Rows queries = linear(run, &block->input, enter_block(pass, &block->norm, x), ACTIVATION_NONE);
	Rows mixed;

	if (pass->batch->cache)
		mixed = attend_in(pass, block, ATTENTION_CROSS, pass->wanted->cross, queries, (Rows){0});
	else if (takes_shortcut(pass, &block->keys_back))
		mixed = attend_unprojected(pass, block, queries);
	else
		mixed = attend_in(pass, block, ATTENTION_CROSS, pass->wanted->cross, queries,
						  linear(run, &block->key_value, pass->batch->memory, ACTIVATION_NONE));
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
	{
		pool_run(pass->run->threads, hidden.count, gate_row, &(Gating){shape->activation, hidden});
		hidden = rows_columns(hidden, 0, shape->hidden);
	}
	return leave_block(pass, &block->norm, &block->output, hidden, x, mark);
}

static Rows
phases_of(const Pass *pass, const Attention *block, Rows x)
{
	if (!block->phase_signal.data || pass->all.group.count == 0)
		return (Rows){0};
	return series_phases(pass->run, &pass->stack->shape, block->phase_signal, x, pass->batch);
}

static Rows
run_layer(const Pass *pass, const Layer *layer, Rows x)
{
	/* Chronos-3 reads phases after self-attention, but before it in the last layer. */
	bool last = pass->layer + 1 == pass->stack->shape.layers;
	Rows phases = last ? phases_of(pass, &layer->group, x) : (Rows){0};

	x = self_attend(pass, &layer->self, x);
	if (is_present(&layer->group.output))
		x = group_attend(pass, &layer->group, x, last ? phases : phases_of(pass, &layer->group, x));
	if (is_present(&layer->cross.output))
		x = cross_attend(pass, &layer->cross, x);
	return feed_forward(pass, &layer->feed_forward, x);
}

Rows
stack_run_together(Run *run, const Stack *stack, Rows x, const Batch *batch)
{
	Pass pass = {run, stack, batch, .all = layout_batch(run->arena, batch, false)};
	Layout kept = layout_batch(run->arena, batch, true);

	if (stack->shape.rotary_frequencies)
		pass.angles = rotary_angles(run, &stack->shape, &pass.all);
	for (; pass.layer < stack->shape.layers; pass.layer++)
	{
		/* A probe is shown the last layer in full. */
		pass.wanted = pass.layer + 1 < stack->shape.layers || run->probe ? &pass.all : &kept;
		x = run_layer(&pass, &stack->layers[pass.layer], x);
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
