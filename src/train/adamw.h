/* AdamW with clipping, as PyTorch defines them, over one block of parameters. */
#ifndef TRAIN_ADAMW_H
#define TRAIN_ADAMW_H

#include "model/weights.h"

typedef struct AdamW
{
	float *values;
	float *mean; /* running averages of the gradient and of its square */
	float *square;
	float *average; /* of the values, or NULL */
	size_t count;
	int64_t steps;
	const struct ParameterPiece *pieces;
	int piece_count;
} AdamW;

typedef struct AdamWStep
{
	/* The gradient is `scale` times the sum of these blocks, which are left zeroed. */
	float *const *gradients;
	int gradient_count;
	double scale;

	double learning_rate;
	double weight_decay; /* on matrices only */
	double clip;		 /* 0 means none */
	double newest_share; /* of the average */
	int threads;
} AdamWStep;

AdamW adamw_create(float *values, const ParameterList *list, Arena *arena);

/* Returns false, with the parameters unchanged, if the gradient is not finite. */
bool adamw_step(AdamW *optimizer, const AdamWStep *step, Arena *scratch);

/* These go piece by piece, so that a cancel need not wait for a large block. */
float *zeroed_block(size_t count, Arena *arena);
void copy_block(float *to, const float *from, size_t count);

#endif
