/* Packs weight matrices, and divides their products among threads and caches. */
#include "kernel/matrix.h"

#include <string.h>

#include "kernel/blas.h"
#include "kernel/kernels.h"
#include "kernel/pool.h"
#include "kernel/sparse.h"
#include "kernel/training.h"

/* A block of rounded rows stays in the second-level cache while the weights stream past. */
#define ROW_BLOCK_BYTES (160 << 10)
#define FEW_ROWS_BYTES (16 << 10)
#define FLOAT_ROW_BLOCK 512
#define SPARSE_ROW_BLOCK 256

/* Multiply-adds below which a second thread does not pay. Reading weights costs 4 rows' worth. */
#define WORK_WORTH_A_THREAD (1 << 20)

/* Multiply-adds between checks for a cancel. */
#define CANCEL_INTERVAL (1 << 28)

Blocking
matrix_blocking(MatrixFormat format, int inputs)
{
	int wide_groups = ROUND_UP(CEIL_DIV(inputs, 2), GROUP_STEP);

	if (format == MATRIX_INT8_QUICK)
		return (Blocking){ROUND_UP(CEIL_DIV(inputs, 4), GROUP_STEP), STRIP_DEPTH / 4};
	if (is_8_bit(format))
		return (Blocking){ROUND_UP(inputs, ROTATION) / 4,
						  kernels->int8_block_groups / (format == MATRIX_INT8_FINE ? 2 : 1)};
	return (Blocking){wide_groups, wide_groups};
}

static size_t
row_words(MatrixFormat format, int inputs, Side side)
{
	return rounded_words(matrix_blocking(format, inputs), side);
}

static int
panel_outputs(MatrixFormat format)
{
	return format == MATRIX_SPARSE ? kernels->sparse_panel : PANEL;
}

size_t
matrix_bytes(MatrixFormat format, int outputs, int inputs)
{
	if (format == MATRIX_FLOAT)
		return (size_t) outputs * inputs * sizeof(float);
	if (format == MATRIX_SPARSE)
		return (size_t) ROUND_UP(outputs, panel_outputs(format)) * (sizeof(float) + inputs);
	return ROUND_UP(outputs, PANEL) * row_words(format, inputs, SIDE_RIGHT) * sizeof(int32_t);
}

Matrix
matrix_slice(const Matrix *matrix, int first, int count)
{
	Matrix slice = *matrix;

	slice.outputs = count;
	slice.data = (const char *) matrix->data + matrix_bytes(matrix->format, first, matrix->inputs);
	return slice;
}

/* Returns [rows, words]. It goes a few rows at a time, which stay in the first-level cache. */
static int32_t *
round_rows(const Matrix *matrix, const Product *product, Side side, Arena *scratch)
{
	Blocking blocking = matrix_blocking(matrix->format, matrix->inputs);
	size_t words = rounded_words(blocking, side);
	int32_t *rounded = NEW(scratch, int32_t, product->rows * words);
	bool rotates = matrix->format == MATRIX_INT8 || matrix->format == MATRIX_INT8_FINE;
	size_t padded = ROUND_UP(matrix->inputs, ROTATION);
	int step = TILE_ROWS * (int) GREATER(FEW_ROWS_BYTES / (TILE_ROWS * padded * sizeof(float)), 1);
	float *few = rotates || matrix->reads_lists ? NEW(scratch, float, step *padded) : NULL;

	for (int first = 0; first < product->rows; first += step)
	{
		Rounding job = {product->x + first * product->x_stride,
						product->x_stride,
						LESSER(step, product->rows - first),
						matrix->inputs,
						blocking,
						side,
						rounded + first * words};

		if (matrix->reads_lists)
		{
			for (int row = 0; row < job.rows; row++)
				spread_lists(job.x + row * job.stride, job.count, few + row * padded);
			job = (Rounding){few, padded, job.rows, job.count, blocking, side, job.out};
		}
		if (rotates)
		{
			for (int row = 0; row < job.rows; row++)
				kernels->rotate(job.x + row * job.stride, matrix->balance, job.count,
								few + row * padded);
			job = (Rounding){few, padded, job.rows, (int) padded, blocking, side, job.out};
		}
		(is_8_bit(matrix->format) ? kernels->round_int8 : kernels->round_int16)(&job);
	}
	return rounded;
}

static void
pack_integer_panel(MatrixFormat format, const float *weights, int count, int inputs, int32_t *panel,
				   Arena *scratch)
{
	size_t words = row_words(format, inputs, SIDE_RIGHT);
	const int32_t *rows =
		round_rows(&(Matrix){format, .inputs = inputs}, &(Product){weights, inputs, .rows = count},
				   SIDE_RIGHT, scratch);

	if (count < PANEL)
		memset(panel, 0, words * sizeof(int32_t[PANEL]));
	kernels->transpose((const float *) rows, count, (int) words, words, (float *) panel, PANEL);
}

void
matrix_pack(MatrixFormat format, const float *weights, int outputs, int inputs, void *packed,
			Arena *scratch)
{
	int step = panel_outputs(format);

	for (int first = 0; first < outputs; first += step)
	{
		ArenaMark mark = arena_mark(scratch);
		const float *rows = weights + (size_t) first * inputs;
		void *panel = (char *) packed + matrix_bytes(format, first, inputs);
		int count = LESSER(step, outputs - first);

		if (format == MATRIX_FLOAT)
			memcpy(panel, rows, matrix_bytes(format, count, inputs));
		else if (format == MATRIX_SPARSE)
			sparse_pack_panel(rows, count, inputs, panel);
		else
			pack_integer_panel(format, rows, count, inputs, panel, scratch);
		arena_release(scratch, mark);
	}
}

const int32_t *
matrix_prepare(const Matrix *matrix, const Product *product, Arena *scratch)
{
	if (matrix->format == MATRIX_SPARSE)
		return sparse_prepare(matrix, product, scratch);
	return matrix->format == MATRIX_FLOAT ? NULL : round_rows(matrix, product, SIDE_LEFT, scratch);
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
matrix_apply(const Matrix *matrix, const Product *product, const int32_t *rounded, int first,
			 int count)
{
	const void *panels =
		(const char *) matrix->data + matrix_bytes(matrix->format, first, matrix->inputs);

	if (matrix->format == MATRIX_FLOAT)
		apply_floats(matrix, product, first, count);
	else if (matrix->format == MATRIX_SPARSE)
		kernels->multiply_sparse(
			&(SparseProduct){matrix->inputs, count, panels, rounded, *product});
	else
		kernels->multiply_packed(&(PackedProduct){
			.format = matrix->format,
			.blocking = matrix_blocking(matrix->format, matrix->inputs),
			.outputs = count,
			.panels = panels,
			.x = rounded,
			.lists = matrix->lists,
			.product = *product,
		});
}

static int
rows_in_a_block(const Matrix *matrix)
{
	int row_bytes = 4 * matrix_blocking(matrix->format, matrix->inputs).groups;

	if (matrix->format == MATRIX_FLOAT)
		return FLOAT_ROW_BLOCK;
	if (matrix->format == MATRIX_SPARSE)
		return SPARSE_ROW_BLOCK;
	return LESSER(GREATER(ROW_BLOCK_BYTES / row_bytes, 32), 256);
}

int
rows_a_task(int rows, int most, int threads)
{
	int parts = GREATER(CEIL_DIV(rows, most), 1);

	if (rows >= threads * ROWS_WORTH_A_THREAD)
		parts = ROUND_UP(parts, threads);
	return GREATER(CEIL_DIV(rows, parts), 1);
}

Division
matrix_divide(const Matrix *matrix, int rows, int output_step, int threads)
{
	bool by_outputs = rows < threads * ROWS_WORTH_A_THREAD &&
					  (size_t) matrix->outputs * matrix->inputs * (rows + 4) >= WORK_WORTH_A_THREAD;
	Share size = {
		.rows = rows_a_task(rows, rows_in_a_block(matrix), threads),
		.outputs = ROUND_UP(CEIL_DIV(matrix->outputs, by_outputs ? threads : 1), output_step),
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

/* Returns the share's rows as matrix_prepare left them. */
static const int32_t *
multiply_within(const Matrix *matrix, const Product *product, Share share, Arena *scratch)
{
	int end = share.first_output + share.outputs;
	int step = ROUND_UP(CANCEL_INTERVAL / share.rows / matrix->inputs + 1, 2 * WIDEST_PANEL);
	Product part = *product;

	part.x += share.first_row * product->x_stride;
	part.rows = share.rows;

	const int32_t *rounded = matrix_prepare(matrix, &part, scratch);

	for (int first = share.first_output; first < end; first += step)
	{
		size_t at = share.first_row * product->out_stride + matrix_width(matrix, first);

		part.bias = product->bias ? product->bias + first : NULL;
		part.residual = product->residual ? product->residual + at : NULL;
		part.out = product->out + at;
		matrix_apply(matrix, &part, rounded, first, LESSER(step, end - first));
		check_cancel();
	}
	return rounded;
}

/* The dense matrix takes the crowded rows, as many together as follow each other. */
static void
multiply_share(void *argument, int index, Arena *scratch)
{
	const Multiplication *whole = argument;
	const Matrix *matrix = whole->matrix;
	Share share = division_share(&whole->division, index);
	const int32_t *prepared = multiply_within(matrix, whole->product, share, scratch);
	Share crowded = share;

	for (int row = 0; matrix->dense && row < share.rows; row += crowded.rows + 1)
	{
		crowded.first_row = share.first_row + row;
		crowded.rows = sparse_crowded_run(matrix, prepared, row, share.rows);
		if (crowded.rows > 0)
			multiply_within(matrix->dense, whole->product, crowded, scratch);
	}
}

void
matrix_multiply(const Matrix *matrix, const Product *product, int threads)
{
	int output_step =
		matrix->lists ? LIST_OUTPUTS : GREATER(panel_outputs(matrix->format), WIDEST_TILE);
	Multiplication whole = {matrix, product,
							matrix_divide(matrix, product->rows, output_step, threads)};

	pool_run(threads, whole.division.row_parts * whole.division.output_parts, multiply_share,
			 &whole);
}
