/* Packs weight matrices, and divides their products among threads and caches. */
#include "kernel/matrix.h"

#include <math.h>
#include <string.h>

#include "kernel/blas.h"
#include "kernel/kernels.h"
#include "kernel/pool.h"

/* A block of rounded rows stays in the second-level cache while the weights stream past. */
#define ROW_BLOCK_BYTES (160 << 10)
#define FLOAT_ROW_BLOCK 512

/* With fewer rows than this each, threads divide the outputs, and read half the weights each. */
#define ROWS_WORTH_A_THREAD 48

/* Multiply-adds below which a second thread does not pay. Reading weights costs 4 rows' worth. */
#define WORK_WORTH_A_THREAD (1 << 20)

/* Multiply-adds between checks for a cancel. */
#define CANCEL_INTERVAL (1 << 28)

/* The positive weights of four, or the negative, may sum to this: times 255 it fits 16 bits. */
#define INT8_WEIGHT_SUM 128

static int
group_count(MatrixFormat format, int inputs)
{
	return format == MATRIX_INT8 ? ROUND_UP(inputs, ROTATION) / 4 : ROUND_UP(inputs, 4) / 2;
}

static size_t
panel_bytes(MatrixFormat format, int inputs)
{
	return sizeof(Panel) + (size_t) group_count(format, inputs) * sizeof(int32_t[PANEL]);
}

size_t
matrix_bytes(MatrixFormat format, int outputs, int inputs)
{
	if (format == MATRIX_FLOAT)
		return (size_t) outputs * inputs * sizeof(float);
	return CEIL_DIV(outputs, PANEL) * panel_bytes(format, inputs);
}

/* AVX2 adds inputs 0, 1, 4 and 5 of every eight in 16 bits, and likewise 2, 3, 6 and 7. */
static float
largest_sum_of_four(const float *weights, int count)
{
	float largest = 1e-30f;

	for (int i = 0; i < count; i += i % 8 ? 6 : 2)
	{
		const float *w = weights + i;
		float sum = w[0] + w[1] + w[4] + w[5];
		float size = fabsf(w[0]) + fabsf(w[1]) + fabsf(w[4]) + fabsf(w[5]);

		largest = GREATER(largest, (size + fabsf(sum)) / 2);
	}
	return largest;
}

static void
pack_int8_row(const float *weights, int inputs, float *rotated, int32_t *groups, Panel *panel,
			  int lane)
{
	int count = ROUND_UP(inputs, ROTATION);
	int8_t *rounded = (int8_t *) groups;
	int32_t sum = 0;

	kernels->rotate(weights, NULL, inputs, rotated);

	/* Rounding four weights adds at most 2. */
	float scale = (INT8_WEIGHT_SUM - 2) / largest_sum_of_four(rotated, count);

	for (int i = 0; i < count; i++)
	{
		float scaled = rotated[i] * scale;

		rounded[i] = (int8_t) (fabsf(scaled) < INT8_MAX ? scaled + copysignf(0.5f, scaled) : 0);
		sum += rounded[i];
	}
	panel->scale[lane] = 1 / (scale * ROTATION);
	panel->weight_sum[lane] = sum;
}

void
matrix_pack(MatrixFormat format, const float *weights, int outputs, int inputs, void *packed,
			Arena *scratch)
{
	if (format == MATRIX_FLOAT)
	{
		memcpy(packed, weights, matrix_bytes(format, outputs, inputs));
		return;
	}

	ArenaMark mark = arena_mark(scratch);
	int count = group_count(format, inputs);
	int32_t *groups = NEW_ZEROED(scratch, int32_t, count);
	float *rotated = NEW(scratch, float, ROUND_UP(inputs, ROTATION));

	for (int output = 0; output < outputs; output++)
	{
		Panel *panel = (Panel *) ((char *) packed + output / PANEL * panel_bytes(format, inputs));
		const float *row = weights + (size_t) output * inputs;
		int lane = output % PANEL;

		if (lane == 0)
			memset(panel, 0,
				   outputs - output < PANEL ? panel_bytes(format, inputs) : sizeof(Panel));
		if (format == MATRIX_INT8)
			pack_int8_row(row, inputs, rotated, groups, panel, lane);
		else
			panel->scale[lane] = kernels->quantize_int16(row, inputs, groups);
		for (int group = 0; group < count; group++)
			panel->groups[group][lane] = groups[group];
	}
	arena_release(scratch, mark);
}

Operand
matrix_prepare(const Matrix *matrix, const Product *product, Arena *scratch)
{
	if (matrix->format == MATRIX_FLOAT)
		return (Operand){0};

	size_t count = group_count(matrix->format, matrix->inputs);
	int padded = ROUND_UP(matrix->inputs, ROTATION);
	int32_t *groups = NEW(scratch, int32_t, product->rows * count);
	float *scales = NEW(scratch, float, product->rows);
	float *rotated = NEW(scratch, float, padded);

	for (int row = 0; row < product->rows; row++)
	{
		const float *x = product->x + row * product->x_stride;
		int32_t *out = groups + row * count;

		if (matrix->format == MATRIX_INT8)
		{
			kernels->rotate(x, matrix->balance, matrix->inputs, rotated);
			scales[row] = kernels->quantize_int8(rotated, padded, out);
		}
		else
		{
			out[count - 2] = out[count - 1] = 0;
			scales[row] = kernels->quantize_int16(x, matrix->inputs, out);
		}
	}
	return (Operand){groups, scales};
}

static void
apply_floats(const Matrix *matrix, const Product *product, int first, int count)
{
	const float *weights = (const float *) matrix->data + (size_t) first * matrix->inputs;
	const float *residual = product->residual;

	for (int row = 0; row < product->rows; row++)
	{
		size_t at = row * product->out_stride;

		for (int i = 0; i < count; i++)
			product->out[at + i] =
				(residual ? residual[at + i] : 0) + (product->bias ? product->bias[i] : 0);
	}
	blas_multiply(
		product->rows, count, matrix->inputs, (BlasOperand){product->x, product->x_stride, false},
		(BlasOperand){weights, matrix->inputs, true}, 1, product->out, product->out_stride);
	for (int row = 0; product->activation != ACTIVATION_NONE && row < product->rows; row++)
		kernels->activate(product->activation, product->out + row * product->out_stride, count);
}

void
matrix_apply(const Matrix *matrix, const Product *product, Operand operand, int first, int count)
{
	size_t bytes = panel_bytes(matrix->format, matrix->inputs);

	if (matrix->format == MATRIX_FLOAT)
		apply_floats(matrix, product, first, count);
	else
		kernels->multiply_packed(&(PackedProduct){
			.format = matrix->format,
			.panels = (const char *) matrix->data + first / PANEL * bytes,
			.panel_bytes = bytes,
			.groups = group_count(matrix->format, matrix->inputs),
			.outputs = count,
			.x = operand.groups,
			.x_scale = operand.scales,
			.product = *product,
		});
}

Division
matrix_divide(const Matrix *matrix, int rows, int output_step, int threads)
{
	int row_bytes = 4 * group_count(matrix->format, matrix->inputs);
	int block = matrix->format == MATRIX_FLOAT
					? FLOAT_ROW_BLOCK
					: LESSER(GREATER(ROW_BLOCK_BYTES / row_bytes, 32), 256);
	int row_parts = GREATER(CEIL_DIV(rows, block), 1);
	int output_parts = 1;

	if (rows >= threads * ROWS_WORTH_A_THREAD)
		row_parts = ROUND_UP(row_parts, threads);
	else if ((size_t) matrix->outputs * matrix->inputs * (rows + 4) >= WORK_WORTH_A_THREAD)
		output_parts = threads;

	Share size = {
		.rows = ROUND_UP(GREATER(CEIL_DIV(rows, row_parts), 1), 4),
		.outputs = ROUND_UP(CEIL_DIV(matrix->outputs, output_parts), output_step),
	};

	return (Division){size, CEIL_DIV(rows, size.rows), CEIL_DIV(matrix->outputs, size.outputs),
					  rows, matrix->outputs};
}

Share
division_share(const Division *division, int index)
{
	int row = index / division->output_parts * division->size.rows;
	int output = index % division->output_parts * division->size.outputs;

	return (Share){row, LESSER(division->size.rows, division->rows - row), output,
				   LESSER(division->size.outputs, division->outputs - output)};
}

typedef struct Multiplication
{
	const Matrix *matrix;
	const Product *product;
	Division division;
} Multiplication;

static void
multiply_share(void *argument, int index, Arena *scratch)
{
	const Multiplication *whole = argument;
	const Matrix *matrix = whole->matrix;
	const Product *product = whole->product;
	Share share = division_share(&whole->division, index);
	int end = share.first_output + share.outputs;
	int step = ROUND_UP(CANCEL_INTERVAL / share.rows / matrix->inputs + 1, 16 * PANEL);
	Product part = *product;

	part.x += share.first_row * product->x_stride;
	part.rows = share.rows;

	Operand operand = matrix_prepare(matrix, &part, scratch);

	for (int first = share.first_output; first < end; first += step)
	{
		size_t at = share.first_row * product->out_stride + first;

		part.bias = product->bias ? product->bias + first : NULL;
		part.residual = product->residual ? product->residual + at : NULL;
		part.out = product->out + at;
		matrix_apply(matrix, &part, operand, first, LESSER(step, end - first));
		check_cancel();
	}
}

void
matrix_multiply(const Matrix *matrix, const Product *product, int threads)
{
	Multiplication whole = {matrix, product,
							matrix_divide(matrix, product->rows, 4 * PANEL, threads)};

	pool_run(threads, whole.division.row_parts * whole.division.output_parts, multiply_share,
			 &whole);
}
