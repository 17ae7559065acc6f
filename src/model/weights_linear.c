/* Gathers a linear layer's matrix from one or more tensors and packs it, some rows at a time. */
#include "model/weights_internal.h"

#include <string.h>

#include "kernel/kernels.h"

#define PACK_ELEMENTS (1 << 17)

/* A piece's tensor, found in the checkpoint. */
typedef struct FoundPiece
{
	Piece piece;
	const TensorInfo *tensor;
	const float *whole; /* all its rows, if they cannot be read a few at a time */
} FoundPiece;

typedef struct FoundMatrix
{
	FoundPiece pieces[3];
	int outputs;
	int inputs;
} FoundMatrix;

static int
piece_count(const Assembly *assembly)
{
	int count = 0;

	while (count < COUNT_OF(assembly->pieces) && assembly->pieces[count].name)
		count++;
	return count;
}

static int
output_count(const Assembly *assembly)
{
	return assembly->pieces[0].count + assembly->pieces[1].count + assembly->pieces[2].count;
}

static const char *
suffixed(Weights *weights, const Piece *piece, const char *suffix)
{
	return arena_printf(weights->arena, "%s%s", piece->name, suffix);
}

static const float *
read_transposed(Weights *weights, const TensorInfo *tensor, int outputs, int inputs)
{
	float *stored = NEW(weights->scratch, float, tensor_elements(tensor));
	float *rows = NEW(weights->scratch, float, tensor_elements(tensor));

	read_finite(weights->source, tensor, 0, tensor_elements(tensor), stored);
	for (int first = 0; first < inputs; first += PANEL)
		kernels->transpose(stored + (size_t) first * outputs, LESSER(PANEL, inputs - first),
						   outputs, outputs, rows + first, inputs);
	return rows;
}

static FoundMatrix
find_matrix(Weights *weights, const Assembly *assembly)
{
	FoundMatrix found = {.outputs = output_count(assembly), .inputs = assembly->inputs};

	for (int i = 0; i < piece_count(assembly); i++)
	{
		FoundPiece *part = &found.pieces[i];
		const char *name = suffixed(weights, &assembly->pieces[i], "weight");

		part->piece = assembly->pieces[i];
		part->tensor = assembly->transposed
						   ? expect_tensor(weights, name, found.inputs, part->piece.total)
						   : expect_tensor(weights, name, part->piece.total, found.inputs);
		if (assembly->transposed && weights->mode == WEIGHTS_PACKING)
			part->whole = read_transposed(weights, part->tensor, part->piece.total, found.inputs);
	}
	return found;
}

static void
read_rows(Weights *weights, const FoundMatrix *found, int first, int count, float *out)
{
	size_t inputs = found->inputs;

	for (const FoundPiece *part = found->pieces; count > 0; part++)
	{
		int skipped = LESSER(first, part->piece.count);
		int taken = LESSER(count, part->piece.count - skipped);
		size_t start = (part->piece.first + skipped) * inputs;

		if (part->whole)
			memcpy(out, part->whole + start, taken * inputs * sizeof(float));
		else
			read_finite(weights->source, part->tensor, start, taken * inputs, out);
		out += taken * inputs;
		first -= skipped;
		count -= taken;
	}
}

static void
write_matrix(Weights *weights, const FoundMatrix *found, MatrixFormat format)
{
	int step = ROUND_UP(CEIL_DIV(PACK_ELEMENTS, found->inputs), PANEL);

	for (int first = 0; weights->mode == WEIGHTS_PACKING && first < found->outputs; first += step)
	{
		ArenaMark mark = arena_mark(weights->scratch);
		int count = LESSER(step, found->outputs - first);
		size_t bytes = matrix_bytes(format, count, found->inputs);
		float *rows = NEW(weights->scratch, float, (size_t) count * found->inputs);
		char *packed = NEW(weights->scratch, char, bytes);

		check_cancel();
		read_rows(weights, found, first, count, rows);
		matrix_pack(format, rows, count, found->inputs, packed, weights->scratch);
		item_write(weights, packed, bytes);
		arena_release(weights->scratch, mark);
	}
	item_end(weights);
}

/* Zeros if the layer has no bias. */
static float *
read_bias(Weights *weights, const Assembly *assembly)
{
	float *bias = NEW_ZEROED(weights->scratch, float, output_count(assembly));

	for (int i = 0, at = 0; assembly->bias && i < piece_count(assembly); i++)
	{
		const Piece *piece = &assembly->pieces[i];
		const TensorInfo *tensor =
			expect_tensor(weights, suffixed(weights, piece, "bias"), 0, piece->total);

		if (weights->mode == WEIGHTS_PACKING)
			read_finite(weights->source, tensor, piece->first, piece->count, bias + at);
		at += piece->count;
	}
	return bias;
}

static void
write_linear(Weights *weights, const FoundMatrix *found, MatrixFormat format, const float *bias)
{
	write_matrix(weights, found, format);
	item_write(weights, bias, bias ? found->outputs * sizeof(float) : 0);
	item_end(weights);
}

/* The layer, with its data if the packed file is being opened. */
static Linear
take_linear(Weights *weights, MatrixFormat fast_format, int outputs, int inputs, bool bias)
{
	MatrixFormat format = weights->precision == PRECISION_EXACT ? MATRIX_FLOAT
						  : fast_format == MATRIX_FLOAT			? MATRIX_INT16
																: fast_format;
	Linear layer = {{format, outputs, inputs, NULL}, NULL};

	if (weights->mode == WEIGHTS_PACKED)
	{
		layer.matrix.data = item_take(weights, matrix_bytes(format, outputs, inputs));
		layer.bias = bias ? item_take(weights, outputs * sizeof(float)) : NULL;
	}
	return layer;
}

/* Pieces are listed one after another, so they form one matrix, or one vector, in the block. */
static const float *
trainable_pieces(Weights *weights, const Assembly *assembly, bool bias)
{
	const float *start = NULL;

	for (int i = 0; i < piece_count(assembly); i++)
	{
		const Piece *piece = &assembly->pieces[i];
		const float *data = bias
								? parameter_named(weights, suffixed(weights, piece, "bias"), 0,
												  piece->total, PARAMETER_BIAS)
								: parameter_named(weights, suffixed(weights, piece, "weight"),
												  piece->total, assembly->inputs, PARAMETER_MATRIX);

		if (i == 0 && data)
			start = data + (size_t) piece->first * (bias ? 1 : assembly->inputs);
	}
	return start;
}

Linear
assemble_linear(Weights *weights, const Assembly *assembly)
{
	Linear layer = take_linear(weights, assembly->fast_format, output_count(assembly),
							   assembly->inputs, assembly->bias);

	if (weights->mode == WEIGHTS_TRAINABLE)
	{
		layer.matrix.data = trainable_pieces(weights, assembly, false);
		layer.bias = assembly->bias ? trainable_pieces(weights, assembly, true) : NULL;
	}
	else if (weights->mode != WEIGHTS_PACKED)
	{
		ArenaMark mark = arena_mark(weights->scratch);
		FoundMatrix found = find_matrix(weights, assembly);

		write_linear(weights, &found, layer.matrix.format,
					 assembly->bias ? read_bias(weights, assembly) : NULL);
		arena_release(weights->scratch, mark);
	}
	return layer;
}

static float *
read_matrix(Weights *weights, const Assembly *assembly)
{
	FoundMatrix found = find_matrix(weights, assembly);
	float *rows = NEW(weights->scratch, float, (size_t) found.outputs *found.inputs);

	read_rows(weights, &found, 0, found.outputs, rows);
	return rows;
}

static FoundMatrix
in_memory(const float *rows, int outputs, int inputs)
{
	return (FoundMatrix){{{.piece.count = outputs, .whole = rows}}, outputs, inputs};
}

Linear
assemble_transposes(Weights *weights, const Assembly *assembly, int parts)
{
	int width = assembly->inputs;
	int part_rows = output_count(assembly) / parts;

	if (weights->mode == WEIGHTS_TRAINABLE)
		return (Linear){0};

	Linear layer = take_linear(weights, assembly->fast_format, parts * width, part_rows, false);

	if (weights->mode != WEIGHTS_PACKING)
		return layer;

	ArenaMark mark = arena_mark(weights->scratch);
	size_t part_size = (size_t) part_rows * width;
	const float *rows = read_matrix(weights, assembly);
	float *turned = NEW(weights->scratch, float, parts *part_size);
	FoundMatrix found = in_memory(turned, parts * width, part_rows);

	for (int part = 0; part < parts; part++)
		kernels->transpose(rows + part * part_size, part_rows, width, width,
						   turned + part * part_size, part_rows);
	write_matrix(weights, &found, layer.matrix.format);
	arena_release(weights->scratch, mark);
	return layer;
}

Linear
assemble_composition(Weights *weights, const Assembly *first, const Assembly *second)
{
	int outputs = output_count(second);
	int inputs = first->inputs;
	int middle = second->inputs;
	bool has_bias = first->bias || second->bias;

	if (weights->mode == WEIGHTS_TRAINABLE)
		return (Linear){0};

	Linear layer = take_linear(weights, second->fast_format, outputs, inputs, has_bias);

	if (weights->mode != WEIGHTS_PACKING)
		return layer;

	ArenaMark mark = arena_mark(weights->scratch);
	const float *before = read_matrix(weights, first);
	const float *after = read_matrix(weights, second);
	const float *first_bias = read_bias(weights, first);
	float *bias = read_bias(weights, second);
	float *product = NEW(weights->scratch, float, (size_t) outputs *inputs);
	FoundMatrix found = in_memory(product, outputs, inputs);

	for (int row = 0; row < outputs; row += PANEL)
	{
		check_cancel();
		kernels->multiply_floats(&(FloatProduct){
			LESSER(PANEL, outputs - row), inputs, middle, after + (size_t) row * middle, middle, 1,
			before, inputs, product + (size_t) row * inputs, inputs, false});
	}
	for (int row = 0; row < outputs; row++)
		bias[row] += kernels->dot(after + (size_t) row * middle, first_bias, middle);
	write_linear(weights, &found, layer.matrix.format, has_bias ? bias : NULL);
	arena_release(weights->scratch, mark);
	return layer;
}

Linear
weights_linear(Weights *weights, LinearSpec spec)
{
	return assemble_linear(weights, &(Assembly){{{spec.name, spec.outputs, 0, spec.outputs}},
												spec.inputs,
												spec.bias,
												false,
												spec.fast_format});
}

Vocabulary
weights_vocabulary(Weights *weights, const char *name, const Embedding *tied, const char *bias,
				   int count, int width)
{
	Vocabulary vocabulary = {.rows = tied ? *tied : weights_embedding(weights, name, count, width)};

	if (weights->precision == PRECISION_EXACT && vocabulary.rows.dtype == DTYPE_F32)
		vocabulary.projection.matrix = (Matrix){MATRIX_FLOAT, count, width, vocabulary.rows.data};
	else
	{
		vocabulary.projection = take_linear(weights, MATRIX_INT8, count, width, false);
		if (weights->source)
			write_matrix(weights,
						 &(FoundMatrix){{{.piece.count = count,
										  .tensor = expect_tensor(weights, name, count, width)}},
										count,
										width},
						 vocabulary.projection.matrix.format);
	}
	if (bias)
		vocabulary.projection.bias = weights_vector(weights, bias, count);
	return vocabulary;
}
