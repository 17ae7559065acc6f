/* OpenBLAS, loaded on first use and kept from starting threads. Any thread may call it. */
#ifndef KERNEL_BLAS_H
#define KERNEL_BLAS_H

#include "base/common.h"

/* A row-major matrix, to be read as it is or transposed. */
typedef struct BlasOperand
{
	const float *data;
	size_t stride;
	bool transposed;
} BlasOperand;

/* out[rows, columns] = a[rows, depth] b[depth, columns] + keep * out, on the calling thread. */
void blas_multiply(int rows, int columns, int depth, BlasOperand a, BlasOperand b, float keep,
				   float *out, size_t out_stride);

/* Its version and the CPU it believes it is on. */
const char *blas_description(void);

#endif
