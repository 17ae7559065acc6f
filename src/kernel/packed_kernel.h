/* The integer matrix product, for the instruction set that includes this. */

#define PANEL_VECTORS (PANEL / LANES)
#define TILE_VECTORS (TILE_PANELS * PANEL_VECTORS)

/* Rows in a tile, whose sums take three quarters of the registers at most. */
#define MOST_ROWS (REGISTERS == 32 ? 6 : TILE_ROWS)

typedef struct Tile
{
	const int32_t *panels[TILE_PANELS]; /* the last is repeated past the end of the matrix */
	const int32_t *x;
	size_t row_step; /* in x */
	int first_output;
	int first_row;

	/* The tiles of a panel share the fetching of the next, so that it overlaps all their sums. */
	const char *upcoming;
	size_t fetch_step;
} Tile;

/* What is fixed when a loop is compiled. */
typedef struct TileKind
{
	MatrixFormat format;
	int rows;
	size_t word_step; /* in x */
} TileKind;

INLINE Floats
weights_at(const Tile *tile, ptrdiff_t word, int vector)
{
	return load(tile->panels[vector / PANEL_VECTORS] + word * PANEL +
				(size_t) vector % PANEL_VECTORS * LANES);
}

/* x: of the first row, and of the fourth. */
INLINE void
add_group(const Tile *tile, TileKind kind, const int32_t *const x[2], size_t group,
		  Ints sums[MOST_ROWS][TILE_VECTORS])
{
	Ints w[TILE_VECTORS];

	UNROLLED for (int v = 0; v < TILE_VECTORS; v++) w[v] = (Ints) weights_at(tile, group, v);
	UNROLLED for (int row = 0; row < kind.rows; row++)
	{
		Ints inputs = x[row / 3][row % 3 * tile->row_step + group * kind.word_step] + (Ints){0};

		UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
		{
			sums[row][v] = kind.format == MATRIX_INT8 ? dot_int8(sums[row][v], inputs, w[v])
													  : dot_int16(sums[row][v], inputs, w[v]);
		}
	}
}

INLINE void
advance_panels(Tile *tile, ptrdiff_t words)
{
	UNROLLED for (int i = 0; i < TILE_PANELS; i++)
	{
		tile->panels[i] += words * PANEL;
		PIN(tile->panels[i]);
	}
}

/* For GROUP_STEP groups. When four tiles share the fetching, one request in four is enough. */
INLINE void
fetch_ahead(Tile *tile)
{
	UNROLLED for (int i = 0; i < TILE_PANELS; i++)
	{
		const char *line = tile->upcoming;

		__builtin_prefetch(line);
		if (__builtin_expect(tile->fetch_step * GROUP_STEP > CACHE_LINE, false))
			UNROLLED for (int more = 1; more < GROUP_STEP; more++)
			{
				line += tile->fetch_step;
				PIN(line);
				__builtin_prefetch(line);
			}
		tile->upcoming += GROUP_STEP * tile->fetch_step;
		PIN(tile->upcoming);
	}
}

/* Moves the tile on to its next block. The sums never leave the registers until then. */
INLINE void
add_block(Tile *tile, TileKind kind, size_t groups, Floats totals[MOST_ROWS][TILE_VECTORS])
{
	const int32_t *first = tile->x + HEAD_WORDS(SIDE_LEFT) * kind.word_step;
	const int32_t *end = first + groups * kind.word_step;
	const int32_t *x[2] = {first, first + (kind.rows > 3 ? 3 * tile->row_step : 0)};
	Ints sums[MOST_ROWS][TILE_VECTORS];

	UNROLLED for (int row = 0; row < kind.rows; row++)
	{
		UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
		{
			sums[row][v] = tile->x[row * tile->row_step + kind.word_step] + (Ints){0};
		}
	}
	advance_panels(tile, HEAD_WORDS(SIDE_RIGHT));
	do
	{
		fetch_ahead(tile);
		UNROLLED for (size_t group = 0; group < GROUP_STEP; group++)
		{
			add_group(tile, kind, x, group, sums);
		}
		advance_panels(tile, GROUP_STEP);
		UNROLLED for (int i = 0; i < CEIL_DIV(kind.rows, 3); i++)
		{
			x[i] += GROUP_STEP * kind.word_step;
			PIN(x[i]);
		}
	} while (x[0] < end);
	UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
	{
		Floats units = weights_at(tile, -(ptrdiff_t) (groups + HEAD_WORDS(SIDE_RIGHT)), v);

		UNROLLED for (int row = 0; row < kind.rows; row++)
		{
			Ints sum = kind.format == MATRIX_INT8 ? widen_sums(sums[row][v]) : sums[row][v];

			totals[row][v] += __builtin_convertvector(sum, Floats) *
							  (units * unit_at(tile->x + row * tile->row_step));
		}
	}
	tile->x = end;
	tile->upcoming += tile->fetch_step * TILE_PANELS;
}

INLINE void
sum_tile(Blocking blocking, Tile *original, TileKind kind, Floats totals[MOST_ROWS][TILE_VECTORS])
{
	Tile tile = *original;

	for (int left = blocking.groups; left > 0; left -= blocking.block_groups)
	{
		add_block(&tile, kind, LESSER(left, blocking.block_groups), totals);

		/* The totals stay in memory, which leaves the registers to the sums. */
		__asm__("" : : "r"(totals) : "memory");
	}
	original->upcoming = tile.upcoming;
}

/* Not inlined, so that the loop has every register to itself. */
__attribute__((noinline)) static void
sum_any_tile(const PackedProduct *packed, Tile *tile, int rows,
			 Floats totals[MOST_ROWS][TILE_VECTORS])
{
	if (packed->interleaved)
	{
		sum_tile(packed->blocking, tile, (TileKind){MATRIX_INT8, TILE_ROWS, TILE_ROWS}, totals);
		return;
	}
	UNROLLED for (int known = MOST_ROWS; known > 0; known--)
	{
		if (rows == known && is_8_bit(packed->format))
			sum_tile(packed->blocking, tile, (TileKind){MATRIX_INT8, known, 1}, totals);
		else if (rows == known)
			sum_tile(packed->blocking, tile, (TileKind){MATRIX_INT16, known, 1}, totals);
	}
}

/* `plain` promises whole vectors and no activation but ReLU, which lets it all unroll. */
INLINE void
finish_tile(const PackedProduct *packed, const Tile *tile, int rows, bool plain,
			Floats totals[MOST_ROWS][TILE_VECTORS])
{
	const Product product = packed->product;
	Floats floor = splat(product.activation == ACTIVATION_RELU ? 0 : -INFINITY);

	/* Row by row, because rows that are a power of two apart push each other out of the cache. */
	for (int i = 0; i < rows; i++)
		for (int v = 0; v < TILE_VECTORS; v++)
		{
			int output = tile->first_output + v * LANES;
			int left = plain ? LANES : packed->outputs - output;
			size_t at = (tile->first_row + i) * product.out_stride + output;

			if (left <= 0)
				break;

			Floats y =
				plain ? larger(floor, totals[i][v]) : activated(product.activation, totals[i][v]);

			if (product.residual)
				y += load_some(product.residual + at, left, 0);
			store_some(product.out + at, left, y);
		}
}

INLINE int
tile_rows(const PackedProduct *packed)
{
	return packed->interleaved ? TILE_ROWS : MOST_ROWS;
}

/* All rows, by the panels that the tile is on. */
INLINE void
multiply_panels(const PackedProduct *packed, Tile *tile, size_t x_words)
{
	const Product *product = &packed->product;
	bool plain = tile->first_output + TILE_PANELS * PANEL <= packed->outputs &&
				 product->activation <= ACTIVATION_RELU;
	Floats bias[TILE_VECTORS] = {0}, totals[MOST_ROWS][TILE_VECTORS];

	for (int v = 0, at = tile->first_output; product->bias && v < TILE_VECTORS; v++, at += LANES)
		if (at < packed->outputs)
			bias[v] = load_some(product->bias + at, packed->outputs - at, 0);
	for (tile->first_row = 0; tile->first_row < product->rows; tile->first_row += tile_rows(packed))
	{
		int rows = LESSER(tile_rows(packed), product->rows - tile->first_row);

		UNROLLED for (int i = 0; i < MOST_ROWS; i++)
		{
			size_t at = (tile->first_row + i) * product->out_stride + tile->first_output;

			UNROLLED for (int panel = 0; panel < TILE_PANELS; panel++, at += PANEL)
			{
				__builtin_prefetch(product->out + at);
				if (product->residual && product->residual != product->out)
					__builtin_prefetch(product->residual + at);
			}
			UNROLLED for (int v = 0; v < TILE_VECTORS; v++) totals[i][v] = bias[v];
		}
		tile->x = packed->x + tile->first_row * x_words;
		sum_any_tile(packed, tile, rows, totals);
		if (plain)
			finish_tile(packed, tile, rows, true, totals);
		else
			finish_tile(packed, tile, rows, false, totals);
	}
}

static void
multiply_packed(const PackedProduct *packed)
{
	int panel_count = CEIL_DIV(packed->outputs, PANEL);
	size_t x_words = rounded_words(packed->blocking, SIDE_LEFT);
	size_t panel_words = rounded_words(packed->blocking, SIDE_RIGHT) * PANEL;
	Tile tile = {.row_step = packed->interleaved ? 1 : x_words,
				 .fetch_step =
					 CEIL_DIV(CACHE_LINE, CEIL_DIV(packed->product.rows, tile_rows(packed)))};

	for (int panel = 0; panel < panel_count; panel += TILE_PANELS)
	{
		for (int i = 0; i < TILE_PANELS; i++)
			tile.panels[i] = packed->panels + LESSER(panel + i, panel_count - 1) * panel_words;
		tile.first_output = panel * PANEL;
		tile.upcoming = (const char *) (tile.panels[0] + TILE_PANELS * panel_words);
		multiply_panels(packed, &tile, x_words);
	}
}
