/* The parts of matrix.h that are particular to MATRIX_SPARSE. */
#ifndef KERNEL_SPARSE_H
#define KERNEL_SPARSE_H

#include "kernel/matrix.h"

void sparse_pack_panel(const float *weights, int count, int inputs, void *panel);

/* Whether the product's row has so few zeros that it is left to the dense matrix. */
bool sparse_is_crowded(const Matrix *matrix, const Product *product, int row);

/* Each row's nonzeros; a crowded row has a count of -1. */
const int32_t *sparse_prepare(const Matrix *matrix, const Product *product, Arena *scratch);

/* From a row in lists to all its values. */
void spread_lists(const float *lists, int inputs, float *out);

#endif
