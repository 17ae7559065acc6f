/* The inner loops that only training needs: kernels->training. */
#ifndef KERNEL_TRAINING_H
#define KERNEL_TRAINING_H

#include "kernel/kernels.h"

/* The most columns that pack_columns takes at a time. */
#define PACKED_STRIP 128

/* One row of a norm. The sums are the gradients of its gain and its bias, and are added to. */
typedef struct NormRow
{
	int width;
	bool centred;
	float epsilon;
	const float *gain;
	const float *x;
	const float *dy;
	float *dx; /* added to */
	float *gain_sums;
	float *bias_sums;
} NormRow;

typedef struct AdamWPiece
{
	float *values;
	float *means;
	float *squares;
	float *gradients; /* left zeroed */
	int count;
	float gradient_scale;
	float mean_decay;
	float square_decay;

	/* value = kept * value - rate * mean / (correction * sqrt(square) + epsilon) */
	float kept;
	float rate;
	float correction;
	float epsilon;
} AdamWPiece;

typedef struct TrainingKernels
{
	/* total += more. */
	void (*add)(float *total, const float *more, int count);

	/* Zeroes dy where the ReLU's result y is zero, if y is not NULL, then adds dy to sums. */
	void (*relu_backward)(const float *y, float *dy, float *sums, int count);

	void (*norm_backward)(const NormRow *row);

	/* From the gradient of weights = softmax(scale * scores) to that of the scores, in place. */
	void (*softmax_backward)(const float *weights, float *gradient, int count, float scale);

	/* Packs m[depth, columns] as a MATRIX_INT16 whose outputs are its columns. */
	void (*pack_columns)(const float *m, int depth, int columns, size_t stride, char *panels,
						 size_t panel_bytes);

	void (*adamw)(const AdamWPiece *piece);
} TrainingKernels;

#endif
