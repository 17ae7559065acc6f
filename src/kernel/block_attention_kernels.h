/*
 * Attention of a block of queries, for the instruction set that includes this. Each query has a
 * lane, so a softmax needs no sums across lanes.
 */

INLINE bool
is_paired(const QueryBlock *block)
{
	return block->rounded && block->key_size % 2 == 0 && has_bfloat16();
}

static void
multiply_for_block(const QueryBlock *block, const FloatProduct *product)
{
	if (is_paired(block))
		multiply_floats_as(*product, true);
	else
		multiply_floats(product);
}

/* Copies `count` elements of a row, paired with those of a second row if there is one. */
INLINE void
gather_row(const void *row, const void *second, int count, bool bfloat16, float *out)
{
	for (int i = 0; i < count; i += LANES)
	{
		Floats x = load_stored(row, i, count - i, bfloat16);

		store_some(out + i, count - i,
				   second ? pair_of(x, load_stored(second, i, count - i, bfloat16)) : x);
	}
}

/* A key's first half is paired with its second, and a value with the next key's. */
INLINE void
gather_stored_head(const KeyRows keys, int kv_head, const QueryBlock block, bool bfloat16)
{
	size_t element = bfloat16 ? 2 : 4, size = keys.key_size, value_size = keys.value_size;
	size_t to_key = kv_head * size * element,
		   to_value = (keys.value_offset + kv_head * value_size) * element;
	bool paired = is_paired(&block);

	for (int key = 0; key < keys.count; key++)
	{
		const char *row = keys.rows[key], *next = keys.rows[LESSER(key + 1, keys.count - 1)];

		if (!paired)
		{
			gather_row(row + to_key, NULL, keys.key_size, bfloat16, block.keys + key * size);
			gather_row(row + to_value, NULL, keys.value_size, bfloat16,
					   block.values + key * value_size);
			continue;
		}
		gather_row(row + to_key, row + to_key + size / 2 * element, keys.key_size / 2, bfloat16,
				   block.keys + key * size / 2);
		if (key % 2 == 0)
			gather_row(row + to_value, next + to_value, keys.value_size, bfloat16,
					   block.values + key * value_size / 2);
	}
}

static void
gather_head(const KeyRows *keys, int kv_head, const QueryBlock *block)
{
	if (keys->bfloat16)
		gather_stored_head(*keys, kv_head, *block, true);
	else
		gather_stored_head(*keys, kv_head, *block, false);
}

static void
score_block(const QueryBlock *block, const float *queries, size_t stride)
{
	int depth = block->key_size;

	if (is_paired(block))
	{
		float *pairs = block->turned + (size_t) QUERY_BLOCK * depth / 2;

		depth /= 2;
		for (size_t i = 0; i < (size_t) block->query_count; i++)
			gather_row(queries + i * stride, queries + i * stride + depth, depth, false,
					   pairs + i * depth);
		queries = pairs;
		stride = depth;
	}
	transpose(queries, block->query_count, depth, stride, block->turned, QUERY_BLOCK);
	multiply_for_block(block, &(FloatProduct){block->key_count, ROUND_UP(block->query_count, LANES),
											  depth, block->keys, depth, 1, block->turned,
											  QUERY_BLOCK, block->scores, QUERY_BLOCK, false});
}

/* Of one key's scores, by queries that start `distance` places before it. */
INLINE Floats
placed_scores(const QueryBlock *block, Floats scores, int distance)
{
	if (block->bias)
	{
		int least = LESSER(GREATER(distance - (LANES - 1), -block->reach), block->reach - LANES);

		scores += swap_lanes(load(block->bias + least), LANES - 1);
	}
	if (block->causal)
	{
		Ints unseen = lane_numbers() < distance;

		scores = (Floats) (((Ints) scores & ~unseen) | ((Ints) splat(-INFINITY) & unseen));
	}
	return scores;
}

/* Within 2e-4 of 2^x in ratio for x <= 0, until it stops at 2^-100. */
INLINE Floats
rough_power_of_two(Floats x)
{
	x = larger(splat(-100), x);

	Floats rounded = x + (ROUNDER + 127), r = x - (rounded - (ROUNDER + 127));

	return (((0.05500893f * r + 0.24221097f) * r + 0.69328293f) * r + 1) *
		   (Floats) ((Bits) rounded << 23);
}

INLINE void
weigh_lanes(const QueryBlock *block, int query, bool rough)
{
	size_t end = (size_t) block->key_count * QUERY_BLOCK;
	float *scores = block->scores + query;
	Floats most = splat(-INFINITY), total = {0};
	int distance = -block->first_place - query;

	for (size_t at = 0; at < end; at += QUERY_BLOCK)
	{
		Floats placed = placed_scores(block, load(scores + at), distance++);

		most = larger(placed, most);
		store(scores + at, placed);
	}
	for (size_t at = 0; at < end; at += QUERY_BLOCK)
	{
		Floats below = load(scores + at) - most;
		Floats weight = rough ? rough_power_of_two(below * (block->scale * (float) M_LOG2E))
							  : exponential(below * block->scale);

		total += weight;
		store(scores + at, weight);
	}
	for (size_t at = 0; at < end; at += QUERY_BLOCK)
		store(scores + at, load(scores + at) * (1 / total));
}

static void
weigh_block(const QueryBlock *original)
{
	const QueryBlock block = *original;

	for (int query = 0; query < block.query_count; query += LANES)
		if (block.rounded && !block.causal) /* unseen keys must get exactly nothing */
			weigh_lanes(&block, query, true);
		else
			weigh_lanes(&block, query, false);
}

static void
mix_block(const QueryBlock *block, float *out, size_t stride)
{
	float *weights = block->scores;
	int depth = block->key_count;

	if (is_paired(block))
	{
		memset(weights + (size_t) depth * QUERY_BLOCK, 0, sizeof(float[QUERY_BLOCK]));
		depth = CEIL_DIV(depth, 2);
		for (size_t at = 0; at < (size_t) depth * QUERY_BLOCK; at += QUERY_BLOCK)
			gather_row(weights + 2 * at, weights + 2 * at + QUERY_BLOCK, QUERY_BLOCK, false,
					   weights + at);
	}
	multiply_for_block(block, &(FloatProduct){block->query_count, block->value_size, depth, weights,
											  1, QUERY_BLOCK, block->values, block->value_size, out,
											  stride, false});
}
