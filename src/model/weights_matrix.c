/*
 * Packs a matrix some rows at a time. Rounding to 8 bits loses least when the columns are of a
 * size, so half of each column's size, as a logarithm, is moved into the activations.
 */
#include "model/weights_internal.h"

#include <math.h>
#include <string.h>

#include "kernel/kernels.h"

#define PACK_ELEMENTS (1 << 17)

/* A weight this many times the typical one is a spike. */
#define SPIKE 22

/* No column counts as smaller than this share of the typical one. */
#define SMALLEST_COLUMN 0.05f

typedef struct Survey
{
	float *centre;	/* [inputs] */
	float *balance; /* [inputs] */
	bool spiked;
} Survey;

void
read_rows(Weights *weights, const MatrixParts *matrix, int first, int count, float *out)
{
	size_t inputs = matrix->inputs;

	check_cancel();
	for (int i = 0; count > 0; i++)
	{
		int skipped = LESSER(first, matrix->parts[i].count);
		int taken = LESSER(count, matrix->parts[i].count - skipped);
		size_t start = (matrix->parts[i].first + skipped) * inputs;

		if (matrix->parts[i].whole)
			memcpy(out, matrix->parts[i].whole + start, taken * inputs * sizeof(float));
		else
			read_finite(weights->source, matrix->parts[i].tensor, start, taken * inputs, out);
		out += taken * inputs;
		first -= skipped;
		count -= taken;
	}
}

static int
rows_at_a_time(const MatrixParts *matrix)
{
	return ROUND_UP(CEIL_DIV(PACK_ELEMENTS, matrix->inputs), WIDEST_PANEL);
}

/* Each row has a scale of its own once packed, so all count as if of length 1. */
static Survey
survey_matrix(Weights *weights, const MatrixParts *matrix, bool centred, float *rows)
{
	int inputs = matrix->inputs;
	float *restrict sums = NEW_ZEROED(weights->scratch, float, inputs);
	float *restrict squares = NEW_ZEROED(weights->scratch, float, inputs);
	double shares = 1e-30, all_squares = 0, variance = 0;
	float largest = 0;

	for (int first = 0; first < matrix->outputs; first += rows_at_a_time(matrix))
	{
		int count = LESSER(rows_at_a_time(matrix), matrix->outputs - first);

		read_rows(weights, matrix, first, count, rows);
		for (float *row = rows; row < rows + (size_t) count * inputs; row += inputs)
		{
			float square = kernels->dot(row, row, inputs);
			float share = square > 1e-20f ? 1 / square : 0;

			for (int i = 0; i < inputs; i++)
			{
				sums[i] += row[i] * share;
				squares[i] += row[i] * row[i] * share;
				row[i] = fabsf(row[i]);
			}
			shares += share;
			all_squares += square;
			largest = fmaxf(largest, kernels->maximum(row, inputs));
		}
	}
	for (int i = 0; i < inputs; i++)
	{
		sums[i] = centred ? (float) (sums[i] / shares) : 0;
		squares[i] = fmaxf((float) (squares[i] / shares) - sums[i] * sums[i], 1e-30f);
		variance += squares[i] / (double) inputs;
	}
	for (int i = 0; i < inputs; i++)
		squares[i] = sqrtf(fmaxf(sqrtf((float) (squares[i] / variance)), SMALLEST_COLUMN));
	return (Survey){sums, squares, largest > SPIKE * sqrt(all_squares / matrix->outputs / inputs)};
}

static void
write_panels(Weights *weights, const MatrixParts *matrix, MatrixFormat format, const Survey *survey,
			 float *rows)
{
	int inputs = matrix->inputs;
	int step = rows_at_a_time(matrix);
	char *packed = NEW(weights->scratch, char, matrix_bytes(format, step, inputs));

	for (int first = 0; first < matrix->outputs; first += step)
	{
		int count = LESSER(step, matrix->outputs - first);

		read_rows(weights, matrix, first, count, rows);
		for (float *row = rows; is_8_bit(format) && row < rows + (size_t) count * inputs;
			 row += inputs)
			for (int i = 0; i < inputs; i++)
				row[i] = (row[i] - survey->centre[i]) / survey->balance[i];
		matrix_pack(format, rows, count, inputs, packed, weights->scratch);
		item_write(weights, packed, matrix_bytes(format, count, inputs));
	}
	item_end(weights);
}

Matrix
weights_matrix(Weights *weights, const MatrixParts *matrix, PackOptions options)
{
	Matrix packed = {weights->precision == PRECISION_EXACT ? MATRIX_FLOAT
					 : options.fast_format != MATRIX_FLOAT ? options.fast_format
														   : MATRIX_INT16,
					 matrix->outputs, .inputs = matrix->inputs};
	bool packing = weights->mode == WEIGHTS_PACKING;
	float *rows =
		packing ? NEW(weights->scratch, float, (size_t) rows_at_a_time(matrix) * matrix->inputs)
				: NULL;
	Survey survey = {0};

	if (packing && is_8_bit(packed.format))
		survey = survey_matrix(weights, matrix, options.centre, rows);
	if (options.widen_if_spiked && remembered(weights, survey.spiked))
		packed.format = MATRIX_INT16;
	if (is_8_bit(packed.format))
		packed.balance = item_of_floats(weights, survey.balance, matrix->inputs);
	if (is_8_bit(packed.format) && options.centre)
		*options.centre = item_of_floats(weights, survey.centre, matrix->inputs);
	if (packing)
		write_panels(weights, matrix, packed.format, &survey, rows);
	else if (weights->mode == WEIGHTS_PACKED)
		packed.data =
			item_take(weights, matrix_bytes(packed.format, packed.outputs, packed.inputs));
	if (packed.format == MATRIX_SPARSE)
	{
		Matrix dense = weights_matrix(weights, matrix, (PackOptions){.fast_format = MATRIX_INT8});

		dense.reads_lists = true;
		packed.dense = arena_copy(weights->arena, &dense, 1, sizeof dense);
	}
	return packed;
}
