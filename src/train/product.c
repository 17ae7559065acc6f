/* A BLAS packs its operands before it multiplies. Here that pass also rounds them to integers. */
#include "train/product.h"

#include "kernel/pool.h"
#include "kernel/training.h"

/* OpenBLAS may sum in another order for another shape, so the shapes are fixed. */
#define FLOAT_TILE 512

/* A coarse tile's right side stays in the second-level cache while the left streams past. */
#define TILE_BYTES (192 << 10)
#define TILE_ROWS 64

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
	size_t spacing; /* the blocks in the depth */
	CoarseBlock *blocks;
} Packing;

/* A product to be taken tile by tile. */
typedef struct Tiling
{
	CoarseProduct whole;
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
	kernels->training->pack_coarse(m, LESSER(COARSE_DEPTH, job->depth - block * COARSE_DEPTH),
								   LESSER(most, job->width - first), stride, job->side,
								   job->blocks + first / PANEL * job->spacing + block,
								   job->spacing);
}

static void
pack_strip(void *argument, int index, Arena *scratch)
{
	const Packing *job = argument;
	int block = index / CEIL_DIV(job->width, COARSE_STRIP);
	int first = index % CEIL_DIV(job->width, COARSE_STRIP) * COARSE_STRIP;

	(void) scratch;
	pack_block(job, operand_at(job->m, (size_t) block * COARSE_DEPTH, first), job->m.stride, block,
			   first, COARSE_STRIP);
}

static void
pack_transposed_panel(void *argument, int panel, Arena *scratch)
{
	const Packing *job = argument;
	float *columns = NEW(scratch, float, (size_t) COARSE_DEPTH *PANEL);
	int first = panel * PANEL;

	for (int done = 0; done < job->depth; done += COARSE_DEPTH)
	{
		kernels->transpose(operand_at(job->m, done, first), LESSER(PANEL, job->width - first),
						   LESSER(COARSE_DEPTH, job->depth - done), job->m.stride, columns, PANEL);
		pack_block(job, columns, PANEL, done / COARSE_DEPTH, first, PANEL);
	}
}

static const CoarseBlock *
pack_side(Run *run, BlasOperand m, int depth, int width, Side side)
{
	int blocks = CEIL_DIV(depth, COARSE_DEPTH);
	Packing job = {m,	   depth,
				   width,  side,
				   blocks, NEW(run->arena, CoarseBlock, (size_t) CEIL_DIV(width, PANEL) * blocks)};

	if (m.transposed)
		pool_run(run->threads, CEIL_DIV(width, PANEL), pack_transposed_panel, &job);
	else
		pool_run(run->threads, CEIL_DIV(width, COARSE_STRIP) * blocks, pack_strip, &job);
	return job.blocks;
}

static void
multiply_tile(void *argument, int index, Arena *scratch)
{
	const Tiling *tiling = argument;
	CoarseProduct tile = tiling->whole;
	int row = index % CEIL_DIV(tile.product.rows, tiling->rows) * tiling->rows;
	int column = index / CEIL_DIV(tile.product.rows, tiling->rows) * tiling->columns;

	(void) scratch;
	tile.product = part_of(tile.product, row, tiling->rows, column);
	tile.columns = LESSER(tiling->columns, tile.columns - column);
	if (tiling->floats)
	{
		BlasOperand left = tiling->floats->left;
		BlasOperand right = tiling->floats->right;

		left.data = operand_at(left, row, 0);
		right.data = operand_at(right, 0, column);
		blas_multiply(tile.product.rows, tile.columns, tile.depth, left, right, 1, tile.product.out,
					  tile.product.out_stride);
		return;
	}
	tile.left += (size_t) row / PANEL * CEIL_DIV(tile.depth, COARSE_DEPTH);
	tile.right += (size_t) column / PANEL * CEIL_DIV(tile.depth, COARSE_DEPTH);
	kernels->training->multiply_coarse(&tile);
}

static void
multiply_tiles(Run *run, Tiling tiling)
{
	pool_run(run->threads,
			 CEIL_DIV(tiling.whole.product.rows, tiling.rows) *
				 CEIL_DIV(tiling.whole.columns, tiling.columns),
			 multiply_tile, &tiling);
}

/* Equal tiles let the threads finish together. */
static int
even_part(int size, int most)
{
	int parts = GREATER(CEIL_DIV(size, most), 1);

	return ROUND_UP(GREATER(CEIL_DIV(size, parts), 1), PANEL);
}

static void
multiply_coarsely(Run *run, CoarseProduct whole, BlasOperand left, BlasOperand right)
{
	ArenaMark mark = arena_mark(run->arena);
	int panels = TILE_BYTES / (int) sizeof(CoarseBlock) / CEIL_DIV(whole.depth, COARSE_DEPTH);

	left.transposed = !left.transposed;
	whole.left = pack_side(run, left, whole.depth, whole.product.rows, SIDE_LEFT);
	whole.right = pack_side(run, right, whole.depth, whole.columns, SIDE_RIGHT);
	multiply_tiles(run, (Tiling){whole, even_part(whole.product.rows, TILE_ROWS),
								 even_part(whole.columns, GREATER(panels, 1) * PANEL), NULL});
	arena_release(run->arena, mark);
}

void
add_gradient_product(Run *run, const GradientProduct *product)
{
	CoarseProduct whole = {.columns = product->columns,
						   .depth = product->depth,
						   .product = {.rows = product->rows,
									   .residual = product->out,
									   .out = product->out,
									   .out_stride = product->out_stride}};

	if (product->depth == 0)
		return;
	if (run->multiply == multiply_rounded)
		multiply_coarsely(run, whole, product->left, product->right);
	else
		multiply_tiles(run, (Tiling){whole, FLOAT_TILE, FLOAT_TILE, product});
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
						  (CoarseProduct){matrix->outputs, matrix->inputs, .product = *product},
						  (BlasOperand){product->x, product->x_stride, false},
						  (BlasOperand){matrix->data, matrix->inputs, true});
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
