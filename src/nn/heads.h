/* What some families do to each head's queries and keys before the scores. All work in place. */
#ifndef NN_HEADS_H
#define NN_HEADS_H

#include "nn/layout.h"

/* Does nothing for NORM_NONE. */
void normalize_heads(const StackShape *shape, const Norm *norm, Rows x);

/* [rows, head_size]: the cosines and then the sines of each row's position. */
Rows rotary_angles(Run *run, const StackShape *shape, const Layout *layout);

/*
 * Turns row i by angles[indexes[i]], unless that index is negative. Angles are one head wide, to
 * serve every head, or as wide as x.
 */
void turn_heads(Run *run, Rows x, int head_size, Rows angles, const int *indexes);

/* Multiply each head's queries by its gain and by the logarithm of how many keys they see. */
void scale_by_length(Rows queries, const float *gains, const StackShape *shape, const Batch *batch,
					 const Layout *layout);
void scale_by_group_size(Rows queries, const float *gains, const StackShape *shape,
						 const Layout *layout);

/* [sequences, heads * head_size]: angles that tell the series of a group apart by their cycles. */
Rows series_phases(Run *run, const StackShape *shape, Rows signal, Rows x, const Batch *batch);

/* For turn_heads with those angles: each row's sequence. */
const int *phase_owners(Arena *arena, const Batch *batch, const Layout *layout);

#endif
