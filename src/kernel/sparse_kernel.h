/* The product that skips zeros in x, for the instruction set that includes this. */

#define SPARSE_VECTORS (SPARSE_PANEL / LANES)

/* Each lane gathers a bit for each of 32 vectors, so that only the bits that are set cost time. */
static void
list_nonzeros(const float *x, int count, Nonzeros *out)
{
	Nonzero *next = out->items;

	for (int first = 0; first < count; first += 32 * LANES)
	{
		int vectors = LESSER(CEIL_DIV(count - first, LANES), 32);
		Bits bits = {0};
		uint64_t pairs[LANES / 2];

		for (int v = 0, at = first; v < vectors; v++, at += LANES)
		{
			__builtin_prefetch(x + at + (size_t) 64 * LANES);
			bits = bits >> 1 | (Bits) (load_some(x + at, count - at, 0) != 0) << 31;
		}
		bits >>= 32 - vectors;
		memcpy(pairs, &bits, sizeof pairs);
		for (int pair = 0; pair < LANES / 2; pair++)
			for (uint64_t left = pairs[pair]; left; left &= left - 1)
			{
				unsigned bit = __builtin_ctzll(left);
				int input = first + (int) (bit % 32 * LANES + bit / 32) + 2 * pair;

				*next++ = (Nonzero){input, x[input]};
			}
	}
	out->count = (int) (next - out->items);
}

/* The same inputs' weights in the next panel are fetched meanwhile. */
INLINE void
sum_nonzeros(const Nonzeros *row, const uint32_t *panel, size_t panel_words,
			 Floats sums[SPARSE_VECTORS])
{
	for (const Nonzero *item = row->items; item < row->items + row->count; item++)
	{
		const uint32_t *weights = panel + (size_t) item->input * (SPARSE_PANEL / 2);

		__builtin_prefetch(weights + panel_words, 0, 2);
		__builtin_prefetch(weights + panel_words + CACHE_LINE / sizeof(uint32_t), 0, 2);
		UNROLLED for (size_t v = 0; v < SPARSE_VECTORS / 2; v++)
		{
			Bits both = (Bits) load(weights + v * LANES);

			sums[v] += item->value * (Floats) (both << 16);
			sums[v + SPARSE_VECTORS / 2] += item->value * (Floats) (both & 0xffff0000);
		}
	}
}

/* Panel by panel, so that the weights which rows share stay in the cache. */
static void
multiply_sparse(const SparseProduct *sparse)
{
	const Product product = sparse->product;
	size_t panel_words = (size_t) SPARSE_PANEL / 2 * sparse->inputs;

	for (int first = 0; first < sparse->outputs; first += SPARSE_PANEL)
		for (int row = 0; row < product.rows; row++)
		{
			Floats sums[SPARSE_VECTORS] = {0};

			sum_nonzeros((const Nonzeros *) (sparse->x + row * nonzeros_words(sparse->inputs)),
						 sparse->panels + first / SPARSE_PANEL * panel_words, panel_words, sums);
			UNROLLED for (int v = 0; v < SPARSE_VECTORS; v++)
			{
				int output = first + v * LANES, left = sparse->outputs - output;
				size_t at = row * product.out_stride + output;

				if (left > 0 && product.bias)
					sums[v] += load_some(product.bias + output, left, 0);
				if (left > 0 && product.residual)
					sums[v] += load_some(product.residual + at, left, 0);
				if (left > 0)
					store_some(product.out + at, left, sums[v]);
			}
		}
	for (int row = 0; product.activation != ACTIVATION_NONE && row < product.rows; row++)
		activate(product.activation, product.out + row * product.out_stride, sparse->outputs);
}
