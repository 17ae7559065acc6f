/* A BLAS packs its operands before it multiplies. Here that pass also rounds them to integers. */
#include "train/product.h"

#include "kernel/pool.h"
#include "kernel/training.h"
#include "nn/tape.h"

/* OpenBLAS may sum in another order for another shape, so the shapes are fixed. */
#define FLOAT_TILE 512

/* A coarse tile's left side stays in the second-level cache while the right streams past. */
#define TILE_BYTES (160 << 10)
#define MOST_TILE_ROWS 64
#define TILE_COLUMNS 256

/* Narrower layers, such as those that read the inputs and give the outputs, go forward in 16 bits.
 */
#define COARSE_WIDTH 64
#define PACKED_OUTPUTS 64

#define MOST_PACKS 128

/* A matrix of weights, rounded for the forward or for the backward pass. */
typedef struct Pack
{
	const void *weights;
	int outputs;
	bool backward;
	void *data;
} Pack;

typedef struct Packs
{
	Pack items[MOST_PACKS];
	int count;
	char *room;
	size_t room_left;
} Packs;

/* The columns of m[depth, width], on their way to being one side of a coarse product. */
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
	MatrixFormat format;
	char *packed;
} Forward;

Packs *
packs_create(size_t parameters, Arena *arena)
{
	Packs *packs = NEW(arena, Packs, 1);

	packs->count = 0;
	packs->room_left = parameters * PACKS_BYTES_PER_PARAMETER;
	packs->room = NEW(arena, char, packs->room_left);
	return packs;
}

/* Sets the pack's data, and returns whether an earlier pass has filled it already. */
static bool
find_pack(Run *run, Pack *pack, size_t bytes)
{
	Packs *packs = run->tape && tape_gradient(run->tape, pack->weights) ? run->tape->packs : NULL;

	for (int i = 0; packs && i < packs->count; i++)
	{
		const Pack *kept = &packs->items[i];

		pack->data = kept->data;
		if (kept->weights == pack->weights && kept->outputs == pack->outputs &&
			kept->backward == pack->backward)
			return true;
	}
	if (!packs || packs->count == MOST_PACKS || bytes > packs->room_left)
		pack->data = NEW(run->arena, char, bytes);
	else
	{
		pack->data = packs->room;
		packs->items[packs->count++] = *pack;
		packs->room += bytes;
		packs->room_left -= bytes;
	}
	return false;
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
pack_strip(void *argument, int index, Arena *scratch)
{
	const Packing *job = argument;
	int block = index / CEIL_DIV(job->width, STRIP_COLUMNS);
	int first = index % CEIL_DIV(job->width, STRIP_COLUMNS) * STRIP_COLUMNS;

	(void) scratch;
	kernels->training->round_strip(
		&(Strip){job->m.data + (size_t) block * STRIP_DEPTH * job->m.stride + first, job->m.stride,
				 LESSER(STRIP_DEPTH, job->depth - block * STRIP_DEPTH),
				 LESSER(STRIP_COLUMNS, job->width - first), job->out + first * job->words,
				 job->words, (size_t) block * (STRIP_DEPTH / 4 + HEAD_WORDS(job->side))},
		job->side);
}

static const int32_t *
pack_columns(Run *run, BlasOperand m, int depth, int width, Side side)
{
	size_t words = rounded_words(matrix_blocking(MATRIX_INT8_QUICK, depth), side);
	Pack pack = {m.data, depth, .backward = true};

	if (!find_pack(run, &pack, ROUND_UP(width, PANEL) * words * sizeof(int32_t)))
		pool_run(run->threads, CEIL_DIV(width, STRIP_COLUMNS) * CEIL_DIV(depth, STRIP_DEPTH),
				 pack_strip, &(Packing){m, depth, width, side, words, pack.data});
	return pack.data;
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

		left.data += left.transposed ? (size_t) row : row * left.stride;
		right.data += column;
		blas_multiply(tile.product.rows, tile.outputs, tiling->floats->depth, left, right,
					  !tiling->floats->sets, tile.product.out, tile.product.out_stride);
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
	const int32_t *right =
		pack_columns(run, sides->right, sides->depth, sides->columns, SIDE_RIGHT);
	int rows = LESSER(GREATER(TILE_BYTES / sides->depth, PANEL), MOST_TILE_ROWS);

	if (sides->left.transposed)
		multiply_tiles(run, (Tiling){{.format = MATRIX_INT8_QUICK,
									  .blocking = matrix_blocking(MATRIX_INT8_QUICK, sides->depth),
									  .outputs = sides->columns,
									  .panels = right,
									  .x = pack_columns(run, sides->left, sides->depth,
														product.rows, SIDE_LEFT),
									  .interleaved = true,
									  .product = product},
									 even_part(product.rows, rows),
									 even_part(sides->columns, TILE_COLUMNS),
									 NULL});
	else
	{
		product.x = sides->left.data;
		product.x_stride = sides->left.stride;
		matrix_multiply(&(Matrix){MATRIX_INT8_QUICK, sides->columns, sides->depth, .data = right},
						&product, run->threads);
	}
	arena_release(run->arena, mark);
}

void
add_gradient_product(Run *run, const GradientProduct *product)
{
	Product sum = {.rows = product->rows,
				   .residual = product->sets ? NULL : product->out,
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
			 &(Forward){matrix, product, MATRIX_FLOAT, NULL});
}

static void
pack_outputs(void *argument, int index, Arena *scratch)
{
	const Forward *job = argument;
	const Matrix *matrix = job->matrix;
	int first = index * PACKED_OUTPUTS;

	matrix_pack(job->format, (const float *) matrix->data + (size_t) first * matrix->inputs,
				LESSER(PACKED_OUTPUTS, matrix->outputs - first), matrix->inputs,
				job->packed + matrix_bytes(job->format, first, matrix->inputs), scratch);
}

void
multiply_rounded(Run *run, const Matrix *matrix, const Product *product)
{
	ArenaMark mark = arena_mark(run->arena);
	bool coarse = run->tape && LESSER(matrix->inputs, matrix->outputs) >= COARSE_WIDTH;
	MatrixFormat format = coarse ? MATRIX_INT8_QUICK : MATRIX_INT16;
	Pack pack = {matrix->data, matrix->outputs, .backward = false};

	if (!find_pack(run, &pack, matrix_bytes(format, matrix->outputs, matrix->inputs)))
		pool_run(run->threads, CEIL_DIV(matrix->outputs, PACKED_OUTPUTS), pack_outputs,
				 &(Forward){matrix, product, format, pack.data});
	matrix_multiply(&(Matrix){format, matrix->outputs, matrix->inputs, .data = pack.data}, product,
					run->threads);
	arena_release(run->arena, mark);
}
