/* Attention of one query to keys where they lie, for the instruction set that includes this. */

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
	int size = keys->key_size;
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
	int size = keys->value_size;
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
