/*
 * A head's scores depend only on the product of its query and key matrices, and its result on that
 * of its value and output matrices. Weight decay leaves such a product with a lower rank than the
 * head's size, so a smaller head gives the same.
 */
#include "model/weights_internal.h"

#include <math.h>
#include <string.h>

#include "kernel/kernels.h"

/* What a product may lose, as a share of its length: a third of what rounding to 8 bits does. */
#define TOLERANCE 0.003

/* Two sets of rows, [heads, size, width], that stand for each head's sum of outer products. */
typedef struct Factors
{
	float *sides[2];
	int heads;
	int size;
	int width;
} Factors;

static float *
row_of(const Factors *factors, int side, int head, int row)
{
	return factors->sides[side] + ((size_t) head * factors->size + row) * factors->width;
}

static float
square_of(const Factors *factors, int side, int head, int row)
{
	const float *values = row_of(factors, side, head, row);

	return kernels->dot(values, values, factors->width);
}

static void
add_multiple(float *restrict total, const float *restrict more, float factor, int count)
{
	for (int i = 0; i < count; i++)
		total[i] += factor * more[i];
}

/* Swaps the longest of the rows from `first` on into that place, on both sides. */
static void
bring_longest(const Factors *factors, int side, int head, int first)
{
	int longest = first;
	float most = 0;

	for (int row = first; row < factors->size; row++)
	{
		float square = square_of(factors, side, head, row);

		longest = square > most ? row : longest;
		most = GREATER(square, most);
	}
	for (int each = 0; each < 2; each++)
	{
		float *a = row_of(factors, each, head, first), *b = row_of(factors, each, head, longest);

		for (int i = 0; i < factors->width; i++)
		{
			float moved = a[i];

			a[i] = b[i];
			b[i] = moved;
		}
	}
}

/* Gram-Schmidt with pivoting on one side, while the other changes so as to keep the product. */
static void
orthonormalize(const Factors *factors, int side, int head)
{
	for (int row = 0; row < factors->size; row++)
	{
		float *own = row_of(factors, side, head, row), *partner = row_of(factors, !side, head, row);

		check_cancel();
		bring_longest(factors, side, head, row);

		float length = sqrtf(square_of(factors, side, head, row));
		float inverse = length > 0 ? 1 / length : 0;

		for (int i = 0; i < factors->width; i++)
		{
			own[i] *= inverse;
			partner[i] *= length;
		}
		for (int later = row + 1; later < factors->size; later++)
		{
			float overlap = kernels->dot(own, row_of(factors, side, head, later), factors->width);

			add_multiple(row_of(factors, side, head, later), own, -overlap, factors->width);
			add_multiple(partner, row_of(factors, !side, head, later), overlap, factors->width);
		}
	}
}

/*
 * Taking the sides in turn nears the singular value decomposition. With the first orthonormal, a
 * row of the second is as long as what leaving it out loses. Returns how many rows must stay.
 */
static int
reveal_rank(const Factors *factors, int head)
{
	double whole = 0, lost = 0;

	for (int turn = 0; turn < 3; turn++)
		orthonormalize(factors, turn % 2, head);
	for (int row = 0; row < factors->size; row++)
		whole += square_of(factors, 1, head, row);
	for (int rank = factors->size; rank > 1; rank--)
	{
		lost += square_of(factors, 1, head, rank - 1);
		if (!isfinite(whole) || lost > TOLERANCE * TOLERANCE * whole)
			return rank;
	}
	return 1;
}

/* Returns the size that all heads fit in. If that is smaller, their rows are now that many. */
static int
thin_factors(Weights *weights, const Factors *factors, int step)
{
	int size = 0;

	for (int head = 0; factors->sides[0] && head < factors->heads; head++)
	{
		int rank = reveal_rank(factors, head);

		size = LESSER(GREATER(ROUND_UP(rank, step), size), factors->size);
	}
	for (int side = 0; side < 2; side++)
		for (int head = 0; factors->sides[0] && head < factors->heads; head++)
			memmove(factors->sides[side] + (size_t) head * size * factors->width,
					row_of(factors, side, head, 0), (size_t) size * factors->width * sizeof(float));
	return remembered(weights, size);
}

/* NULL unless packing. */
static float *
rows_of(Weights *weights, Piece piece, int inputs)
{
	return weights->mode == WEIGHTS_PACKING
			   ? read_matrix(weights, &(Assembly){.pieces = {piece}, .inputs = inputs})
			   : NULL;
}

static void
replace_rows(Piece *piece, const float *rows, int count)
{
	*piece = (Piece){piece->name, count, 0, count, rows};
}

void
thin_heads(Weights *weights, const StackShape *shape, Piece projections[3], Piece *output)
{
	int heads = shape->heads, full = shape->head_size, width = shape->width;

	if (weights->precision != PRECISION_FAST || weights->mode == WEIGHTS_CHECKING)
		return;

	Factors scoring = {
		{rows_of(weights, projections[QUERIES], width), rows_of(weights, projections[KEYS], width)},
		heads,
		full,
		width};
	Factors mixing = {
		{rows_of(weights, projections[VALUES], width),
		 transposed(weights, rows_of(weights, *output, heads * full), width, heads * full)},
		heads,
		full,
		width};

	/* All the keys, and each head's values, must be whole panels. */
	int key_size = thin_factors(weights, &scoring, heads % 2 ? PANEL : PANEL / 2);
	int value_size = thin_factors(weights, &mixing, PANEL);

	if (key_size < full)
	{
		replace_rows(&projections[QUERIES], scoring.sides[0], heads * key_size);
		replace_rows(&projections[KEYS], scoring.sides[1], heads * key_size);
	}
	if (value_size < full)
	{
		replace_rows(&projections[VALUES], mixing.sides[0], heads * value_size);
		replace_rows(output, transposed(weights, mixing.sides[1], heads * value_size, width),
					 width);
	}
}
