/* The product that skips zeros in x, for the instruction set that includes this. */

#define SPARSE_VECTORS 8
#define SPARSE_PANEL (SPARSE_VECTORS * LANES)

/* A row is scaled to this sum. With the rounding of 65,536 inputs, no result then overflows. */
#define SPARSE_TOTAL 32000.0f

/* The weights of the input this much later in a row are brought to the first-level cache. */
#define SPARSE_LEAD 12

typedef uint16_t Halves __attribute__((vector_size(2 * LANES)));

static void
join_lists(const float *lists, int inputs, int32_t *out)
{
	float *places = (float *) out + NONZEROS_HEAD;
	float *values = (float *) out + nonzeros_words(inputs) / 2;
	Floats total = {0};
	int found = 0;

	for (int first = 0; first < inputs; first += LIST_OUTPUTS, lists += LIST_WORDS)
	{
		int count = list_count(lists), at = 0;

		do
		{
			Ints entries = (Ints) load(lists + 1 + at) & (lane_numbers() < count - at);
			Floats some = (Floats) (entries & -LIST_OUTPUTS);

			store(places + found + at, (Floats) ((entries & (LIST_OUTPUTS - 1)) + first));
			store(values + found + at, some);
			total += some;
		} while ((at += LANES) < count);
		found += count;
	}
	store(values + found, splat(0));

	float unit = (sum_of_lanes(total) + 1e-25f) / SPARSE_TOTAL;

	for (int at = 0; at < found; at += LANES)
	{
		Halves rounded =
			__builtin_convertvector((Bits) (load(values + at) * (1 / unit) + ROUNDER), Halves);

		memcpy(values + at / 2, &rounded, sizeof rounded);
	}
	out[0] = found;
	out[1] = (int32_t) bits_of(unit);
	memset(places + found, 0, sizeof(int32_t[SPARSE_LEAD + 2]));
}

/* Two inputs at a time. Unless `ahead` is 0, their weights that far on are fetched meanwhile. */
INLINE void
sum_nonzeros(const int32_t *row, int inputs, const char *weights, size_t ahead,
			 Ints sums[SPARSE_VECTORS])
{
	const int32_t *pairs = row + nonzeros_words(inputs) / 2;

	for (int i = 0; i < *row; i += 2, pairs++)
	{
		const char *own[2];

		UNROLLED for (int k = 0; k < 2; k++)
		{
			const char *later =
				weights + (size_t) row[NONZEROS_HEAD + i + k + SPARSE_LEAD] * SPARSE_PANEL;

			own[k] = weights + (size_t) row[NONZEROS_HEAD + i + k] * SPARSE_PANEL;
			PIN(own[k]);
			for (int line = 0; line < SPARSE_PANEL; line += CACHE_LINE)
				__builtin_prefetch(later + line);
			if (ahead)
				fetch_bytes(own[k] + ahead, SPARSE_PANEL);
		}
		UNROLLED for (size_t v = 0; v < SPARSE_VECTORS; v += 2)
		{
			Ints both = interleave((Ints) load(own[0] + v / 4 * sizeof both),
								   (Ints) load(own[1] + v / 4 * sizeof both), v % 4 > 0);

			sums[v] = dot_int16(sums[v], *pairs + (Ints){0}, (Ints) ((Shorts) both << 8));
			sums[v + 1] = dot_int16(sums[v + 1], *pairs + (Ints){0}, both);
		}
	}
}

/* Panel by panel, so that the weights which rows share stay in the cache. */
static void
multiply_sparse(const SparseProduct *sparse)
{
	const Product product = sparse->product;
	size_t panel_bytes = SPARSE_PANEL * (sizeof(float) + sparse->inputs);
	size_t all_nonzeros = 0;

	for (int row = 0; row < product.rows; row++)
		all_nonzeros += GREATER(sparse->x[row * nonzeros_words(sparse->inputs)], 0);

	/* Otherwise the rows need most of the weights between them, which are fetched in order. */
	bool few = all_nonzeros < 2 * (size_t) sparse->inputs;

	for (int first = 0; first < sparse->outputs; first += SPARSE_PANEL)
		for (int row = 0; row < product.rows; row++)
		{
			Ints sums[SPARSE_VECTORS] = {0};
			const int32_t *nonzeros = sparse->x + row * nonzeros_words(sparse->inputs);
			const char *panel = sparse->panels + first / SPARSE_PANEL * panel_bytes;
			const char *weights = panel + sizeof(float[SPARSE_PANEL]);
			size_t share = CEIL_DIV(panel_bytes, product.rows);

			if (*nonzeros < 0)
				continue;
			if (first + SPARSE_PANEL >= sparse->outputs)
				sum_nonzeros(nonzeros, sparse->inputs, weights, 0, sums);
			else if (few)
				sum_nonzeros(nonzeros, sparse->inputs, weights, panel_bytes, sums);
			else
			{
				fetch_bytes(panel + panel_bytes + row * share, share);
				sum_nonzeros(nonzeros, sparse->inputs, weights, 0, sums);
			}
			UNROLLED for (int v = 0; v < SPARSE_VECTORS; v++)
			{
				int output = first + v * LANES, left = sparse->outputs - output;
				size_t at = row * product.out_stride + output;
				Floats y = __builtin_convertvector(sums[v], Floats) *
						   (load(panel + v * sizeof y) * unit_at(nonzeros + 1));

				if (left > 0 && product.bias)
					y += load_some(product.bias + output, left, 0);
				if (left > 0 && product.residual)
					y += load_some(product.residual + at, left, 0);
				if (left > 0)
					store_some(product.out + at, left, y);
			}
		}
}
