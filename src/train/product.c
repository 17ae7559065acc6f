/* A BLAS packs its operands before it multiplies. Here that pass also rounds them to integers. */
#include "train/product.h"

#include "kernel/pool.h"
#include "kernel/training.h"

/* OpenBLAS may sum in another order for another shape, so the shapes are fixed. */
#define FLOAT_TILE 512

/* A coarse tile's left side stays in the second-level cache while the right streams past. */
#define TILE_BYTES (160 << 10)
#define MOST_TILE_ROWS 64
#define TILE_COLUMNS 256

/* Narrower layers, such as those that read the inputs and give the outputs, go forward in 16 bits.
 */
#define COARSE_WIDTH 256
#define PACKED_OUTPUTS 64

/* One side of a coarse product, as [depth, width]. */
typedef struct Packing
{
	BlasOperand m;
	int depth;
	int width;
	Side side;
	size_t words; /* in a rounded column */
	int32_t *out;
} Packing;

/* A product to be taken tile by tile. */
typedef struct Tiling
{
	PackedProduct whole;
	int rows; /* of a tile */
	int columns;
	const GradientProduct *floats; /* if it is not coarse */
} Tiling;

typedef struct Forward
{
	const Matrix *matrix;
	const Product *product;
	char *packed;
} Forward;

static const float *
operand_at(BlasOperand m, size_t row, size_t column)
{
	return m.data + (m.transposed ? column * m.stride + row : row * m.stride + column);
}

static Product
part_of(Product whole, int row, int rows, int column)
{
	size_t at = row * whole.out_stride + column;

	whole.rows = LESSER(rows, whole.rows - row);
	whole.x = whole.x ? whole.x + row * whole.x_stride : NULL;
	whole.bias = whole.bias ? whole.bias + column : NULL;
	whole.residual = whole.residual ? whole.residual + at : NULL;
	whole.out += at;
	return whole;
}

static void
pack_block(const Packing *job, const float *m, size_t stride, int block, int first, int most)
{
	kernels->training->round_strip(
		&(Strip){m, stride, LESSER(STRIP_DEPTH, job->depth - block * STRIP_DEPTH),
				 LESSER(most, job->width - first), job->out + first * job->words, job->words,
				 (size_t) block * (STRIP_DEPTH / 4 + HEAD_WORDS(job->side))},
		job->side);
}

static void
pack_strip(void *argument, int index, Arena *scratch)
{
	const Packing *job = argument;
	int block = index / CEIL_DIV(job->width, STRIP_COLUMNS);
	int first = index % CEIL_DIV(job->width, STRIP_COLUMNS) * STRIP_COLUMNS;

	(void) scratch;
	pack_block(job, operand_at(job->m, (size_t) block * STRIP_DEPTH, first), job->m.stride, block,
			   first, STRIP_COLUMNS);
}

static void
pack_transposed_panel(void *argument, int panel, Arena *scratch)
{
	const Packing *job = argument;
	float *columns = NEW(scratch, float, (size_t) STRIP_DEPTH *PANEL);
	int first = panel * PANEL;

	for (int done = 0; done < job->depth; done += STRIP_DEPTH)
	{
		kernels->transpose(operand_at(job->m, done, first), LESSER(PANEL, job->width - first),
						   LESSER(STRIP_DEPTH, job->depth - done), job->m.stride, columns, PANEL);
		pack_block(job, columns, PANEL, done / STRIP_DEPTH, first, PANEL);
	}
}

static Blocking
coarse_blocking(int depth)
{
	return (Blocking){ROUND_UP(CEIL_DIV(depth, 4), GROUP_STEP), STRIP_DEPTH / 4};
}

static const int32_t *
pack_side(Run *run, BlasOperand m, int depth, int width, Side side)
{
	size_t words = rounded_words(coarse_blocking(depth), side);
	Packing job = {m,	 depth, width,
				   side, words, NEW(run->arena, int32_t, ROUND_UP(width, PANEL) * words)};

	if (m.transposed)
		pool_run(run->threads, CEIL_DIV(width, PANEL), pack_transposed_panel, &job);
	else
		pool_run(run->threads, CEIL_DIV(width, STRIP_COLUMNS) * CEIL_DIV(depth, STRIP_DEPTH),
				 pack_strip, &job);
	return job.out;
}

static void
multiply_tile(void *argument, int index, Arena *scratch)
{
	const Tiling *tiling = argument;
	PackedProduct tile = tiling->whole;
	int row = index % CEIL_DIV(tile.product.rows, tiling->rows) * tiling->rows;
	int column = index / CEIL_DIV(tile.product.rows, tiling->rows) * tiling->columns;

	(void) scratch;
	tile.product = part_of(tile.product, row, tiling->rows, column);
	tile.outputs = LESSER(tiling->columns, tile.outputs - column);
	if (tiling->floats)
	{
		BlasOperand left = tiling->floats->left;
		BlasOperand right = tiling->floats->right;

		left.data = operand_at(left, row, 0);
		right.data = operand_at(right, 0, column);
		blas_multiply(tile.product.rows, tile.outputs, tiling->floats->depth, left, right, 1,
					  tile.product.out, tile.product.out_stride);
		return;
	}
	tile.x += row * rounded_words(tile.blocking, SIDE_LEFT);
	tile.panels += column * rounded_words(tile.blocking, SIDE_RIGHT);
	kernels->multiply_packed(&tile);
}

static void
multiply_tiles(Run *run, Tiling tiling)
{
	pool_run(run->threads,
			 CEIL_DIV(tiling.whole.product.rows, tiling.rows) *
				 CEIL_DIV(tiling.whole.outputs, tiling.columns),
			 multiply_tile, &tiling);
}

/* Equal tiles let the threads finish together. */
static int
even_part(int size, int most)
{
	int parts = GREATER(CEIL_DIV(size, most), 1);

	return ROUND_UP(GREATER(CEIL_DIV(size, parts), 1), PANEL);
}

/* A training step bears far more rounding than a forecast: here errors are near 2%. */
static void
multiply_coarsely(Run *run, const GradientProduct *sides, Product product)
{
	ArenaMark mark = arena_mark(run->arena);
	BlasOperand left = {sides->left.data, sides->left.stride, !sides->left.transposed};
	PackedProduct whole = {
		.format = MATRIX_INT8,
		.blocking = coarse_blocking(sides->depth),
		.outputs = sides->columns,
		.panels = pack_side(run, sides->right, sides->depth, sides->columns, SIDE_RIGHT),
		.x = pack_side(run, left, sides->depth, product.rows, SIDE_LEFT),
		.interleaved = true,
		.product = product,
	};
	int rows = LESSER(GREATER(TILE_BYTES / sides->depth, PANEL), MOST_TILE_ROWS);

	multiply_tiles(run, (Tiling){whole, even_part(product.rows, rows),
								 even_part(whole.outputs, TILE_COLUMNS), NULL});
	arena_release(run->arena, mark);
}

void
add_gradient_product(Run *run, const GradientProduct *product)
{
	Product sum = {.rows = product->rows,
				   .residual = product->out,
				   .out = product->out,
				   .out_stride = product->out_stride};

	if (product->depth == 0)
		return;
	if (run->multiply == multiply_rounded)
		multiply_coarsely(run, product, sum);
	else
		multiply_tiles(run, (Tiling){{.outputs = product->columns, .product = sum},
									 FLOAT_TILE,
									 FLOAT_TILE,
									 product});
}

static void
multiply_float_rows(void *argument, int index, Arena *scratch)
{
	const Forward *job = argument;
	Product part = part_of(*job->product, index * FLOAT_TILE, FLOAT_TILE, 0);

	(void) scratch;
	matrix_multiply(job->matrix, &part, 1);
}

void
multiply_exactly(Run *run, const Matrix *matrix, const Product *product)
{
	pool_run(run->threads, CEIL_DIV(product->rows, FLOAT_TILE), multiply_float_rows,
			 &(Forward){matrix, product, NULL});
}

static void
pack_outputs(void *argument, int index, Arena *scratch)
{
	const Forward *job = argument;
	const Matrix *matrix = job->matrix;
	int first = index * PACKED_OUTPUTS;

	matrix_pack(MATRIX_INT16, (const float *) matrix->data + (size_t) first * matrix->inputs,
				LESSER(PACKED_OUTPUTS, matrix->outputs - first), matrix->inputs,
				job->packed + matrix_bytes(MATRIX_INT16, first, matrix->inputs), scratch);
}

void
multiply_rounded(Run *run, const Matrix *matrix, const Product *product)
{
	if (run->tape && LESSER(matrix->inputs, matrix->outputs) >= COARSE_WIDTH)
	{
		multiply_coarsely(run,
						  &(GradientProduct){.columns = matrix->outputs,
											 .depth = matrix->inputs,
											 .left = {product->x, product->x_stride, false},
											 .right = {matrix->data, matrix->inputs, true}},
						  *product);
		return;
	}

	ArenaMark mark = arena_mark(run->arena);
	char *packed =
		NEW(run->arena, char, matrix_bytes(MATRIX_INT16, matrix->outputs, matrix->inputs));

	pool_run(run->threads, CEIL_DIV(matrix->outputs, PACKED_OUTPUTS), pack_outputs,
			 &(Forward){matrix, product, packed});
	matrix_multiply(&(Matrix){MATRIX_INT16, matrix->outputs, matrix->inputs, packed, NULL}, product,
					run->threads);
	arena_release(run->arena, mark);
}
