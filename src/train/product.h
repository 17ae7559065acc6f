/*
 * Products of matrices that change at every step, so that neither can be packed ahead. No result
 * depends on the number of threads.
 */
#ifndef TRAIN_PRODUCT_H
#define TRAIN_PRODUCT_H

#include "kernel/blas.h"
#include "nn/rows.h"

/*
 * Forward products, for Run.multiply: in float32, or with both sides rounded to integers. Those
 * have 16 bits, except for a large matrix under a tape.
 */
void multiply_exactly(Run *run, const Matrix *matrix, const Product *product);
void multiply_rounded(Run *run, const Matrix *matrix, const Product *product);

/* For Tape.packs: keeps rounded weights for later passes, while the weights stay as they are. */
#define PACKS_BYTES_PER_PARAMETER 3
struct Packs *packs_create(size_t parameters, Arena *arena);

/* out[rows, columns] += left[rows, depth] right[depth, columns]. */
typedef struct GradientProduct
{
	int rows;
	int columns;
	int depth;
	BlasOperand left;
	BlasOperand right; /* never transposed */
	float *out;
	size_t out_stride;
	bool sets; /* = and not +=; the depth is then not 0 */
} GradientProduct;

/* In 8 bits if the run multiplies rounded, and otherwise in float32. */
void add_gradient_product(Run *run, const GradientProduct *product);

#endif
