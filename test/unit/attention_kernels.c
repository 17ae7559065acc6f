/* The kernels of attention, on odd sizes too. */
#include "kernel_checks.h"

/* Four heads over two key heads; only the last three are asked for. */
static double
key_rows_error(int size, int value_size, bool bfloat16)
{
	enum
	{
		KEYS = 5
	};
	const float *query = random_floats((size_t) 4 * size, 1), *weights = random_floats(KEYS, 1);
	const float *exact[KEYS];
	const void *rows[KEYS];
	KeyRows keys = {rows, KEYS, bfloat16, (size_t) 2 * size, size, value_size, 2};
	float scores[3][KEYS];
	float *mixed = NEW(arena, float, size);
	double worst = 0;

	for (int key = 0; key < KEYS; key++)
	{
		uint16_t *narrow = NEW(arena, uint16_t, (size_t) 4 * size);

		exact[key] = random_floats((size_t) 4 * size, 1 / sqrt(size));
		kernels->to_bfloat16(exact[key], 4 * size, narrow);
		rows[key] = bfloat16 ? (const void *) narrow : exact[key];
	}
	kernels->score_keys(&keys, query, 1, 3, scores[0]);
	for (int head = 1; head < 4; head++)
	{
		double sums[KEYS] = {0};

		kernels->mix_values(&keys, weights, head, mixed);
		for (int i = 0; i < value_size; i++)
		{
			double value = 0;

			for (int key = 0; key < KEYS; key++)
				value += (double) weights[key] * exact[key][2 * size + head / 2 * value_size + i];
			worst = worse(worst, mixed[i], value);
		}
		for (int at = 0; at < KEYS * size; at++)
			sums[at / size] += (double) query[head * size + at % size] *
							   exact[at / size][head / 2 * size + at % size];
		for (int key = 0; key < KEYS; key++)
			worst = worse(worst, scores[head - 1][key], sums[key]);
	}
	return worst;
}

/* A block of the last queries, with the second of two heads of keys. */
static double
block_error(int size, int count, bool rounded, bool causal)
{
	enum
	{
		REACH = 3 + WIDEST_VECTOR
	};
	int queries = LESSER(count, QUERY_BLOCK - size % 5), value_size = size - count % 3 * size / 4;
	size_t width = size;
	const float *q = random_floats(queries * width, 1), *slopes = random_floats(7, 1) + 3;
	const float *all = random_floats(count * width * 4, 1 / sqrt(size));
	const void **rows = NEW(arena, const void *, count);
	float *out = NEW(arena, float, queries *width), bias[2 * REACH + 1];
	double *weights = NEW(arena, double, count), worst = 0;
	QueryBlock block = {size,
						value_size,
						rounded,
						0.5f,
						causal,
						bias + REACH,
						REACH,
						queries,
						count - queries,
						count,
						NEW(arena, float, count *width),
						NEW(arena, float, count *width),
						NEW_ZEROED(arena, float, QUERY_BLOCK *width),
						NEW(arena, float, (size_t) (count + 1) * QUERY_BLOCK)};

	for (int i = -REACH; i <= REACH; i++)
		bias[REACH + i] = slopes[LESSER(GREATER(i, -3), 3)];
	for (int key = 0; key < count; key++)
		rows[key] = all + key * width * 4;
	kernels->gather_head(&(KeyRows){rows, count, false, 2 * width, size, value_size, 1}, 1, &block);
	kernels->score_block(&block, q, width);
	kernels->weigh_block(&block);
	kernels->mix_block(&block, out, width);
	for (int query = 0; query < queries; query++)
	{
		int place = count - queries + query, seen = causal ? place + 1 : count;
		double total = 0;

		for (int key = 0; key < seen; key++)
		{
			double score = slopes[LESSER(GREATER(key - place, -3), 3)];

			for (int i = 0; i < size; i++)
				score += (double) q[query * width + i] * all[(key * 4 + 1) * width + i];
			total += weights[key] = exp(score / 2);
		}
		for (int i = 0; i < value_size; i++)
		{
			double mixed = 0;

			for (int key = 0; key < seen; key++)
				mixed += weights[key] / total * all[(key * 4 + 2) * width + value_size + i];
			worst = worse(worst, out[query * width + i], mixed);
		}
	}
	return worst;
}

static void
test_query_blocks(bool rounded, double bound)
{
	double worst = 0;

	for (int trial = 0; trial < 90; trial++)
		worst = fmax(worst, block_error(sizes[trial / 10], sizes[trial % 10], rounded, trial % 3));
	check(worst < bound, "%s: blocks of queries are within %.2g", kernels->name, worst);
}

static void
test_attention(void)
{
	double keys = 0, narrow_keys = 0;

	test_query_blocks(false, 1e-5);
	test_query_blocks(true, 0x1p-6);
	for (int i = 0; i < COUNT_OF(sizes); i++)
	{
		keys = fmax(keys, key_rows_error(sizes[i], sizes[i - i % 2], false));
		narrow_keys = fmax(narrow_keys, key_rows_error(sizes[i], sizes[i - i % 2], true));
	}
	check(keys < 1e-5, "%s: scores and values are within %.2g", kernels->name, keys);
	check(narrow_keys < 0.03, "%s: in bfloat16 within %.2g", kernels->name, narrow_keys);
}

int
main(void)
{
	return check_each_kernels(test_attention);
}
