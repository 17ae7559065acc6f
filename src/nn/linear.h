/* Linear layers and norms: the operations that treat each row by itself. */
#ifndef NN_LINEAR_H
#define NN_LINEAR_H

#include "kernel/matrix.h"
#include "nn/rows.h"

typedef struct Linear
{
	Matrix matrix;
	const float *bias; /* or NULL */
} Linear;

typedef enum NormKind
{
	NORM_NONE,
	NORM_LAYER,
	NORM_RMS,
} NormKind;

typedef struct Norm
{
	NormKind kind;
	float epsilon;
	const float *gain;
	const float *bias; /* or NULL */
} Norm;

/* The layer that gives outputs [first, first + count); first is a multiple of PANEL. */
Linear linear_slice(const Linear *layer, int first, int count);

/* activation(x W^T + bias). While training, only NONE and RELU can be differentiated. */
Rows linear(Run *run, const Linear *layer, Rows x, Activation activation);

/*
 * Cuts the columns of x and the outputs of the layer into equal parts, and applies each part of
 * the layer, a multiple of PANEL outputs, to its own part of x. Not for training.
 */
Rows linear_in_parts(Run *run, const Linear *layer, Rows x, int parts);

/* residual + x W^T + bias. It uses residual up: go on with the result, which may overwrite it. */
Rows linear_add(Run *run, const Linear *layer, Rows x, Rows residual);

/* Overwrites x with its norm, except while training. */
Rows normalize_in_place(Run *run, const Norm *norm, Rows x);

/* New rows, or x itself for NORM_NONE. */
Rows normalize(Run *run, const Norm *norm, Rows x);

#endif
