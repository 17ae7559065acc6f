/* The inner loops that only training needs: kernels->training. */
#ifndef KERNEL_TRAINING_H
#define KERNEL_TRAINING_H

#include "kernel/kernels.h"

/* Training rounds its columns to 8 bits in blocks this deep, without rotating them. */
#define STRIP_DEPTH LESSER(4 * kernels->int8_block_groups, 256)
#define STRIP_COLUMNS 256

/* One block of each of some columns, which become rounded rows: in panels, or interleaved. */
typedef struct Strip
{
	const float *m; /* [depth, columns] */
	size_t stride;
	int depth;
	int columns;
	int32_t *out; /* has room for a multiple of PANEL columns */
	size_t words; /* in a rounded row */
	size_t first_word;
} Strip;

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

	/* The same, leaving `more` zeroed. */
	void (*drain)(float *total, float *more, int count);

	/* Zeroes dy where the ReLU's result y is zero, if y is not NULL, then sums dy's rows. */
	void (*relu_backward)(const float *y, float *dy, int rows, int width, size_t stride,
						  float *sums);

	void (*norm_backward)(const NormRow *row);

	/* From the gradient of weights = softmax(scale * scores) to that of the scores, in place. */
	void (*softmax_backward)(const float *weights, float *gradient, int count, float scale);

	void (*round_strip)(const Strip *strip, Side side);

	void (*adamw)(const AdamWPiece *piece);
} TrainingKernels;

#endif
