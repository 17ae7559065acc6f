/* The float products that attention needs, for the instruction set that includes this. */

#define FLOAT_ROWS 4

/* `vectors` wide, of which the last has `lanes` lanes. Rows past the end repeat the last one. */
INLINE void
multiply_float_tile(const FloatProduct *product, int first_row, int column, int vectors, int lanes)
{
	const float *a[FLOAT_ROWS];
	const float *b = product->b + column;
	Floats sums[FLOAT_ROWS][3] = {0};

	UNROLLED for (int i = 0; i < FLOAT_ROWS; i++)
	{
		a[i] = product->a + LESSER(first_row + i, product->rows - 1) * product->a_stride;
	}
	for (size_t k = 0; k < (size_t) product->depth; k++, b += product->b_stride)
	{
		Floats columns[3];

		UNROLLED for (int v = 0; v < vectors; v++)
		{
			columns[v] = load_some(b + (size_t) v * LANES, lanes, 0);
		}
		UNROLLED for (int i = 0; i < FLOAT_ROWS; i++)
		{
			UNROLLED for (int v = 0; v < vectors; v++)
			{
				sums[i][v] += a[i][k * product->a_step] * columns[v];
			}
		}
	}
	UNROLLED for (int i = 0; i < FLOAT_ROWS; i++)
	{
		UNROLLED for (int v = 0; v < vectors; v++)
		{
			if (first_row + i >= product->rows)
				continue;

			float *out = product->out + (first_row + i) * product->out_stride + column;

			if (product->accumulate)
				sums[i][v] += load_some(out + (size_t) v * LANES, lanes, 0);
			store_some(out + (size_t) v * LANES, lanes, sums[i][v]);
		}
	}
}

static void
multiply_floats(const FloatProduct *original)
{
	const FloatProduct product = *original;

	for (int column = 0, vectors; column < product.columns; column += vectors * LANES)
	{
		int whole = (product.columns - column) / LANES;

		/* Four vectors go as two and two, because one alone cannot keep the adders busy. */
		vectors = whole == 4 ? 2 : LESSER(GREATER(whole, 1), 3);
		for (int row = 0; row < product.rows; row += FLOAT_ROWS)
			if (vectors == 3)
				multiply_float_tile(&product, row, column, 3, LANES);
			else if (vectors == 2)
				multiply_float_tile(&product, row, column, 2, LANES);
			else if (whole == 1)
				multiply_float_tile(&product, row, column, 1, LANES);
			else
				multiply_float_tile(&product, row, column, 1, product.columns - column);
	}
}

static void
transpose(const float *restrict in, int rows, int columns, size_t in_stride, float *restrict out,
		  size_t out_stride)
{
	typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
	int whole_rows = rows & ~3;
	int whole_columns = columns & ~3;

	for (int row = 0; row < whole_rows; row += 4)
		for (int column = 0; column < whole_columns; column += 4)
		{
			Four from[4], mixed[4];

			UNROLLED for (int i = 0; i < 4; i++)
			{
				from[i] = *(const Four *) (in + (row + i) * in_stride + column);
			}
			UNROLLED for (int i = 0; i < 4; i += 2)
			{
				mixed[i] = (Four){from[i][0], from[i + 1][0], from[i][1], from[i + 1][1]};
				mixed[i + 1] = (Four){from[i][2], from[i + 1][2], from[i][3], from[i + 1][3]};
			}
			UNROLLED for (int i = 0; i < 4; i++)
			{
				Four top = mixed[i / 2], bottom = mixed[i / 2 + 2];
				int at = i % 2 * 2;

				*(Four *) (out + (column + i) * out_stride + row) =
					(Four){top[at], top[at + 1], bottom[at], bottom[at + 1]};
			}
		}
	for (int row = 0; row < rows; row++)
		for (int column = row < whole_rows ? whole_columns : 0; column < columns; column++)
			out[column * out_stride + row] = in[row * in_stride + column];
}

INLINE Floats
load_stored(const void *row, size_t at, int count, bool bfloat16)
{
	uint16_t padded[LANES] = {0};

	if (!bfloat16)
		return load_some((const float *) row + at, count, 0);
	if (count >= LANES)
		return load_bfloat16((const uint16_t *) row + at);
	memcpy(padded, (const uint16_t *) row + at, count * sizeof(uint16_t));
	return load_bfloat16(padded);
}

/* Keys come from main memory, so the next key and this one's values are fetched ahead. */
INLINE void
score_stored_keys(const KeyRows *keys, const float *query, int first, int count, float *scores,
				  bool bfloat16)
{
	int size = keys->head_size;
	size_t element = bfloat16 ? 2 : 4;
	size_t from = (size_t) (first / keys->heads_per_key) * size;
	size_t to = (size_t) ((first + count - 1) / keys->heads_per_key + 1) * size;

	for (int key = 0; key < keys->count; key++)
	{
		const char *row = keys->rows[key];
		const char *later = keys->rows[LESSER(key + 2, keys->count - 1)];
		size_t at = from;

		for (size_t byte = from * element; byte < to * element; byte += 64)
		{
			__builtin_prefetch(later + byte);
			__builtin_prefetch(row + keys->value_offset * element + byte, 0, 2);
		}
		for (int head = 0, sharing = first % keys->heads_per_key; head < count; head++)
		{
			const float *q = query + (size_t) (first + head) * size;
			Floats sum = {0};
			int i = 0;

			for (; i + 2 * LANES <= size; i += 2 * LANES)
				sum += load(q + i) * load_stored(row, at + i, LANES, bfloat16) +
					   load(q + i + LANES) * load_stored(row, at + i + LANES, LANES, bfloat16);
			for (; i < size; i += LANES)
				sum += load_some(q + i, size - i, 0) * load_stored(row, at + i, size - i, bfloat16);
			scores[(size_t) head * keys->count + key] = sum_of_lanes(sum);
			if (++sharing == keys->heads_per_key)
			{
				sharing = 0;
				at += size;
			}
		}
	}
}

static void
score_keys(const KeyRows *keys, const float *query, int first, int count, float *scores)
{
	const KeyRows local = *keys;

	if (local.bfloat16)
		score_stored_keys(&local, query, first, count, scores, true);
	else
		score_stored_keys(&local, query, first, count, scores, false);
}

INLINE void
mix_columns(const KeyRows *keys, const float *weights, size_t at, int vectors, int lanes,
			float *out, bool bfloat16)
{
	Floats sums[4] = {0};

	for (int key = 0; key < keys->count; key++)
	{
		UNROLLED for (int v = 0; v < vectors; v++)
		{
			sums[v] += weights[key] *
					   load_stored(keys->rows[key], at + (size_t) v * LANES, lanes, bfloat16);
		}
	}
	UNROLLED for (int v = 0; v < vectors; v++) store_some(out + (size_t) v * LANES, lanes, sums[v]);
}

static void
mix_values(const KeyRows *keys, const float *weights, int head, float *out)
{
	int size = keys->head_size;
	size_t at = keys->value_offset + (size_t) (head / keys->heads_per_key) * size;
	int i = 0;

	for (; i + 4 * LANES <= size; i += 4 * LANES)
		if (keys->bfloat16)
			mix_columns(keys, weights, at + i, 4, LANES, out + i, true);
		else
			mix_columns(keys, weights, at + i, 4, LANES, out + i, false);
	for (; i < size; i += LANES)
		mix_columns(keys, weights, at + i, 1, size - i, out + i, keys->bfloat16);
}
