/* The integer matrix product, for the instruction set that includes this. */

#define PANEL_VECTORS (PANEL / LANES)
#define TILE_VECTORS (TILE_PANELS * PANEL_VECTORS)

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
weights_at(const Tile *tile, size_t word, int vector)
{
	return load(tile->panels[vector / PANEL_VECTORS] + word * PANEL +
				(size_t) vector % PANEL_VECTORS * LANES);
}

INLINE void
add_group(const Tile *tile, TileKind kind, const int32_t *x, size_t word,
		  Ints sums[TILE_ROWS][TILE_VECTORS])
{
	Ints w[TILE_VECTORS];

	UNROLLED for (int v = 0; v < TILE_VECTORS; v++) w[v] = (Ints) weights_at(tile, word, v);
	UNROLLED for (int row = 0; row < kind.rows; row++)
	{
		Ints inputs = x[row * tile->row_step] + (Ints){0};

		UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
		{
			sums[row][v] = kind.format == MATRIX_INT8 ? dot_int8(sums[row][v], inputs, w[v])
													  : dot_int16(sums[row][v], inputs, w[v]);
		}
	}
}

/* For GROUP_STEP groups. When four tiles share the fetching, one request in four is enough. */
INLINE void
fetch_ahead(Tile *tile)
{
	const size_t lines = (size_t) GROUP_STEP * TILE_PANELS;

	UNROLLED for (size_t line = 0; line < lines; line += GROUP_STEP)
	{
		__builtin_prefetch(tile->upcoming + line * tile->fetch_step, 0, 2);
	}
	if (__builtin_expect(tile->fetch_step * GROUP_STEP > CACHE_LINE, false))
	{
		UNROLLED for (size_t line = 0; line < lines; line++)
		{
			if (line % GROUP_STEP)
				__builtin_prefetch(tile->upcoming + line * tile->fetch_step, 0, 2);
		}
	}
	tile->upcoming += lines * tile->fetch_step;
}

/* Moves the tile on to its next block. The sums never leave the registers until then. */
INLINE void
add_block(Tile *tile, TileKind kind, size_t groups, Floats totals[TILE_ROWS][TILE_VECTORS])
{
	const int32_t *x = tile->x + HEAD_WORDS(SIDE_LEFT) * kind.word_step;
	size_t word = HEAD_WORDS(SIDE_RIGHT);
	Ints sums[TILE_ROWS][TILE_VECTORS];

	UNROLLED for (int row = 0; row < kind.rows; row++)
	{
		UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
		{
			sums[row][v] = tile->x[row * tile->row_step + kind.word_step] + (Ints){0};
		}
	}
	do
	{
		fetch_ahead(tile);
		UNROLLED for (size_t group = 0; group < GROUP_STEP; group++)
		{
			add_group(tile, kind, x + group * kind.word_step, word + group, sums);
		}
		x += GROUP_STEP * kind.word_step;
		word += GROUP_STEP;
	} while (word < groups);
	UNROLLED for (int row = 0; row < kind.rows; row++)
	{
		float unit = unit_at(tile->x + row * tile->row_step);

		UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
		{
			Ints sum = kind.format == MATRIX_INT8 ? widen_sums(sums[row][v]) : sums[row][v];

			totals[row][v] +=
				__builtin_convertvector(sum, Floats) * (weights_at(tile, 0, v) * unit);
		}
	}
	tile->x = x;
	tile->upcoming += tile->fetch_step * TILE_PANELS;
	UNROLLED for (int i = 0; i < TILE_PANELS; i++) tile->panels[i] += word * PANEL;
}

INLINE void
sum_tile(Blocking blocking, Tile *original, TileKind kind, Floats totals[TILE_ROWS][TILE_VECTORS])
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
			 Floats totals[TILE_ROWS][TILE_VECTORS])
{
	if (packed->interleaved)
	{
		sum_tile(packed->blocking, tile, (TileKind){MATRIX_INT8, TILE_ROWS, TILE_ROWS}, totals);
		return;
	}
	UNROLLED for (int known = TILE_ROWS; known > 0; known--)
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
			Floats totals[TILE_ROWS][TILE_VECTORS])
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

/* All rows, by the panels that the tile is on. */
INLINE void
multiply_panels(const PackedProduct *packed, Tile *tile, size_t x_words)
{
	const Product *product = &packed->product;
	bool plain = tile->first_output + TILE_PANELS * PANEL <= packed->outputs &&
				 product->activation <= ACTIVATION_RELU;
	Floats bias[TILE_VECTORS] = {0}, totals[TILE_ROWS][TILE_VECTORS];

	for (int v = 0, at = tile->first_output; product->bias && v < TILE_VECTORS; v++, at += LANES)
		if (at < packed->outputs)
			bias[v] = load_some(product->bias + at, packed->outputs - at, 0);
	for (tile->first_row = 0; tile->first_row < product->rows; tile->first_row += TILE_ROWS)
	{
		int rows = LESSER(TILE_ROWS, product->rows - tile->first_row);

		UNROLLED for (int i = 0; i < TILE_ROWS; i++)
		{
			__builtin_prefetch(product->out + tile->first_output +
							   (tile->first_row + i) * product->out_stride);
			UNROLLED for (int v = 0; v < TILE_VECTORS; v++) totals[i][v] = bias[v];
		}
		tile->x = packed->x + tile->first_row * x_words;
		sum_any_tile(packed, tile, rows, totals);
		if (plain && rows == TILE_ROWS)
			finish_tile(packed, tile, TILE_ROWS, true, totals);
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
				 .fetch_step = CEIL_DIV(CACHE_LINE, CEIL_DIV(packed->product.rows, TILE_ROWS))};

	for (int panel = 0; panel < panel_count; panel += TILE_PANELS)
	{
		for (int i = 0; i < TILE_PANELS; i++)
			tile.panels[i] = packed->panels + LESSER(panel + i, panel_count - 1) * panel_words;
		tile.first_output = panel * PANEL;
		tile.upcoming = (const char *) (tile.panels[0] + TILE_PANELS * panel_words);
		multiply_panels(packed, &tile, x_words);
	}
}
