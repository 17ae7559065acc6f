/* The inner loops, compiled once for each instruction set and chosen when the program starts. */
#ifndef KERNEL_KERNELS_H
#define KERNEL_KERNELS_H

#include <string.h>

#include "kernel/matrix.h"

/* No instruction set has wider vectors: pad to this many floats to avoid slow tails. */
#define WIDEST_VECTOR 16

#define CACHE_LINE 64

/* Into the second-level cache. */
static inline void
fetch_bytes(const char *bytes, size_t count)
{
	for (size_t at = 0; at < count; at += CACHE_LINE)
		__builtin_prefetch(bytes + at, 0, 2);
}

/* 8-bit rows are rotated in blocks of this many values, which spreads their outliers. */
#define ROTATION 64

/* The integer product takes at least this many rows of x at a time. */
#define TILE_ROWS 4

/* Of x W^T: x is on the left, and the weights are on the right. */
typedef enum Side
{
	SIDE_LEFT,
	SIDE_RIGHT,
} Side;

/*
 * A rounded row is a run of 32-bit words, in blocks. A block starts with the float value of one
 * unit, which is not finite if any of its inputs is not. On the left, the value at which sums start
 * comes next. The rest are groups: four 8-bit inputs each, or two of 16 bits. Four vectors
 * of inputs make a vector of 8-bit groups, lane by lane; at the end, four shorter runs do.
 */
typedef struct Blocking
{
	int groups;		  /* in a row */
	int block_groups; /* in each block but the last */
} Blocking;

/* Every block has a multiple of this many groups. */
#define GROUP_STEP 4

#define HEAD_WORDS(side) ((side) == SIDE_LEFT ? 2 : 1)

static inline size_t
rounded_words(Blocking blocking, Side side)
{
	return blocking.groups + CEIL_DIV(blocking.groups, blocking.block_groups) * HEAD_WORDS(side);
}

Blocking matrix_blocking(MatrixFormat format, int inputs);

typedef struct Rounding
{
	const float *x; /* [rows, count] */
	size_t stride;
	int rows;
	int count;
	Blocking blocking;
	Side side;
	int32_t *out; /* [rows, words] */
} Rounding;

typedef struct PackedProduct
{
	MatrixFormat format;
	Blocking blocking;
	int outputs;
	const int32_t *panels; /* [outputs / PANEL, words, PANEL] */
	const int32_t *x; /* [rows, words], or if interleaved [rows / TILE_ROWS, words, TILE_ROWS] */
	bool interleaved;
	bool lists;
	Product product; /* its x is not used */
} PackedProduct;

static inline int
list_count(const float *list)
{
	int32_t count;

	memcpy(&count, list, sizeof count);
	return count;
}

/*
 * A row's nonzeros are a run of words: their count, the value of one unit, their places, and from
 * half way their values in 16 bits. Each half has room for a vector too many, which also keeps rows
 * from being a power of two apart.
 */
#define NONZEROS_HEAD 2

static inline size_t
nonzeros_words(int inputs)
{
	return 2 * ((size_t) inputs + NONZEROS_HEAD + WIDEST_VECTOR);
}

typedef struct SparseProduct
{
	int inputs;
	int outputs;
	const char *panels; /* each its outputs' units, then [inputs, outputs] */
	const int32_t *x;	/* each row's nonzeros */
	Product product;	/* its x is not used */
} SparseProduct;

/* out[rows, columns] = a b, where a's element (i, k) is a[i * a_stride + k * a_step]. */
typedef struct FloatProduct
{
	int rows;
	int columns;
	int depth;
	const float *a;
	size_t a_stride;
	size_t a_step;
	const float *b; /* [depth, columns] */
	ptrdiff_t b_stride;
	float *out;
	size_t out_stride;
	bool accumulate; /* add to out */
} FloatProduct;

/* Rows of keys scattered in memory, each with its values `value_offset` elements later. */
typedef struct KeyRows
{
	const void *const *rows;
	int count;
	bool bfloat16; /* else float32 */
	size_t value_offset;
	int key_size; /* of a head */
	int value_size;
	int heads_per_key; /* query heads that share one head of keys */
} KeyRows;

#define QUERY_BLOCK 48

/* Up to QUERY_BLOCK queries of one head. No query's result depends on the others. */
typedef struct QueryBlock
{
	int key_size; /* of a head */
	int value_size;
	bool rounded; /* the products may be in bfloat16 */
	float scale;  /* of the scores */
	bool causal;

	/* NULL, or [-reach, reach] by key minus query. It is constant for a vector at each end. */
	const float *bias;
	int reach;

	int query_count;
	int first_place; /* of the first query among the keys */
	int key_count;	 /* that the last query sees */

	float *keys;   /* room for [keys, key_size] */
	float *values; /* room for [keys, value_size] */
	float *turned; /* room for [key_size, QUERY_BLOCK], zeroed */
	float *scores; /* [keys + 1, QUERY_BLOCK] */
} QueryBlock;

typedef struct Kernels
{
	const char *name;
	int lanes; /* floats in a vector */

	int int8_block_groups; /* the most that one sum can take */
	int sparse_panel;	   /* outputs in one */

	/* out[ROUND_UP(count, ROTATION)] = an orthogonal map of x * factors (or of x). */
	void (*rotate)(const float *x, const float *factors, int count, float *out);

	/* A row of 16 bits is a single block. */
	void (*round_int8)(const Rounding *rounding);
	void (*round_int16)(const Rounding *rounding);

	void (*multiply_packed)(const PackedProduct *packed);

	/* From a row in lists to its nonzeros. */
	void (*join_lists)(const float *lists, int inputs, int32_t *out);
	void (*multiply_sparse)(const SparseProduct *sparse);

	/* For small matrices. Each element is summed in order of depth, whatever the shape. */
	void (*multiply_floats)(const FloatProduct *product);

	/* out[column, row] = in[row, column]. */
	void (*transpose)(const float *in, int rows, int columns, size_t in_stride, float *out,
					  size_t out_stride);

	/* One query: scores[head, key] for heads [first, first + count), and the mix of values. */
	void (*score_keys)(const KeyRows *keys, const float *query, int first, int count,
					   float *scores);
	void (*mix_values)(const KeyRows *keys, const float *weights, int head, float *out);

	/* Many queries: a head is gathered once, and each block then takes the other three steps. */
	void (*gather_head)(const KeyRows *keys, int kv_head, const QueryBlock *block);
	void (*score_block)(const QueryBlock *block, const float *queries, size_t stride);
	void (*weigh_block)(const QueryBlock *block);
	void (*mix_block)(const QueryBlock *block, float *out, size_t stride);

	void (*activate)(Activation activation, float *x, int count);

	/* out = (x - its mean, if centred) / sqrt(mean square + epsilon) * gain + bias (or NULL). */
	void (*normalize)(const float *x, int count, bool centred, float epsilon, const float *gain,
					  const float *bias, float *out);

	/* Each row of x = softmax(scale * x), for a positive scale. */
	void (*softmax)(float *x, int rows, size_t stride, int count, float scale);

	float (*dot)(const float *a, const float *b, int count);
	/* out[i] = a . others[i] */
	void (*dots)(const float *a, const float *const *others, int other_count, int count,
				 float *out);

	float (*maximum)(const float *x, int count);

	/* x = exp(x), for x up to 87. */
	void (*exponentiate)(float *x, int count);

	/* The sum of exp(x - shift). */
	float (*sum_exponentials)(const float *x, int count, float shift);

	void (*to_bfloat16)(const float *x, int count, uint16_t *out);

	const struct SeriesKernels *series;
	const struct TrainingKernels *training;
} Kernels;

/* The best that this CPU runs, or those that the environment's TRANSFORMER_KERNELS names. */
extern const Kernels *kernels;

const char *kernels_name(void);

/* Those this CPU runs, best first, then NULL. */
const Kernels *const *usable_kernels(void);

#endif
