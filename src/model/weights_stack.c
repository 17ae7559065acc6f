/* Builds an encoder or a decoder from its shape and the names of its tensors. */
#include "model/weights_internal.h"

#include <math.h>
#include <stdlib.h>

typedef struct LayerReader
{
	Weights *weights;
	const StackShape *shape;
	const StackNames *names;
	int layer;
} LayerReader;

static const char *
in_layer(const LayerReader *reader, const char *name)
{
	return arena_printf(reader->weights->arena, "%s%d.%s", reader->names->layers, reader->layer,
						name);
}

static Piece
whole(const LayerReader *reader, const char *name, int outputs)
{
	return (Piece){in_layer(reader, name), outputs, .count = outputs};
}

static Assembly
assembly_of(const LayerReader *reader, int inputs, bool bias, unsigned role)
{
	MatrixFormat narrow = reader->names->narrow & NARROW_FINELY ? MATRIX_INT8_FINE : MATRIX_INT8;

	return (Assembly){.inputs = inputs,
					  .bias = bias,
					  .transposed = reader->names->transposed,
					  .fast_format = reader->names->narrow & role ? narrow : MATRIX_INT16};
}

static Norm
read_norm(const LayerReader *reader, const char *name)
{
	return weights_norm(reader->weights, in_layer(reader, name), reader->shape->norm,
						reader->shape->width, reader->shape->epsilon);
}

static void
find_projections(const LayerReader *reader, const AttentionNames *names, Piece pieces[3])
{
	const StackShape *shape = reader->shape;
	const char *separate[] = {names->query, names->key, names->value};
	int queries = shape->heads * shape->head_size;
	int keys = shape->kv_heads * shape->head_size;
	int starts[] = {0, queries, queries + keys, queries + 2 * keys};

	for (int i = QUERIES; i <= VALUES; i++)
		pieces[i] = names->fused ? (Piece){in_layer(reader, names->fused), starts[VALUES + 1],
										   starts[i], .count = starts[i + 1] - starts[i]}
								 : whole(reader, separate[i], starts[i + 1] - starts[i]);
}

/* The projections from `first` to `last` of the three, as one layer. */
static Assembly
projections(const LayerReader *reader, const Piece pieces[3], int first, int last)
{
	Assembly assembly = assembly_of(reader, reader->shape->width, reader->names->projection_bias,
									NARROW_ATTENTION_INPUT);

	assembly.pieces[0] = pieces[first];
	for (int i = first + 1; i <= last; i++)
		if (pieces[i].first > 0) /* it goes on in the same tensor */
			assembly.pieces[0].count += pieces[i].count;
		else
			assembly.pieces[i - first] = pieces[i];
	return assembly;
}

static void
read_head_steps(const LayerReader *reader, const AttentionNames *names, Attention *block)
{
	Weights *weights = reader->weights;
	const StackShape *shape = reader->shape;

	if (names->query_norm)
	{
		block->query_norm = weights_norm(weights, in_layer(reader, names->query_norm), NORM_RMS,
										 shape->head_size, shape->epsilon);
		block->key_norm = weights_norm(weights, in_layer(reader, names->key_norm), NORM_RMS,
									   shape->head_size, shape->epsilon);
	}
	if (names->length_gain)
		block->length_gain =
			weights_vector(weights, in_layer(reader, names->length_gain), shape->heads);
	if (names->phase_signal)
		block->phase_signal = weights_table(weights, in_layer(reader, names->phase_signal),
											shape->heads, shape->width);
}

static Attention
read_attention(const LayerReader *reader, const AttentionNames *names, AttentionKind kind)
{
	const StackShape *shape = reader->shape;
	Attention block = {0};

	if (!names->output)
		return block;

	ArenaMark mark = mark_scratch(reader->weights);
	Piece pieces[3], output_piece = whole(reader, names->output, shape->width);

	find_projections(reader, names, pieces);
	if (shape->thin_heads)
		thin_heads(reader->weights, shape, pieces, &output_piece);
	block.key_size = pieces[KEYS].count / shape->kv_heads;
	block.value_size = pieces[VALUES].count / shape->kv_heads;

	Assembly input =
		projections(reader, pieces, QUERIES, kind == ATTENTION_CROSS ? QUERIES : VALUES);
	Assembly output = assembly_of(reader, shape->heads * block.value_size,
								  reader->names->output_bias, NARROW_ATTENTION_OUTPUT);

	output.pieces[0] = output_piece;
	read_head_steps(reader, names, &block);
	block.norm = read_norm(reader, names->norm);
	block.input = assemble_linear(reader->weights, &input);
	block.output = assemble_linear(reader->weights, &output);
	if (kind == ATTENTION_CROSS)
	{
		Assembly key_value = projections(reader, pieces, KEYS, VALUES);
		Assembly keys = projections(reader, pieces, KEYS, KEYS);

		block.key_value = assemble_linear(reader->weights, &key_value);
		if (shape->single_rows && shape->width % PANEL == 0 && shape->head_size % PANEL == 0)
			block.keys_back = assemble_transposes(reader->weights, &keys, shape->heads);
	}
	else if ((kind == ATTENTION_GROUP || shape->single_rows) && shape->kv_heads == shape->heads)
	{
		Assembly values = projections(reader, pieces, VALUES, VALUES);

		block.alone = assemble_composition(reader->weights, &values, &output);
	}
	release_scratch(reader->weights, mark);
	return block;
}

static FeedForward
read_feed_forward(const LayerReader *reader)
{
	const StackShape *shape = reader->shape;
	const StackNames *names = reader->names;
	Assembly input =
		assembly_of(reader, shape->width, names->feed_forward_bias, NARROW_FEED_FORWARD_INPUT);
	Assembly output =
		assembly_of(reader, shape->hidden, names->feed_forward_bias, NARROW_FEED_FORWARD_OUTPUT);
	FeedForward block;

	if (shape->gated)
		input.pieces[0] = whole(reader, names->feed_forward_gate, shape->hidden);
	input.pieces[shape->gated] = whole(reader, names->feed_forward_input, shape->hidden);
	output.pieces[0] = whole(reader, names->feed_forward_output, shape->width);
	if (names->narrow & SPARSE_AFTER_RELU && shape->activation == ACTIVATION_RELU && !shape->gated)
		output.fast_format = MATRIX_SPARSE;
	output.widen_if_spiked = names->narrow & WIDEN_SPIKED;
	block.norm = read_norm(reader, names->feed_forward_norm);
	assemble_pair(reader->weights, (Assembly[]){input, output}, &block.input, &block.output);
	return block;
}

/*
 * Near distances have a bucket each and far ones share buckets that grow geometrically. The
 * logarithm is in float32 because the trained models' boundaries are.
 */
static int
relative_bucket(const StackShape *shape, int offset)
{
	int buckets = shape->causal ? shape->relative_buckets : shape->relative_buckets / 2;
	int base = !shape->causal && offset > 0 ? buckets : 0;
	int distance = shape->causal ? GREATER(-offset, 0) : abs(offset);
	int near = buckets / 2;

	if (distance < near)
		return base + distance;
	if (near < 1 || shape->relative_max_distance <= near)
		fail(FAULT_DATA, "%d buckets cannot hold relative positions up to %d",
			 shape->relative_buckets, shape->relative_max_distance);

	float share = logf((float) distance / (float) near) /
				  (float) log((double) shape->relative_max_distance / near);

	return base + LESSER(near + (int) (share * (float) (buckets - near)), buckets - 1);
}

static Bytes
tabulate_relative_bias(Source *source, void *argument, Arena *scratch)
{
	const LayerReader *reader = argument;
	const StackShape *shape = reader->shape;
	const TensorInfo *tensor = expect_tensor(reader->weights, reader->names->relative_bias,
											 shape->relative_buckets, shape->heads);
	int reach = relative_reach(shape);
	size_t span = 2 * (size_t) reach + 1;
	float *by_bucket = NEW(scratch, float, tensor_elements(tensor));
	float *by_offset = NEW(scratch, float, shape->heads *span);

	read_finite(source, tensor, 0, tensor_elements(tensor), by_bucket);
	for (int offset = -reach; offset <= reach; offset++)
	{
		const float *bias = by_bucket + (size_t) relative_bucket(shape, offset) * shape->heads;

		for (int head = 0; head < shape->heads; head++)
			by_offset[head * span + reach + offset] = bias[head];
	}
	return (Bytes){(const char *) by_offset, shape->heads * span * sizeof(float)};
}

Stack
weights_stack(Weights *weights, const StackShape *shape, const StackNames *names)
{
	LayerReader reader = {weights, shape, names, 0};
	Layer *layers = NEW(weights->arena, Layer, shape->layers);
	Stack stack = {.shape = *shape, .layers = layers};

	if (shape->layers < 1 || shape->head_size < 1 || shape->kv_heads < 1 ||
		shape->heads % shape->kv_heads != 0 || (shape->rotary_frequencies && shape->head_size % 2))
		fail(FAULT_DATA, "%d layers with %d heads of size %d over %d key heads make no Transformer",
			 shape->layers, shape->heads, shape->head_size, shape->kv_heads);
	for (; reader.layer < shape->layers; reader.layer++)
	{
		Layer *layer = &layers[reader.layer];

		layer->self = read_attention(&reader, &names->self, ATTENTION_ENCODER);
		layer->group = read_attention(&reader, &names->group, ATTENTION_GROUP);
		layer->cross = read_attention(&reader, &names->cross, ATTENTION_CROSS);
		layer->feed_forward = read_feed_forward(&reader);
	}
	if (names->final_norm)
		stack.final_norm =
			weights_norm(weights, names->final_norm, shape->norm, shape->width, shape->epsilon);
	if (shape->relative_buckets > 0)
		stack.relative_bias =
			(const float *) weights_blob(weights, tabulate_relative_bias, &reader).data;
	return stack;
}
