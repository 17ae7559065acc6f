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
	int vectors;
	size_t word_step; /* in x */
} TileKind;

/* What a block's sums are added to: the bias for every row, or the blocks before. */
typedef struct Base
{
	const Floats *vectors;
	size_t row_step;
} Base;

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

	UNROLLED for (int v = 0; v < kind.vectors; v++) w[v] = (Ints) weights_at(tile, group, v);
	UNROLLED for (int row = 0; row < kind.rows; row++)
	{
		Ints inputs = x[row / 3][row % 3 * tile->row_step + group * kind.word_step] + (Ints){0};

		UNROLLED for (int v = 0; v < kind.vectors; v++)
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

/* totals = base + the sums of the tile's next block, which it moves past. */
INLINE void
add_block(Tile *tile, TileKind kind, size_t groups, Base base,
		  Floats totals[MOST_ROWS][TILE_VECTORS])
{
	const int32_t *first = tile->x + HEAD_WORDS(SIDE_LEFT) * kind.word_step;
	const int32_t *end = first + groups * kind.word_step;
	const int32_t *x[2] = {first, first + (kind.rows > 3 ? 3 * tile->row_step : 0)};
	Ints sums[MOST_ROWS][TILE_VECTORS];

	UNROLLED for (int row = 0; row < kind.rows; row++)
	{
		UNROLLED for (int v = 0; v < kind.vectors; v++)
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
	UNROLLED for (int v = 0; v < kind.vectors; v++)
	{
		Floats units = weights_at(tile, -(ptrdiff_t) (groups + HEAD_WORDS(SIDE_RIGHT)), v);

		UNROLLED for (int row = 0; row < kind.rows; row++)
		{
			Ints sum = kind.format == MATRIX_INT8 ? widen_sums(sums[row][v]) : sums[row][v];

			totals[row][v] = base.vectors[row * base.row_step + v] +
							 __builtin_convertvector(sum, Floats) *
								 (units * unit_at(tile->x + row * tile->row_step));
		}
	}
	tile->x = end;
	tile->upcoming += tile->fetch_step * TILE_PANELS;
}

/* Appends the entries whose value is positive or NaN, and may write over the rest of a vector. */
INLINE int
append_positive(Floats values, Floats entries, float *list)
{
#ifdef compress
	unsigned bits = positive_bits(values);

	store(list, compress(entries, bits));
	return __builtin_popcount(bits);
#else
	int count = 0;

	UNROLLED for (int i = 0; i < LANES; i++)
	{
		list[count] = entries[i];
		count += !(values[i] <= 0);
	}
	return count;
#endif
}

INLINE void
list_tile(const Product *product, const Tile *tile, TileKind kind,
		  Floats totals[MOST_ROWS][TILE_VECTORS])
{
	int place = tile->first_output % LIST_OUTPUTS;
	size_t stride = product->out_stride;
	float *list = product->out + tile->first_row * stride +
				  (size_t) tile->first_output / LIST_OUTPUTS * LIST_WORDS;

	UNROLLED for (int i = 0; i < kind.rows; i++, list += stride)
	{
		size_t count = place > 0 ? list_count(list) : 0;

		UNROLLED for (int v = 0; v < kind.vectors; v++)
		{
			Ints entries =
				((Ints) totals[i][v] & -LIST_OUTPUTS) | (lane_numbers() + place + v * LANES);

			count += append_positive(totals[i][v], (Floats) entries, list + 1 + count);
		}
		memcpy(list, &(int32_t){count}, sizeof(int32_t));
	}
}

/* Row by row, because rows that are a power of two apart push each other out of the cache. */
INLINE void
store_tile(const Product *original, const Tile *tile, TileKind kind,
		   Floats totals[MOST_ROWS][TILE_VECTORS])
{
	const Product product = *original;
	size_t at = tile->first_row * product.out_stride + tile->first_output;

	UNROLLED for (int i = 0; i < kind.rows; i++, at += product.out_stride)
	{
		UNROLLED for (size_t v = 0; v < (size_t) kind.vectors; v++)
		{
			Floats y = product.activation ? larger(splat(0), totals[i][v]) : totals[i][v];

			store(product.out + at + v * LANES,
				  product.residual ? y + load(product.residual + at + v * LANES) : y);
		}
	}
}

static void
store_any_tile(const PackedProduct *packed, const Tile *tile, int rows,
			   Floats totals[MOST_ROWS][TILE_VECTORS])
{
	const Product product = packed->product;

	for (int i = 0; i < rows; i++)
		for (int v = 0, left = packed->outputs - tile->first_output; v < TILE_VECTORS && left > 0;
			 v++, left -= LANES)
		{
			size_t at = (tile->first_row + i) * product.out_stride + packed->outputs - left;
			Floats y = activated(product.activation, totals[i][v]);

			if (product.residual)
				y += load_some(product.residual + at, left, 0);
			store_some(product.out + at, left, y);
		}
}

INLINE void
fetch_results(const Product *product, const Tile *tile, int rows)
{
	UNROLLED for (int i = 0; i < rows; i++)
	{
		size_t at = (tile->first_row + i) * product->out_stride + tile->first_output;

		UNROLLED for (int panel = 0; panel < TILE_PANELS; panel++, at += PANEL)
		{
			__builtin_prefetch(product->out + at);
			if (product->residual && product->residual != product->out)
				__builtin_prefetch(product->residual + at);
		}
	}
}

/* Whole tiles go from the registers to their place, unless an activation needs the registers. */
INLINE void
multiply_tile(const PackedProduct *packed, Tile *original, TileKind kind, const Floats *bias)
{
	Tile tile = *original;
	Base base = {bias, 0};
	Floats totals[MOST_ROWS][TILE_VECTORS], spilled[MOST_ROWS][TILE_VECTORS];
	bool direct = tile.first_output + kind.vectors * LANES <= packed->outputs &&
				  packed->product.activation <= ACTIVATION_RELU;

	if (!packed->lists)
		fetch_results(&packed->product, &tile, kind.rows);
	for (int left = packed->blocking.groups; left > 0; base = (Base){spilled[0], TILE_VECTORS})
	{
		add_block(&tile, kind, LESSER(left, packed->blocking.block_groups), base, totals);
		left -= packed->blocking.block_groups;
		original->upcoming = tile.upcoming;
		if (left <= 0 && direct)
		{
			if (packed->lists)
				list_tile(&packed->product, original, kind, totals);
			else
				store_tile(&packed->product, original, kind, totals);
			return;
		}
		UNROLLED for (int i = 0; i < kind.rows; i++)
		{
			UNROLLED for (int v = 0; v < kind.vectors; v++) spilled[i][v] = totals[i][v];
		}

		/* They stay in memory, which leaves the registers to the next block's sums. */
		__asm__("" : : "r"(spilled) : "memory");
	}
	store_any_tile(packed, original, kind.rows, spilled);
}

INLINE void
multiply_tile_of(const PackedProduct *packed, Tile *tile, int rows, int vectors, const Floats *bias)
{
	UNROLLED for (int known = MOST_ROWS; known > 0; known--)
	{
		if (rows != known)
			continue;
		if (packed->interleaved && known <= TILE_ROWS)
			multiply_tile(packed, tile, (TileKind){MATRIX_INT8, known, vectors, TILE_ROWS}, bias);
		else if (is_8_bit(packed->format))
			multiply_tile(packed, tile, (TileKind){MATRIX_INT8, known, vectors, 1}, bias);
		else
			multiply_tile(packed, tile, (TileKind){MATRIX_INT16, known, vectors, 1}, bias);
	}
}

/* Not inlined, so that the loop has every register to itself. */
__attribute__((noinline)) static void
multiply_any_tile(const PackedProduct *packed, Tile *tile, int rows, const Floats *bias)
{
	if (TILE_PANELS > 1 && packed->outputs - tile->first_output <= TILE_PANELS / 2 * PANEL)
		multiply_tile_of(packed, tile, rows, TILE_VECTORS / 2, bias);
	else
		multiply_tile_of(packed, tile, rows, TILE_VECTORS, bias);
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
	Floats bias[TILE_VECTORS] = {0};

	for (int v = 0, at = tile->first_output; product->bias && v < TILE_VECTORS; v++, at += LANES)
		if (at < packed->outputs)
			bias[v] = load_some(product->bias + at, packed->outputs - at, 0);
	for (tile->first_row = 0; tile->first_row < product->rows; tile->first_row += tile_rows(packed))
	{
		tile->x = packed->x + tile->first_row * x_words;
		multiply_any_tile(packed, tile, LESSER(tile_rows(packed), product->rows - tile->first_row),
						  bias);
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
