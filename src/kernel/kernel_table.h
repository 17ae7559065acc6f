/*
 * Defines the table KERNELS, named KERNELS_NAME, over the including file's vectors. INT8_OFFSET
 * is added to 8-bit weights: 128 where the instructions want them unsigned, else 0.
 */
#include "kernel/attention_kernels.h"
#include "kernel/float_kernels.h"
#include "kernel/packed_kernel.h"
#include "kernel/rounding_kernels.h"
#include "kernel/series_kernels.h"
#include "kernel/sparse_kernel.h"
#include "kernel/training_kernels.h"

#include "kernel/block_attention_kernels.h"

const Kernels KERNELS = {
	.name = KERNELS_NAME,
	.lanes = LANES,
	.int8_block_groups = INT8_BLOCK / 4,
	.sparse_panel = SPARSE_PANEL,
	.rotate = rotate,
	.round_int8 = round_int8,
	.round_int16 = round_int16,
	.multiply_packed = multiply_packed,
	.join_lists = join_lists,
	.multiply_sparse = multiply_sparse,
	.multiply_floats = multiply_floats,
	.transpose = transpose,
	.score_keys = score_keys,
	.mix_values = mix_values,
	.gather_head = gather_head,
	.score_block = score_block,
	.weigh_block = weigh_block,
	.mix_block = mix_block,
	.activate = activate,
	.normalize = normalize_row,
	.softmax = softmax,
	.dot = dot,
	.dots = dots,
	.maximum = maximum,
	.exponentiate = exponentiate,
	.sum_exponentials = sum_exponentials,
	.to_bfloat16 = to_bfloat16,
	.series = &series_kernels,
	.training = &training_kernels,
};
