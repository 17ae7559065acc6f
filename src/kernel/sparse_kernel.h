/* The product that skips zeros in x, for the instruction set that includes this. */

#define SPARSE_PANEL (SPARSE_VECTORS * LANES)

#ifdef compress
INLINE int
find_nonzeros(const float *x, int count, int32_t *places, float *values)
{
	Ints here = lane_numbers();
	int found = 0;

	for (int at = 0; at < count; at += LANES, here += LANES)
	{
		Floats some = load_some(x + at, count - at, 0);
		uint16_t bits = nonzero_bits(some);

		__builtin_prefetch(x + at + (size_t) 32 * LANES);
		store((float *) places + found, compress((Floats) here, bits));
		store(values + found, compress(some, bits));
		found += __builtin_popcount(bits);
	}
	return found;
}
#else
/* Each lane gathers a bit for each of 32 vectors, so that only the bits that are set cost time. */
INLINE int
find_nonzeros(const float *x, int count, int32_t *places, float *values)
{
	int found = 0;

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
			for (uint64_t left = pairs[pair]; left; left &= left - 1, found++)
			{
				unsigned bit = __builtin_ctzll(left);

				places[found] = first + (int) (bit % 32 * LANES + bit / 32) + 2 * pair;
				values[found] = x[places[found]];
			}
	}
	return found;
}
#endif

static void
list_nonzeros(const float *x, int count, int32_t *out)
{
	*out = find_nonzeros(x, count, out + NONZEROS_HEAD, (float *) out + nonzeros_words(count) / 2);
}

INLINE void
fetch_words(const uint32_t *words, size_t count)
{
	for (size_t at = 0; at < count; at += CACHE_LINE / sizeof(uint32_t))
		__builtin_prefetch(words + at, 0, 2);
}

/* If `fetching`, the same inputs' weights in the next panel are fetched meanwhile. */
INLINE void
sum_nonzeros(const int32_t *row, int inputs, const uint32_t *panel, bool fetching,
			 Floats sums[SPARSE_VECTORS])
{
	const float *values = (const float *) row + nonzeros_words(inputs) / 2;

	for (int i = 0; i < *row; i++)
	{
		const uint32_t *weights = panel + (size_t) row[NONZEROS_HEAD + i] * (SPARSE_PANEL / 2);

		PIN(weights);
		if (fetching)
			fetch_words(weights + (size_t) inputs * (SPARSE_PANEL / 2), SPARSE_PANEL / 2);
		UNROLLED for (size_t v = 0; v < SPARSE_VECTORS / 2; v++)
		{
			Floats both = load(weights + v * LANES);

			sums[v] += values[i] * (Floats) ((Bits) both << 16);
			sums[v + SPARSE_VECTORS / 2] += values[i] * both;
		}
	}
}

/* Panel by panel, so that the weights which rows share stay in the cache. */
static void
multiply_sparse(const SparseProduct *sparse)
{
	const Product product = sparse->product;
	size_t panel_words = (size_t) SPARSE_PANEL / 2 * sparse->inputs;
	size_t all_nonzeros = 0;

	for (int row = 0; row < product.rows; row++)
		all_nonzeros += GREATER(sparse->x[row * nonzeros_words(sparse->inputs)], 0);

	/* Otherwise the rows need most of the weights between them, which are fetched in order. */
	bool few = all_nonzeros < 2 * (size_t) sparse->inputs;

	for (int first = 0; first < sparse->outputs; first += SPARSE_PANEL)
		for (int row = 0; row < product.rows; row++)
		{
			Floats sums[SPARSE_VECTORS] = {0};
			const int32_t *nonzeros = sparse->x + row * nonzeros_words(sparse->inputs);
			const uint32_t *panel = sparse->panels + first / SPARSE_PANEL * panel_words;
			size_t share = CEIL_DIV(panel_words, product.rows);

			if (few)
				sum_nonzeros(nonzeros, sparse->inputs, panel, true, sums);
			else
			{
				fetch_words(panel + panel_words + row * share, share);
				sum_nonzeros(nonzeros, sparse->inputs, panel, false, sums);
			}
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
}
