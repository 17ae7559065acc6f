/* Linear layers from one or more tensors, and the ones that are derived from them. */
#include "model/weights_internal.h"

#include "kernel/kernels.h"

/* Packing reads a matrix twice, so a tensor up to this size is kept in memory meanwhile. */
#define KEPT_ELEMENTS (4 << 20)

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

ArenaMark
mark_scratch(Weights *weights)
{
	return weights->scratch ? arena_mark(weights->scratch) : (ArenaMark){0};
}

void
release_scratch(Weights *weights, ArenaMark mark)
{
	if (weights->scratch)
		arena_release(weights->scratch, mark);
}

float *
transposed(Weights *weights, const float *matrix, int rows, int columns)
{
	float *turned = matrix ? NEW(weights->scratch, float, (size_t) rows *columns) : NULL;

	for (int first = 0; matrix && first < rows; first += PANEL)
		kernels->transpose(matrix + (size_t) first * columns, LESSER(PANEL, rows - first), columns,
						   columns, turned + first, rows);
	return turned;
}

static const float *
read_whole(Weights *weights, const TensorInfo *tensor, int inputs, bool stored_transposed)
{
	size_t elements = tensor_elements(tensor);
	float *stored = NEW(weights->scratch, float, elements);

	read_finite(weights->source, tensor, 0, elements, stored);
	return stored_transposed ? transposed(weights, stored, inputs, (int) (elements / inputs))
							 : stored;
}

static MatrixParts
find_parts(Weights *weights, const Assembly *assembly)
{
	MatrixParts matrix = {.outputs = output_count(assembly), .inputs = assembly->inputs};

	for (int i = 0; weights->source && i < piece_count(assembly); i++)
	{
		const Piece *piece = &assembly->pieces[i];

		matrix.parts[i].whole = piece->rows;
		matrix.parts[i].first = piece->first;
		matrix.parts[i].count = piece->count;
		if (piece->rows)
			continue;

		const char *name = suffixed(weights, piece, "weight");
		const TensorInfo *tensor = assembly->transposed
									   ? expect_tensor(weights, name, matrix.inputs, piece->total)
									   : expect_tensor(weights, name, piece->total, matrix.inputs);

		matrix.parts[i].tensor = tensor;
		if (weights->mode == WEIGHTS_PACKING &&
			(assembly->transposed || tensor_elements(tensor) <= KEPT_ELEMENTS))
			matrix.parts[i].whole =
				read_whole(weights, tensor, matrix.inputs, assembly->transposed);
	}
	return matrix;
}

float *
read_bias(Weights *weights, const Assembly *assembly)
{
	float *bias =
		weights->source ? NEW_ZEROED(weights->scratch, float, output_count(assembly)) : NULL;

	for (int i = 0, at = 0; bias && assembly->bias && i < piece_count(assembly); i++)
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
	ArenaMark mark = mark_scratch(weights);
	MatrixParts parts = find_parts(weights, assembly);
	Linear layer = {
		weights_matrix(weights, &parts,
					   (PackOptions){assembly->fast_format, assembly->widen_if_spiked, NULL}),
		NULL};

	if (weights->mode == WEIGHTS_TRAINABLE)
		layer.matrix.data = trainable_pieces(weights, assembly, false);
	if (assembly->bias)
		layer.bias = weights->mode == WEIGHTS_TRAINABLE
						 ? trainable_pieces(weights, assembly, true)
						 : item_of_floats(weights, read_bias(weights, assembly), parts.outputs);
	release_scratch(weights, mark);
	return layer;
}

float *
read_matrix(Weights *weights, const Assembly *assembly)
{
	MatrixParts parts = find_parts(weights, assembly);
	float *rows = NEW(weights->scratch, float, (size_t) parts.outputs *parts.inputs);

	read_rows(weights, &parts, 0, parts.outputs, rows);
	return rows;
}

Matrix
derived_matrix(Weights *weights, const float *rows, int outputs, int inputs, MatrixFormat format)
{
	if (weights->mode == WEIGHTS_TRAINABLE)
		return (Matrix){0};
	return weights_matrix(weights,
						  &(MatrixParts){{{.whole = rows, .count = outputs}}, outputs, inputs},
						  (PackOptions){.fast_format = format});
}

Linear
assemble_transposes(Weights *weights, const Assembly *assembly, int parts)
{
	ArenaMark mark = mark_scratch(weights);
	int width = assembly->inputs;
	int part_rows = output_count(assembly) / parts;
	size_t part_size = (size_t) part_rows * width;
	float *turned = NULL;

	if (weights->mode == WEIGHTS_PACKING)
	{
		const float *rows = read_matrix(weights, assembly);

		turned = NEW(weights->scratch, float, parts *part_size);
		for (int part = 0; part < parts; part++)
			kernels->transpose(rows + part * part_size, part_rows, width, width,
							   turned + part * part_size, part_rows);
	}

	Linear layer = {
		derived_matrix(weights, turned, parts * width, part_rows, assembly->fast_format), NULL};

	release_scratch(weights, mark);
	return layer;
}

Linear
assemble_composition(Weights *weights, const Assembly *first, const Assembly *second)
{
	ArenaMark mark = mark_scratch(weights);
	int outputs = output_count(second);
	int inputs = first->inputs;
	int middle = second->inputs;
	float *product = NULL, *bias = NULL;

	if (weights->mode == WEIGHTS_PACKING)
	{
		const float *before = read_matrix(weights, first);
		const float *after = read_matrix(weights, second);
		const float *first_bias = read_bias(weights, first);

		bias = read_bias(weights, second);
		product = NEW(weights->scratch, float, (size_t) outputs *inputs);
		for (int row = 0; row < outputs; row += 4 * PANEL)
		{
			check_cancel();
			kernels->multiply_floats(&(FloatProduct){
				LESSER(4 * PANEL, outputs - row), inputs, middle, after + (size_t) row * middle,
				middle, 1, before, inputs, product + (size_t) row * inputs, inputs, false});
		}
		for (int row = 0; row < outputs; row++)
			bias[row] += kernels->dot(after + (size_t) row * middle, first_bias, middle);
	}

	Linear layer = {derived_matrix(weights, product, outputs, inputs, second->fast_format), NULL};

	if (first->bias || second->bias)
		layer.bias = item_of_floats(weights, bias, outputs);
	release_scratch(weights, mark);
	return layer;
}

static Assembly
specified(LinearSpec spec)
{
	return (Assembly){.pieces = {{spec.name, spec.outputs, .count = spec.outputs}},
					  .inputs = spec.inputs,
					  .bias = spec.bias,
					  .fast_format = spec.fast_format};
}

Linear
weights_linear(Weights *weights, LinearSpec spec)
{
	Assembly assembly = specified(spec);

	return assemble_linear(weights, &assembly);
}

void
weights_pair(Weights *weights, const LinearSpec specs[2], Linear *first, Linear *second)
{
	assemble_pair(weights, (Assembly[]){specified(specs[0]), specified(specs[1])}, first, second);
}

Vocabulary
weights_vocabulary(Weights *weights, const char *name, const Embedding *tied, const char *bias,
				   int count, int width)
{
	ArenaMark mark = mark_scratch(weights);
	Vocabulary vocabulary = {.rows = tied ? *tied : weights_embedding(weights, name, count, width)};
	const TensorInfo *tensor = weights->source ? expect_tensor(weights, name, count, width) : NULL;

	if (weights->precision == PRECISION_EXACT && vocabulary.rows.dtype == DTYPE_F32)
		vocabulary.projection.matrix =
			(Matrix){MATRIX_FLOAT, count, width, .data = vocabulary.rows.data};
	else
		vocabulary.projection.matrix = weights_matrix(
			weights, &(MatrixParts){{{.tensor = tensor, .count = count}}, count, width},
			(PackOptions){MATRIX_INT8, false, &vocabulary.centre});
	if (bias)
		vocabulary.projection.bias = weights_vector(weights, bias, count);
	release_scratch(weights, mark);
	return vocabulary;
}
