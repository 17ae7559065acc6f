/* Scaled dot-product attention over ragged sequences. */
#ifndef NN_ATTENTION_H
#define NN_ATTENTION_H

#include "nn/tape.h"

/* Which keys some queries see. */
typedef struct Attendance
{
	AttentionSpan span; /* rows of the queries, and of the keys unless they are listed */
	const int *listed;	/* [key_count] rows, or slots if there is a cache; or NULL */

	/*
	 * [key_count], or NULL. The queries have the positions of the last keys, and ignored keys
	 * keep their place.
	 */
	const int *positions;
	const bool *ignored;

	/* For the probe. */
	int sequence;
	int first_query;
} Attendance;

typedef struct AttentionInput
{
	const Stack *stack;
	AttentionKind kind;
	int layer;
	Rows queries;
	Rows keys_values; /* unless there is a cache */
	const KvCache *cache;
	const Attendance *attendances;
	int count;
	int key_size; /* of a head */
	int value_size;

	/* Every head has a query as wide as keys_values, whose rows serve as both keys and values. */
	bool unprojected;
} AttentionInput;

/* Each query's mix of values, head by head. */
Rows attend(Run *run, const AttentionInput *input);

#endif
