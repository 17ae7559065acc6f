/* Products of small float matrices, for the instruction set that includes this. */

#define MOST_FLOAT_ROWS 8
#define MOST_FLOAT_VECTORS (REGISTERS / 16 + 2)

/* What is fixed when a loop is compiled. */
typedef struct FloatTile
{
	bool paired;
	int rows;
	int vectors;
	int lanes; /* in each vector */
} FloatTile;

/* Rows past the end repeat the last one. */
INLINE void
multiply_float_tile(const FloatProduct *product, FloatTile tile, int first_row, int column)
{
	const float *a[MOST_FLOAT_ROWS];
	const float *b = product->b + column;
	Floats sums[MOST_FLOAT_ROWS][MOST_FLOAT_VECTORS];

	UNROLLED for (int i = 0; i < tile.rows; i++)
	{
		a[i] = product->a + LESSER(first_row + i, product->rows - 1) * product->a_stride;
		UNROLLED for (int v = 0; v < tile.vectors; v++) sums[i][v] = (Floats){0};
	}
	for (size_t k = 0; k < (size_t) product->depth; k++, b += product->b_stride)
	{
		Floats columns[MOST_FLOAT_VECTORS];

		UNROLLED for (int v = 0; v < tile.vectors; v++)
		{
			columns[v] = load_some(b + (size_t) v * LANES, tile.lanes, 0);
		}
		UNROLLED for (int i = 0; i < tile.rows; i++)
		{
			Floats factor = splat(a[i][k * product->a_step]);

			UNROLLED for (int v = 0; v < tile.vectors; v++)
			{
				if (tile.paired)
					sums[i][v] = dot_bfloat16(sums[i][v], factor, columns[v]);
				else
					sums[i][v] += factor * columns[v];
			}
		}
	}
	UNROLLED for (int i = 0; i < tile.rows; i++)
	{
		UNROLLED for (int v = 0; v < tile.vectors; v++)
		{
			if (first_row + i >= product->rows)
				continue;

			float *out = product->out + (first_row + i) * product->out_stride + column;

			if (product->accumulate)
				sums[i][v] += load_some(out + (size_t) v * LANES, tile.lanes, 0);
			store_some(out + (size_t) v * LANES, tile.lanes, sums[i][v]);
		}
	}
}

INLINE void
multiply_float_columns(const FloatProduct *product, FloatTile tile, int column)
{
	for (int row = 0; row < product->rows; row += tile.rows)
		multiply_float_tile(product, tile, row, column);
}

/* If `paired`, each element of a and b is two steps of the depth, as made by pair_of. */
INLINE void
multiply_floats_as(const FloatProduct product, bool paired)
{
	for (int column = 0, vectors; column < product.columns; column += vectors * LANES)
	{
		int whole = (product.columns - column) / LANES;

		/* One vector alone cannot keep the adders busy, so none is left over. */
		vectors = LESSER(GREATER(whole, 1), MOST_FLOAT_VECTORS - (whole == MOST_FLOAT_VECTORS + 1));
		if (whole == 0)
			multiply_float_columns(&product, (FloatTile){paired, 4, 1, product.columns - column},
								   column);
		UNROLLED for (int known = 1; known <= MOST_FLOAT_VECTORS; known++)
		{
			int rows = known == 1 ? MOST_FLOAT_ROWS : known == 2 ? 6 : 4;

			if (whole == 0 || vectors != known)
				continue;

			/* A few rows would leave much of a tall tile empty. */
			if (ROUND_UP(product.rows, 4) < ROUND_UP(product.rows, rows) && product.rows <= 2 * 4)
				multiply_float_columns(&product, (FloatTile){paired, 4, known, LANES}, column);
			else
				multiply_float_columns(&product, (FloatTile){paired, rows, known, LANES}, column);
		}
	}
}

static void
multiply_floats(const FloatProduct *product)
{
	multiply_floats_as(*product, false);
}

INLINE void
transpose_square(const float *in, size_t in_stride, float *out, size_t out_stride)
{
	typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
	Four from[4], mixed[4];

	UNROLLED for (int i = 0; i < 4; i++) from[i] = *(const Four *) (in + i * in_stride);
	UNROLLED for (int i = 0; i < 4; i += 2)
	{
		mixed[i] = (Four){from[i][0], from[i + 1][0], from[i][1], from[i + 1][1]};
		mixed[i + 1] = (Four){from[i][2], from[i + 1][2], from[i][3], from[i + 1][3]};
	}
	UNROLLED for (int i = 0; i < 4; i++)
	{
		Four top = mixed[i / 2], bottom = mixed[i / 2 + 2];
		int at = i % 2 * 2;

		*(Four *) (out + i * out_stride) = (Four){top[at], top[at + 1], bottom[at], bottom[at + 1]};
	}
}

/* The last square of each side may overlap the one before. */
static void
transpose(const float *restrict in, int rows, int columns, size_t in_stride, float *restrict out,
		  size_t out_stride)
{
	if (rows < 4 || columns < 4)
	{
		for (int row = 0; row < rows; row++)
			for (int column = 0; column < columns; column++)
				out[column * out_stride + row] = in[row * in_stride + column];
		return;
	}
	for (int down = 0; down < rows; down += 4)
		for (int across = 0; across < columns; across += 4)
		{
			size_t row = LESSER(down, rows - 4), column = LESSER(across, columns - 4);

			transpose_square(in + row * in_stride + column, in_stride,
							 out + column * out_stride + row, out_stride);
		}
}
