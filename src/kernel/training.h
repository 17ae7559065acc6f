/* The inner loops that only training needs: kernels->training. */
#ifndef KERNEL_TRAINING_H
#define KERNEL_TRAINING_H

#include "kernel/kernels.h"

/*
 * A training step bears far more rounding than a forecast, so its products are coarse: both sides
 * in 8 bits, with errors near 2%. A block holds PANEL rows of the left side, or columns of the
 * right, over this much of the depth. Each has a scale of its own in each block.
 */
#define COARSE_DEPTH 128

/* The most columns that pack_coarse takes at a time. */
#define COARSE_STRIP 256

typedef struct CoarseBlock
{
	float scale[PANEL];
	int32_t offset[PANEL]; /* what the left side's being unsigned adds to the right's sums */
	int32_t groups[COARSE_DEPTH / 4][PANEL];
} CoarseBlock;

typedef enum Side
{
	SIDE_LEFT,
	SIDE_RIGHT,
} Side;

/* A Product whose sides are each [panels, blocks of the depth]. */
typedef struct CoarseProduct
{
	int columns;
	int depth;
	const CoarseBlock *left;
	const CoarseBlock *right;
	Product product; /* its x is not used */
} CoarseProduct;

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

	/* Packs m[depth, columns], for one block of the depth, into every `spacing`-th block. */
	void (*pack_coarse)(const float *m, int depth, int columns, size_t stride, Side side,
						CoarseBlock *blocks, size_t spacing);
	void (*multiply_coarse)(const CoarseProduct *product);

	void (*adamw)(const AdamWPiece *piece);
} TrainingKernels;

#endif
