/* The integer matrix product, for the instruction set that includes this. */

#define TILE_ROWS 4
#define PANEL_VECTORS (PANEL / LANES)
#define TILE_VECTORS (TILE_PANELS * PANEL_VECTORS)

typedef struct Tile
{
	const Panel *panels[TILE_PANELS]; /* the last is repeated past the end of the matrix */
	int first_output;
	int first_row;

	/* The tiles of a panel share the fetching of the next, so that it overlaps all their sums. */
	const char *upcoming;
	size_t fetch_step;
} Tile;

/* The sums never leave the registers until the depth is done. */
INLINE void
sum_tile(const PackedProduct *packed, const Tile *tile, MatrixFormat format, int rows,
		 Ints sums[TILE_ROWS][TILE_VECTORS])
{
	size_t groups = packed->groups;
	const int32_t *x = packed->x + tile->first_row * groups;
	const char *upcoming = tile->upcoming;
	Ints running[TILE_ROWS][TILE_VECTORS] = {0};

	for (size_t group = 0; group < groups; group += 2)
	{
		Ints w0[TILE_VECTORS], w1[TILE_VECTORS];

		UNROLLED for (int line = 0; line < 2 * TILE_PANELS; line++)
		{
			__builtin_prefetch(upcoming, 0, 2);
			upcoming += tile->fetch_step;
		}
		UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
		{
			const Panel *panel = tile->panels[v / PANEL_VECTORS];
			int lane = v % PANEL_VECTORS * LANES;

			w0[v] = (Ints) load(&panel->groups[group][lane]);
			w1[v] = (Ints) load(&panel->groups[group + 1][lane]);
		}
		UNROLLED for (int row = 0; row < rows; row++)
		{
			Ints a0 = x[row * groups + group] + (Ints){0};
			Ints a1 = x[row * groups + group + 1] + (Ints){0};

			UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
			{
				running[row][v] = format == MATRIX_INT8
									  ? dot_int8(running[row][v], a0, w0[v], a1, w1[v])
									  : dot_int16(running[row][v], a0, w0[v], a1, w1[v]);
			}
		}
	}
	UNROLLED for (int row = 0; row < rows; row++)
	{
		UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[row][v] = running[row][v];
	}
}

/* `plain` promises whole vectors and no activation but ReLU, which lets it all unroll. */
INLINE void
finish_tile(const PackedProduct *packed, const Tile *tile, int rows, bool plain,
			Ints sums[TILE_ROWS][TILE_VECTORS])
{
	const Product product = packed->product;
	const float *x_scale = packed->x_scale + tile->first_row;
	Floats floor = splat(product.activation == ACTIVATION_RELU ? 0 : -INFINITY);
	int first_output = tile->first_output;
	size_t first = tile->first_row * product.out_stride + first_output;

	for (int v = 0; v < TILE_VECTORS; v++)
	{
		const Panel *panel = tile->panels[v / PANEL_VECTORS];
		int lane = v % PANEL_VECTORS * LANES;
		int output = first_output + v * LANES;
		int left = plain ? LANES : packed->outputs - output;

		if (left <= 0)
			break;

		Ints offset = (Ints) load(&panel->weight_sum[lane]) * INT8_OFFSET;
		Floats scale = load(&panel->scale[lane]);
		Floats bias = product.bias ? load_some(product.bias + output, left, 0) : splat(0);

		for (int i = 0; i < rows; i++)
		{
			size_t at = first + i * product.out_stride + (size_t) v * LANES;
			Floats y = __builtin_convertvector(sums[i][v] - offset, Floats);

			y = y * (scale * x_scale[i]) + bias;
			y = plain ? larger(floor, y) : activated(product.activation, y);
			if (product.residual)
				y += load_some(product.residual + at, left, 0);
			store_some(product.out + at, left, y);
		}
	}
}

/* Not inlined, so that the loop has every register to itself. */
__attribute__((noinline)) static void
sum_any_tile(const PackedProduct *packed, const Tile *tile, int rows,
			 Ints sums[TILE_ROWS][TILE_VECTORS])
{
	UNROLLED for (int known = 1; known <= TILE_ROWS; known++)
	{
		if (rows == known && packed->format == MATRIX_INT8)
			sum_tile(packed, tile, MATRIX_INT8, known, sums);
		else if (rows == known)
			sum_tile(packed, tile, MATRIX_INT16, known, sums);
	}
}

static void
multiply_packed(const PackedProduct *packed)
{
	int panel_count = CEIL_DIV(packed->outputs, PANEL);
	Ints sums[TILE_ROWS][TILE_VECTORS];
	Tile tile = {.fetch_step = CEIL_DIV(64, CEIL_DIV(packed->product.rows, TILE_ROWS))};

	for (int panel = 0; panel < panel_count; panel += TILE_PANELS)
	{
		bool plain = (panel + TILE_PANELS) * PANEL <= packed->outputs &&
					 packed->product.activation <= ACTIVATION_RELU;

		for (int i = 0; i < TILE_PANELS; i++)
			tile.panels[i] = (const Panel *) (packed->panels + LESSER(panel + i, panel_count - 1) *
																   packed->panel_bytes);
		tile.first_output = panel * PANEL;
		tile.upcoming = (const char *) tile.panels[0] + TILE_PANELS * packed->panel_bytes;
		for (tile.first_row = 0; tile.first_row < packed->product.rows; tile.first_row += TILE_ROWS)
		{
			int rows = LESSER(TILE_ROWS, packed->product.rows - tile.first_row);

			for (int i = 0; i < rows; i++)
				__builtin_prefetch(packed->product.out + tile.first_output +
								   (tile.first_row + i) * packed->product.out_stride);
			sum_any_tile(packed, &tile, rows, sums);
			tile.upcoming += tile.fetch_step * TILE_PANELS * packed->groups;
			if (plain && rows == TILE_ROWS)
				finish_tile(packed, &tile, TILE_ROWS, true, sums);
			else
				finish_tile(packed, &tile, rows, false, sums);
		}
	}
}
