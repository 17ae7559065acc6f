/* Packs sparse matrices, and sorts the rows of x into those that are sparse enough and the rest. */
#include "kernel/sparse.h"

#include <math.h>
#include <string.h>

#include "kernel/kernels.h"

/* A row is faster with the dense matrix if more than one input in this many is not 0. */
#define CROWDED 3

/*
 * The kernel reads two bytes whole as the upper one's weight, so that is rounded with the lower one
 * in place. Their outputs are a vector apart, in the order that `interleave` leaves them in.
 */
void
sparse_pack_panel(const float *weights, int count, int inputs, void *panel)
{
	int outputs = kernels->sparse_panel, lanes = kernels->lanes;
	float *units = memset(panel, 0, matrix_bytes(MATRIX_SPARSE, outputs, inputs));

	for (int output = 0; output < count; output++, weights += inputs)
	{
		int vector = output / lanes, lane = output % lanes;
		int pair = vector / 4 * 2 * lanes + lane / 4 * 8 + vector / 2 % 2 * 4 + lane % 4;
		uint16_t *both = (uint16_t *) (units + outputs) + pair;
		float largest = 1e-30f;

		for (int i = 0; i < inputs; i++)
			largest = GREATER(fabsf(weights[i]), largest);
		units[output] = largest / (127 * 256);
		for (int i = 0; i < inputs; i++, both += outputs / 2)
		{
			float steps = weights[i] / largest * 127 - (float) *both / 256;

			*both |= (uint8_t) (int) (steps + 256.5f) << vector % 2 * 8;
		}
	}
}

static bool
is_crowded(const Matrix *matrix, const Product *product, int row)
{
	const float *list = product->x + row * product->x_stride;
	int count = 0;

	for (int first = 0; first < matrix->inputs; first += LIST_OUTPUTS, list += LIST_WORDS)
		count += list_count(list);
	return matrix->dense && count > matrix->inputs / CROWDED;
}

const int32_t *
sparse_prepare(const Matrix *matrix, const Product *product, Arena *scratch)
{
	size_t words = nonzeros_words(matrix->inputs);
	int32_t *nonzeros = NEW(scratch, int32_t, product->rows * words);
	size_t share = matrix_bytes(MATRIX_SPARSE, 1, matrix->inputs) / product->rows;

	for (int row = 0; row < product->rows; row++)
	{
		if (product->rows >= ROWS_WORTH_A_THREAD)
			fetch_bytes((const char *) matrix->data + row * share, share);
		if (is_crowded(matrix, product, row))
			nonzeros[row * words] = -1;
		else
			kernels->join_lists(product->x + row * product->x_stride, matrix->inputs,
								nonzeros + row * words);
	}
	return nonzeros;
}

int
sparse_crowded_run(const Matrix *matrix, const int32_t *nonzeros, int first, int end)
{
	int row = first;

	while (row < end && nonzeros[row * nonzeros_words(matrix->inputs)] < 0)
		row++;
	return row - first;
}

void
spread_lists(const float *lists, int inputs, float *out)
{
	memset(out, 0, inputs * sizeof(float));
	for (float *values = out; values < out + inputs; values += LIST_OUTPUTS, lists += LIST_WORDS)
#pragma GCC unroll 8
		for (size_t i = 1, count = list_count(lists); i <= count; i++)
		{
			uint32_t entry;

			memcpy(&entry, lists + i, sizeof entry);
			memcpy(values + entry % LIST_OUTPUTS, &entry, sizeof entry);
		}
}
