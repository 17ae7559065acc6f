/*
 * Products of matrices that change at every step, so that neither can be packed ahead. The result
 * does not depend on the number of threads.
 */
#ifndef TRAIN_PRODUCT_H
#define TRAIN_PRODUCT_H

#include "kernel/blas.h"
#include "nn/rows.h"

/* out = activation(a b + bias), or a b + bias + residual, as in a Product. */
typedef struct GeneralProduct
{
	int rows;
	int columns;
	int depth;
	BlasOperand a;
	BlasOperand b;
	const float *bias;
	Activation activation;
	const float *residual;
	float *out;
	size_t out_stride;
} GeneralProduct;

/* In the arithmetic of run->multiply, which is one of the two below. */
void general_multiply(Run *run, const GeneralProduct *product);

/* For Run.multiply: in float32, or with both sides rounded to 16-bit integers. */
void multiply_exactly(Run *run, const Matrix *matrix, const Product *product);
void multiply_rounded(Run *run, const Matrix *matrix, const Product *product);

#endif
