/*
 * The one Transformer. An encoder and a decoder are both stacks of the same layer, and a family
 * is a choice of the switches in StackShape. Sequences are packed end to end without padding.
 */
#ifndef NN_STACK_H
#define NN_STACK_H

#include "kernel/kernels.h"
#include "nn/linear.h"

#define MAX_HEAD_SIZE 512

typedef struct StackShape
{
	int layers;
	int width;
	int heads;
	int kv_heads; /* divides heads */
	int head_size;
	int hidden; /* of the feed-forward block */
	Activation activation;
	bool gated;
	NormKind norm;
	float epsilon;
	bool post_norm;		   /* norm after each residual sum, as in the original Transformer */
	float attention_scale; /* multiplies the scores */
	bool causal;

	/* Rotary positions: [head_size / 2] radians a position, pairing i with i + head_size / 2. */
	const float *rotary_frequencies;

	/* T5's relative position bias, if buckets > 0; one-sided if causal. */
	int relative_buckets;
	int relative_max_distance;

	/* Chronos-3 scales queries by log(keys) / log(reference), over time and over a group. */
	float length_reference;
	float group_length_reference;

	/* [head_size / 2]: Chronos-3's group attention turns each series by its phase at these. */
	const float *phase_frequencies;

	/* Whether to pack the shortcuts for Batch.single_rows. */
	bool single_rows;

	/* Whether packing may shrink the heads: plain ones, without biases, positions or a cache. */
	bool thin_heads;
} StackShape;

typedef struct Attention
{
	Norm norm;
	Linear input;	  /* queries, keys and values; in cross-attention only the queries */
	Linear key_value; /* cross-attention only */
	Linear output;
	int key_size; /* of a head: the shape's, unless it is thin */
	int value_size;

	/* Each head's own steps, in the families that have them. */
	Norm query_norm;
	Norm key_norm;
	const float *length_gain; /* [heads] */
	Rows phase_signal;		  /* [heads, width] */

	/* Shortcuts, which have no outputs where they are not packed. */
	Linear alone;	  /* output times values: all that is left when a query has one key */
	Linear keys_back; /* each head's key matrix transposed: [heads * width, key_size] */
} Attention;

typedef struct FeedForward
{
	Norm norm;
	Linear input; /* if gated: the gate's rows, then the values' */
	Linear output;
} FeedForward;

/* A block that the layer lacks is all zero. */
typedef struct Layer
{
	Attention self;
	Attention group; /* across related sequences at one position, as in Chronos-2 */
	Attention cross;
	FeedForward feed_forward;
} Layer;

typedef struct Stack
{
	StackShape shape;
	const Layer *layers;
	Norm final_norm;
	const float *relative_bias; /* [heads, 2 * relative_reach + 1], by key minus query position */
} Stack;

/* The table goes on past the distance at which it stops changing, for whole vectors to be read. */
static inline int
relative_reach(const StackShape *shape)
{
	return shape->relative_max_distance + WIDEST_VECTOR;
}

/* How coarse its arithmetic is. */
static inline MatrixFormat
stack_format(const Stack *stack)
{
	return stack->layers[0].feed_forward.input.matrix.format;
}

/*
 * Keys and values of earlier tokens and of encoded sources, for decoding step by step. A slot
 * holds one token in all layers. The caller deals out slots, so beams share their ancestors'.
 * Slots take up memory once written, so prefer low numbers.
 */
typedef struct KvCache KvCache;

size_t kv_slot_bytes(const Stack *stack);
KvCache *kv_cache_create(Arena *arena, const Stack *stack, int slots);

/* Stores the cross-attention keys and values of encoded row i in slots[i]. */
void kv_cache_remember(Run *run, KvCache *cache, Rows encoded, const int *slots);

/* A row's bits depend on whether its sequence has more rows than this in the same call. */
#define FEW_QUERIES 8

typedef struct Sequence
{
	int rows; /* it owns the next this many rows of x; at least 1 */
	int keep; /* only the last this many are wanted back; 0 means all, and -1 none */

	/* Without a cache, for the rows: positions (NULL: 0, 1, ...) and keys to ignore (or NULL). */
	const int *positions;
	const bool *ignored;

	/* Whether it shares group attention with the sequence before it, which has as many rows. */
	bool joins_group;

	/* The rows that hold its history, for its phase. Earlier rows are not turned. */
	int history_first;
	int history_rows;

	/* With a cache: the slots of `past` earlier positions, then the slots to fill for `rows`. */
	int past;
	const int *slots;

	/* What it cross-attends to: slots if there is a cache, else a range of Batch.memory. */
	int memory_count;
	const int *memory_slots; /* keep beams of one source adjacent, with the same pointer */
	int memory_first;
} Sequence;

static inline int
kept_rows(const Sequence *sequence)
{
	return sequence->keep == 0 ? sequence->rows : GREATER(sequence->keep, 0);
}

typedef struct Batch
{
	const Sequence *sequences;
	int count;
	KvCache *cache; /* or NULL */
	Rows memory;	/* encoder output, when there is no cache */

	/* Every sequence has one row and there is no cache. It changes the rounding, so it is asked
	 * for. */
	bool single_rows;
} Batch;

/*
 * Runs all layers and the final norm over x, which it uses up, and returns the kept rows.
 * With packed matrices, a sequence's result depends only on that sequence and its group.
 */
Rows stack_run(Run *run, const Stack *stack, Rows x, const Batch *batch);

/* The same, with all threads sharing each operation. */
Rows stack_run_together(Run *run, const Stack *stack, Rows x, const Batch *batch);

/* About how much working memory stack_run takes for each row, when not training. */
size_t stack_row_bytes(const Stack *stack);

/* Multiply-adds in the matrices for each row. */
size_t stack_row_cost(const Stack *stack);

#endif
