/*
 * The record of a forward pass, from which train/ computes gradients by walking it backwards.
 * Backward steps add to the gradients of their inputs, skipping rows that have none.
 */
#ifndef NN_TAPE_H
#define NN_TAPE_H

#include "nn/stack.h"

typedef enum StepKind
{
	STEP_LINEAR,
	STEP_NORM,
	STEP_GATHER,
	STEP_ATTENTION,
} StepKind;

/* Queries [query_first, + query_count) attend to keys [key_first, + key_count). */
typedef struct AttentionSpan
{
	int query_first;
	int query_count;
	int key_first;
	int key_count;
} AttentionSpan;

/*
 * A sum with a residual shares the residual's gradient buffer, so that branch needs no step.
 * Only plain attention is recorded: no rotary positions, bias, ignored keys or shared heads.
 */
typedef struct TapeStep
{
	struct TapeStep *previous;
	StepKind kind;
	Rows in; /* the queries in attention; the source in a gather */
	Rows out;
	union
	{
		struct
		{
			Linear layer;
			Activation activation;
		} linear;
		Norm norm;
		const int *indexes; /* out[i] gained in[indexes[i]], unless negative */
		struct
		{
			Rows keys;
			Rows values;
			const AttentionSpan *spans;
			int span_count;
			int heads;
			float scale;
			bool causal; /* query i sees keys up to i + key_count - query_count */
		} attention;
	};
} TapeStep;

typedef struct Tape
{
	TapeStep *last;
	const float *parameters; /* all of the model's, in one block */
	float *gradients;		 /* laid out like parameters */
	size_t parameter_count;
	struct Packs *packs; /* or NULL */
} Tape;

/* Where the gradient of a parameter goes; NULL for anything else. */
static inline float *
tape_gradient(const Tape *tape, const void *parameter)
{
	size_t offset = ((uintptr_t) parameter - (uintptr_t) tape->parameters) / sizeof(float);

	return offset < tape->parameter_count ? tape->gradients + offset : NULL;
}

/* Does nothing unless the run has a tape. */
void tape_record(Run *run, TapeStep step);

#endif
