/* Fixed positions: the sines and cosines of the original Transformer. */
#ifndef NN_POSITIONS_H
#define NN_POSITIONS_H

#include "nn/rows.h"

typedef enum Sinusoids
{
	SINUSOIDS_NONE,
	SINUSOIDS_INTERLEAVED, /* the paper's: sine, cosine, sine, ... */
	SINUSOIDS_HALVES,	   /* Marian's: the same numbers, all the sines first */
	SINUSOIDS_FAIRSEQ,	   /* M2M100's: in halves, and the last frequency is exactly 1 / 10000 */
} Sinusoids;

/* x[i] += the sinusoids of positions[i], in place. Being constants, they need no gradient. */
void add_sinusoids(Run *run, Sinusoids kind, Rows x, const int *positions);

#endif
