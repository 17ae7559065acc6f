/*
 * As in a BLAS, a slab of the depth is packed and then multiplied tile by tile. Here packing also
 * rounds to 16 bits, so the faster integer product costs no extra pass over memory.
 */
#include "train/product.h"

#include <string.h>

#include "kernel/pool.h"
#include "kernel/training.h"

/* A panel of this depth stays in the first-level cache, and a tile's rows in the second. */
#define SLAB_DEPTH 512
#define TILE_ROWS 128
#define TILE_COLUMNS 512

/* OpenBLAS packs again for each tile, so its tiles are larger. */
#define FLOAT_TILE 512

/* A product over part of the depth, with its packed operands. */
typedef struct Slab
{
	GeneralProduct product;
	int groups;
	size_t panel_bytes;
	int32_t *a_groups; /* [rows, groups] */
	float *a_scales;
	char *b_panels;
} Slab;

static const float *
operand_at(BlasOperand operand, int row, int column)
{
	return operand.data +
		   (operand.transposed ? column * operand.stride + row : row * operand.stride + column);
}

/* The part of a product that gives the tile with this index. */
static GeneralProduct
tile_of(const GeneralProduct *whole, int index, int rows, int columns, int *row, int *column)
{
	GeneralProduct tile = *whole;

	*row = index % CEIL_DIV(whole->rows, rows) * rows;
	*column = index / CEIL_DIV(whole->rows, rows) * columns;

	size_t at = *row * whole->out_stride + *column;

	tile.rows = LESSER(rows, whole->rows - *row);
	tile.columns = LESSER(columns, whole->columns - *column);
	tile.a.data = operand_at(whole->a, *row, 0);
	tile.b.data = operand_at(whole->b, 0, *column);
	tile.bias = whole->bias ? whole->bias + *column : NULL;
	tile.residual = whole->residual ? whole->residual + at : NULL;
	tile.out += at;
	return tile;
}

static void
multiply_float_tile(void *argument, int index, Arena *scratch)
{
	int row, column;
	GeneralProduct tile = tile_of(argument, index, FLOAT_TILE, FLOAT_TILE, &row, &column);

	(void) scratch;
	blas_multiply(tile.rows, tile.columns, tile.depth, tile.a, tile.b, tile.residual == tile.out,
				  tile.out, tile.out_stride);
	for (int i = 0; i < tile.rows; i++)
	{
		float *out = tile.out + i * tile.out_stride;

		if (tile.bias)
			kernels->training->add(out, tile.bias, tile.columns);
		if (tile.residual && tile.residual != tile.out)
			kernels->training->add(out, tile.residual + i * tile.out_stride, tile.columns);
		if (tile.activation != ACTIVATION_NONE)
			kernels->activate(tile.activation, out, tile.columns);
	}
}

static void
round_rows(const Slab *slab, const float *rows, int count, size_t stride, int32_t *groups,
		   float *scales)
{
	for (int i = 0; i < count; i++, groups += slab->groups)
	{
		groups[slab->groups - 2] = groups[slab->groups - 1] = 0;
		scales[i] = kernels->quantize_int16(rows + i * stride, slab->product.depth, groups);
	}
}

/* Groups are as wide as floats, and are only moved. */
static void
transpose_groups(const void *in, int rows, int columns, void *out, size_t out_stride)
{
	kernels->transpose(in, rows, columns, columns, out, out_stride);
}

static void
pack_a(const Slab *slab, int first, Arena *scratch)
{
	BlasOperand a = slab->product.a;
	int count = LESSER(PACKED_STRIP, slab->product.rows - first);
	int32_t *groups = slab->a_groups + (size_t) first * slab->groups;

	if (!a.transposed)
	{
		round_rows(slab, operand_at(a, first, 0), count, a.stride, groups, slab->a_scales + first);
		return;
	}

	char *panels = arena_alloc(scratch, PACKED_STRIP / PANEL, slab->panel_bytes);

	kernels->training->pack_columns(operand_at(a, first, 0), slab->product.depth, count, a.stride,
									panels, slab->panel_bytes);
	for (int row = 0; row < count; row += PANEL)
	{
		const Panel *panel = (const Panel *) (panels + row / PANEL * slab->panel_bytes);

		memcpy(slab->a_scales + first + row, panel->scale, sizeof panel->scale);
		transpose_groups(panel->groups, slab->groups, PANEL, groups + (size_t) row * slab->groups,
						 slab->groups);
	}
}

static void
pack_b(const Slab *slab, int first, Arena *scratch)
{
	BlasOperand b = slab->product.b;
	int count = LESSER(PACKED_STRIP, slab->product.columns - first);
	char *panels = slab->b_panels + first / PANEL * slab->panel_bytes;

	if (!b.transposed)
	{
		kernels->training->pack_columns(operand_at(b, 0, first), slab->product.depth, count,
										b.stride, panels, slab->panel_bytes);
		return;
	}

	int32_t *groups = NEW_ZEROED(scratch, int32_t, (size_t) PANEL * slab->groups);

	for (int column = 0; column < count; column += PANEL)
	{
		Panel *panel = (Panel *) (panels + column / PANEL * slab->panel_bytes);

		memset(panel, 0, sizeof(Panel));
		round_rows(slab, operand_at(b, 0, first + column), LESSER(PANEL, count - column), b.stride,
				   groups, panel->scale);
		transpose_groups(groups, PANEL, slab->groups, panel->groups, PANEL);
	}
}

static void
pack_strip(void *argument, int index, Arena *scratch)
{
	const Slab *slab = argument;
	int a_strips = CEIL_DIV(slab->product.rows, PACKED_STRIP);

	if (index < a_strips)
		pack_a(slab, index * PACKED_STRIP, scratch);
	else
		pack_b(slab, (index - a_strips) * PACKED_STRIP, scratch);
}

static void
multiply_packed_tile(void *argument, int index, Arena *scratch)
{
	const Slab *slab = argument;
	int row, column;
	GeneralProduct tile = tile_of(&slab->product, index, TILE_ROWS, TILE_COLUMNS, &row, &column);

	(void) scratch;
	kernels->multiply_packed(&(PackedProduct){
		.format = MATRIX_INT16,
		.panels = slab->b_panels + column / PANEL * slab->panel_bytes,
		.panel_bytes = slab->panel_bytes,
		.groups = slab->groups,
		.outputs = tile.columns,
		.x = slab->a_groups + (size_t) row * slab->groups,
		.x_scale = slab->a_scales + row,
		.product = {.rows = tile.rows,
					.bias = tile.bias,
					.activation = tile.activation,
					.residual = tile.residual,
					.out = tile.out,
					.out_stride = tile.out_stride},
	});
}

static void
multiply_slab(Run *run, const GeneralProduct *product)
{
	ArenaMark mark = arena_mark(run->arena);
	int rows = ROUND_UP(product->rows, PANEL);
	Slab slab = {*product, .panel_bytes = matrix_bytes(MATRIX_INT16, PANEL, product->depth)};

	slab.groups = (int) ((slab.panel_bytes - sizeof(Panel)) / sizeof(int32_t[PANEL]));
	slab.a_groups = NEW(run->arena, int32_t, (size_t) rows * slab.groups);
	slab.a_scales = NEW(run->arena, float, rows);
	slab.b_panels = arena_alloc(run->arena, CEIL_DIV(product->columns, PANEL), slab.panel_bytes);
	pool_run(run->threads,
			 CEIL_DIV(product->rows, PACKED_STRIP) + CEIL_DIV(product->columns, PACKED_STRIP),
			 pack_strip, &slab);
	pool_run(run->threads,
			 CEIL_DIV(product->rows, TILE_ROWS) * CEIL_DIV(product->columns, TILE_COLUMNS),
			 multiply_packed_tile, &slab);
	arena_release(run->arena, mark);
}

static void
multiply_in(Run *run, const GeneralProduct *product, bool exact)
{
	if (exact)
	{
		pool_run(run->threads,
				 CEIL_DIV(product->rows, FLOAT_TILE) * CEIL_DIV(product->columns, FLOAT_TILE),
				 multiply_float_tile, (void *) product);
		return;
	}

	/* An activation needs the whole sum at once. */
	int slabs = product->activation == ACTIVATION_NONE ? CEIL_DIV(product->depth, SLAB_DEPTH) : 1;
	GeneralProduct part = *product;

	for (int done = 0; done < product->depth; done += part.depth)
	{
		part.depth = LESSER(ROUND_UP(CEIL_DIV(product->depth, slabs), 16), product->depth - done);
		part.a.data = operand_at(product->a, 0, done);
		part.b.data = operand_at(product->b, done, 0);
		multiply_slab(run, &part);
		part.bias = NULL;
		part.residual = part.out;
	}
}

void
general_multiply(Run *run, const GeneralProduct *product)
{
	multiply_in(run, product, run->multiply != multiply_rounded);
}

static void
multiply_forward(Run *run, const Matrix *matrix, const Product *product, bool exact)
{
	multiply_in(run,
				&(GeneralProduct){.rows = product->rows,
								  .columns = matrix->outputs,
								  .depth = matrix->inputs,
								  .a = {product->x, product->x_stride, false},
								  .b = {matrix->data, matrix->inputs, true},
								  .bias = product->bias,
								  .activation = product->activation,
								  .residual = product->residual,
								  .out = product->out,
								  .out_stride = product->out_stride},
				exact);
}

void
multiply_exactly(Run *run, const Matrix *matrix, const Product *product)
{
	multiply_forward(run, matrix, product, true);
}

void
multiply_rounded(Run *run, const Matrix *matrix, const Product *product)
{
	multiply_forward(run, matrix, product, false);
}
