/* The parts of matrix.h that are particular to MATRIX_SPARSE. */
#ifndef KERNEL_SPARSE_H
#define KERNEL_SPARSE_H

#include "kernel/matrix.h"

void sparse_pack_panel(const float *weights, int count, int inputs, void *panel);

/* Each row's nonzeros. A crowded row, which is left to the dense matrix, has a count of -1. */
const int32_t *sparse_prepare(const Matrix *matrix, const Product *product, Arena *scratch);

/* How many rows in turn are crowded, from `first` and before `end`. */
int sparse_crowded_run(const Matrix *matrix, const int32_t *nonzeros, int first, int end);

/* From a row in lists to all its values. */
void spread_lists(const float *lists, int inputs, float *out);

#endif
