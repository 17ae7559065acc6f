/* The four ways to go through a model's description, and the tensors that are kept as they are. */
#include "model/weights_internal.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define ITEM_ALIGNMENT 64
#define COPY_ELEMENTS (1 << 18)

static Weights *
new_weights(Weights weights)
{
	if (weights.source)
		weights.scratch = arena_nested(weights.arena);
	return arena_copy(weights.arena, &weights, 1, sizeof weights);
}

Weights *
weights_checking(Source *source, Arena *arena)
{
	return new_weights((Weights){WEIGHTS_CHECKING, arena, .source = source});
}

int
remembered(Weights *weights, int fact)
{
	if (weights->mode == WEIGHTS_PACKED)
		return *(const int *) item_take(weights, sizeof fact);
	item_write(weights, &fact, sizeof fact);
	item_end(weights);
	return fact;
}

Weights *
weights_packing(Source *source, Precision precision, Sink *sink, Arena *arena)
{
	Weights *weights =
		new_weights((Weights){WEIGHTS_PACKING, arena, precision, .source = source, .sink = sink});

	remembered(weights, precision);
	return weights;
}

Weights *
weights_packed(Bytes packed, Arena *arena)
{
	Weights *weights = new_weights((Weights){WEIGHTS_PACKED, arena, .packed = packed});

	weights->precision = remembered(weights, 0);
	return weights;
}

Weights *
weights_trainable(Bytes config, float *block, ParameterList *list, Arena *arena)
{
	*list = (ParameterList){0};
	return new_weights((Weights){WEIGHTS_TRAINABLE, arena, PRECISION_EXACT, .config = config,
								 .block = block, .parameters = list});
}

Arena *
weights_arena(const Weights *weights)
{
	return weights->arena;
}

void
item_write(Weights *weights, const void *data, size_t size)
{
	if (weights->mode == WEIGHTS_PACKING && size > 0)
	{
		weights->sink->write(weights->sink, data, size);
		weights->offset += size;
	}
}

void
item_end(Weights *weights)
{
	static const char padding[ITEM_ALIGNMENT];

	item_write(weights, padding, ROUND_UP(weights->offset, ITEM_ALIGNMENT) - weights->offset);
}

const void *
item_take(Weights *weights, size_t size)
{
	size_t start = weights->offset;

	if (start > weights->packed.size || size > weights->packed.size - start)
		fail(FAULT_DATA, "the model's packed copy is cut short");
	weights->offset += ROUND_UP(size, ITEM_ALIGNMENT);
	return weights->packed.data + start;
}

const float *
item_of_floats(Weights *weights, const float *values, size_t count)
{
	if (weights->mode == WEIGHTS_PACKED)
		return item_take(weights, count * sizeof(float));
	item_write(weights, values, count * sizeof(float));
	item_end(weights);
	return NULL;
}

static const char *
shape_text(Arena *arena, const int64_t *shape, int rank)
{
	TextBuffer text = {.arena = arena};

	buffer_printf(&text, "[");
	for (int axis = 0; axis < rank; axis++)
		buffer_printf(&text, "%s%" PRId64, axis ? ", " : "", shape[axis]);
	buffer_printf(&text, "]");
	return text.data;
}

static TensorInfo
shaped(const char *name, int rows, int columns)
{
	return rows ? (TensorInfo){name, DTYPE_F32, 2, {rows, columns}}
				: (TensorInfo){name, DTYPE_F32, 1, {columns}};
}

const TensorInfo *
expect_tensor(Weights *weights, const char *name, int rows, int columns)
{
	const TensorInfo *tensor = source_find(weights->source, name);
	TensorInfo wanted = shaped(name, rows, columns);

	if (!tensor)
		fail(FAULT_DATA, "tensor \"%s\" is missing", name);

	/* Equal last axes and an equal count leave room only for leading axes of length 1. */
	if (tensor->rank < wanted.rank || tensor_elements(tensor) != tensor_elements(&wanted) ||
		memcmp(tensor->shape + tensor->rank - wanted.rank, wanted.shape,
			   wanted.rank * sizeof(int64_t)) != 0)
		fail(FAULT_DATA, "tensor \"%s\" has shape %s, but the configuration needs %s", name,
			 shape_text(weights->scratch, tensor->shape, tensor->rank),
			 shape_text(weights->scratch, wanted.shape, wanted.rank));
	return tensor;
}

static void
require_finite(const TensorInfo *tensor, const float *values, size_t count)
{
	int strays = 0;

	for (size_t i = 0; i < count; i++)
		strays |= !(fabsf(values[i]) < INFINITY);
	if (strays)
		fail(FAULT_DATA, "tensor \"%s\" holds NaN or infinity", tensor->name);
}

void
read_finite(Source *source, const TensorInfo *tensor, size_t first, size_t count, float *out)
{
	source_read_floats(source, tensor, first, count, out);
	require_finite(tensor, out, count);
}

float *
parameter_named(Weights *weights, const char *name, int rows, int columns, int role)
{
	ParameterList *list = weights->parameters;
	int at = list->count - 1;

	while (at >= 0 && strcmp(list->items[at].tensor.name, name) != 0)
		at--;
	if (at < 0)
	{
		at = list->count++;
		list->items = arena_grow(weights->arena, list->items, &weights->parameter_capacity,
								 list->count, sizeof(Parameter));
		list->items[at] = (Parameter){
			shaped(arena_printf(weights->arena, "%s", name), rows, columns), list->elements, role};
		list->elements += tensor_elements(&list->items[at].tensor);
	}
	return weights->block ? weights->block + list->items[at].offset : NULL;
}

bool
weights_has(Weights *weights, const char *name)
{
	return weights->mode == WEIGHTS_TRAINABLE ||
		   remembered(weights, weights->source && source_find(weights->source, name));
}

Bytes
weights_blob(Weights *weights, BlobBuilder build, void *argument)
{
	Bytes blob = {0};

	if (weights->mode == WEIGHTS_TRAINABLE)
		return blob;
	if (weights->mode == WEIGHTS_PACKED)
	{
		int size = remembered(weights, 0);

		return size < 0 ? blob : (Bytes){item_take(weights, size), size};
	}

	ArenaMark mark = arena_mark(weights->scratch);

	blob = build(weights->source, argument, weights->scratch);
	if (blob.size > INT_MAX)
		fail(FAULT_LIMIT, "the model's tables take more than 2 GB");
	remembered(weights, blob.data ? (int) blob.size : -1);
	item_write(weights, blob.data, blob.size);
	item_end(weights);

	/* Asking for at least 256 bytes makes the arena align them. */
	if (blob.data)
		blob.data =
			memcpy(NEW(weights->arena, char, GREATER(blob.size, 256)), blob.data, blob.size);
	arena_release(weights->scratch, mark);
	return blob;
}

static Bytes
read_file(Source *source, void *name, Arena *scratch)
{
	return source->file(source, name, scratch);
}

json_t *
weights_json(Weights *weights, const char *file)
{
	Bytes text = weights->mode == WEIGHTS_TRAINABLE && strcmp(file, "config.json") == 0
					 ? weights->config
					 : weights_blob(weights, read_file, (void *) file);

	return text.data ? config_parse(text, file, weights->arena) : NULL;
}

/* Packs a tensor as float32, or in its own type. */
static void
copy_tensor(Weights *weights, const TensorInfo *tensor, bool widened)
{
	ArenaMark mark = arena_mark(weights->scratch);
	size_t total = weights->mode == WEIGHTS_PACKING ? tensor_elements(tensor) : 0;
	size_t size = dtype_size(tensor->dtype);
	char *stored = NEW(weights->scratch, char, LESSER(total, COPY_ELEMENTS) * size);
	float *floats = NEW(weights->scratch, float, LESSER(total, COPY_ELEMENTS));

	for (size_t first = 0; first < total; first += COPY_ELEMENTS)
	{
		size_t count = LESSER(total - first, COPY_ELEMENTS);

		check_cancel();
		weights->source->read(weights->source, tensor, first * size, count * size, stored);
		widen_to_float(tensor->dtype, stored, count, floats);
		require_finite(tensor, floats, count);
		item_write(weights, widened ? (void *) floats : stored,
				   count * (widened ? sizeof(float) : size));
	}
	item_end(weights);
	arena_release(weights->scratch, mark);
}

static const float *
float_tensor(Weights *weights, const char *name, int rows, int columns, int role)
{
	if (weights->mode == WEIGHTS_TRAINABLE)
		return parameter_named(weights, name, rows, columns, role);
	if (weights->mode == WEIGHTS_PACKED)
		return item_take(weights, (size_t) GREATER(rows, 1) * columns * sizeof(float));
	copy_tensor(weights, expect_tensor(weights, name, rows, columns), true);
	return NULL;
}

const float *
weights_vector(Weights *weights, const char *name, int width)
{
	return float_tensor(weights, name, 0, width, PARAMETER_BIAS);
}

Rows
weights_table(Weights *weights, const char *name, int count, int width)
{
	return rows_over((float *) float_tensor(weights, name, count, width, PARAMETER_TABLE), count,
					 width);
}

Norm
weights_norm(Weights *weights, const char *name, NormKind kind, int width, float epsilon)
{
	Norm norm = {kind, epsilon, NULL, NULL};

	if (kind != NORM_NONE)
		norm.gain = float_tensor(weights, arena_printf(weights->arena, "%sweight", name), 0, width,
								 PARAMETER_GAIN);
	if (kind == NORM_LAYER)
		norm.bias = weights_vector(weights, arena_printf(weights->arena, "%sbias", name), width);
	return norm;
}

Embedding
weights_embedding(Weights *weights, const char *name, int count, int width)
{
	Embedding embedding = {NULL, DTYPE_F32, count, width};

	if (weights->mode == WEIGHTS_TRAINABLE)
		embedding.data = weights_table(weights, name, count, width).data;
	else if (weights->mode == WEIGHTS_PACKED)
	{
		embedding.dtype = remembered(weights, 0);
		embedding.data = item_take(weights, (size_t) count * width * dtype_size(embedding.dtype));
	}
	else
	{
		const TensorInfo *tensor = expect_tensor(weights, name, count, width);

		embedding.dtype = remembered(weights, tensor->dtype);
		copy_tensor(weights, tensor, false);
	}
	return embedding;
}
