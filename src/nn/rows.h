/* Activations, and the context in which a forward pass runs. */
#ifndef NN_ROWS_H
#define NN_ROWS_H

#include "kernel/matrix.h"

/* A gradient that nothing has written yet. The first step to write all of it need not add. */
typedef struct Unwritten
{
	float *gradient;
	size_t elements; /* 0 once written */
} Unwritten;

/* [count, width]; row i starts at data + i * stride. */
typedef struct Rows
{
	float *data;
	float *gradient; /* laid out like data; NULL unless training needs it */
	int count;
	int width;
	size_t stride;
	Unwritten *unwritten; /* shared by all views, or NULL */
} Rows;

typedef enum AttentionKind
{
	ATTENTION_ENCODER,
	ATTENTION_DECODER,
	ATTENTION_CROSS,
	ATTENTION_GROUP,
} AttentionKind;

/* One query's attention weights. `sequence` and `query` index the call's sequences and rows. */
typedef struct AttentionRow
{
	AttentionKind kind;
	int layer;
	int head;
	int sequence;
	int query;
	const float *weights;
	int key_count;
} AttentionRow;

/* Sees every attention weight. It is called as a pool task is, but on one thread only. */
typedef struct Probe
{
	void (*see)(struct Probe *probe, const AttentionRow *row);
} Probe;

typedef struct Run
{
	Arena *arena;
	int threads;
	size_t memory;	   /* what batches should be sized to fit */
	struct Tape *tape; /* set while training */
	Probe *probe;

	/* A trainer's stand-in for matrix_multiply, over weights that keep changing; or NULL. */
	void (*multiply)(struct Run *run, const Matrix *matrix, const Product *product);
} Run;

static inline Rows
rows_over(float *data, int count, int width)
{
	return (Rows){.data = data, .count = count, .width = width, .stride = width};
}

static inline float *
row_at(Rows rows, int index)
{
	return rows.data + (size_t) index * rows.stride;
}

/* Uninitialised rows for the result of an operation; with a gradient while training. */
Rows rows_new(Run *run, int count, int width);

/* Zeroes the gradient if it is unwritten. Whatever reads it or adds to it calls this first. */
void rows_open_gradient(Rows rows);

/* The same for a step that can set all of these rows' gradient; returns whether it must. */
bool rows_claim_gradient(Rows rows);

/* Zeroed rows for a model's input, which needs no gradient. */
Rows rows_input(Run *run, int count, int width);

/* Views that share data and gradient with the whole. */
Rows rows_range(Rows rows, int first, int count);
Rows rows_columns(Rows rows, int first, int width);

/*
 * Where to put a sum with `addend`: in its place, or while training in uninitialised rows that
 * share its gradient.
 */
Rows rows_for_sum(Run *run, Rows addend);

/* Row i of the result is source[indexes[i]]. */
Rows rows_gather(Run *run, Rows source, const int *indexes, int count);

/* x[i] += source[indexes[i]], skipping negative indexes. Uses x up, as linear_add does. */
Rows rows_add_gathered(Run *run, Rows x, Rows source, const int *indexes);

/* Frees what was allocated since the mark, unless the tape still needs it. */
void run_release(Run *run, ArenaMark mark);

#endif
