/* The matrix products, on odd sizes too. */
#include "kernel_checks.h"

static Matrix
packed(MatrixFormat format, const float *weights, int outputs, int inputs)
{
	size_t width = format == MATRIX_SPARSE ? ROUND_UP(inputs, WIDEST_TILE) : inputs;
	float *padded = NEW_ZEROED(arena, float, outputs *width);
	char *data = NEW(arena, char, matrix_bytes(format, outputs, (int) width) + 256);

	for (size_t row = 0; row < (size_t) outputs; row++)
		memcpy(padded + row * width, weights + row * inputs, inputs * sizeof(float));
	matrix_pack(format, padded, outputs, (int) width, data, arena);
	return (Matrix){format, outputs, (int) width, .data = data};
}

/* A sparse matrix gets the positive part of x, in the lists that an identity matrix gives. */
static void
multiply(const Matrix *matrix, Product product, int threads)
{
	if (matrix->format == MATRIX_SPARSE)
	{
		size_t inputs = product.x_stride;
		float *ones = NEW_ZEROED(arena, float, matrix->inputs *inputs);

		for (size_t i = 0; i < inputs; i++)
			ones[i * inputs + i] = 1;

		Matrix identity = packed(MATRIX_INT16, ones, matrix->inputs, (int) inputs);

		identity.lists = true;

		size_t stride = matrix_width(&identity, identity.outputs);
		float *lists = NEW(arena, float, product.rows *stride);

		matrix_multiply(&identity,
						&(Product){product.x, product.x_stride, product.rows, NULL, ACTIVATION_RELU,
								   NULL, lists, stride},
						threads);
		product.x = lists;
		product.x_stride = stride;
	}
	matrix_multiply(matrix, &product, threads);
}

/* The worst error of one product, relative to the lengths of the two rows multiplied. */
static double
product_error(MatrixFormat format, int rows, int outputs, int inputs, Activation activation)
{
	const float *weights = random_floats((size_t) outputs * inputs, 1 / sqrt(inputs));
	Matrix matrix = packed(format, weights, outputs, inputs);
	size_t stride = outputs + 1;
	float *x = random_floats((size_t) rows * inputs, 1);
	Product product = {x,
					   inputs,
					   rows,
					   random_floats(outputs, 1),
					   activation,
					   activation ? NULL : random_floats(rows * stride, 1),
					   NEW_ZEROED(arena, float, rows *stride),
					   stride};
	double worst = 0;

	for (int i = 0; format == MATRIX_SPARSE && i < rows * inputs; i++)
		x[i] = x[i] > 1 || i < inputs ? fabsf(x[i]) : 0;
	multiply(&matrix, product, 2);
	for (size_t row = 0; row < (size_t) rows; row++)
	{
		for (size_t output = 0; output < (size_t) outputs; output++)
		{
			double sum = product.bias[output], x_square = 0, w_square = 0;

			for (int i = 0; i < inputs; i++)
			{
				double value = x[row * inputs + i], w = weights[output * inputs + i];

				sum += value * w;
				x_square += value * value;
				w_square += w * w;
			}
			sum = plain_activation(activation, sum) +
				  (product.residual ? product.residual[row * stride + output] : 0);
			worst = fmax(worst, worse(0, product.out[row * stride + output], sum) /
									(sqrt(x_square * w_square) + 0.01));
		}
		worst = worse(worst, product.out[row * stride + outputs], 0);
	}
	return worst;
}

static void
test_products(MatrixFormat format, const char *name, double bound)
{
	double worst = 0;
	int trial = 0;

	for (int outputs = 0; outputs < COUNT_OF(sizes); outputs++)
		for (int inputs = 0; inputs < COUNT_OF(sizes); inputs++, trial++)
			worst =
				fmax(worst, product_error(format, trial % 11 + 1, sizes[outputs], sizes[inputs],
										  format == MATRIX_SPARSE ? ACTIVATION_NONE
																  : (Activation) (trial % 7 % 5)));
	check(worst < bound, "%s: %s products are within %.2g", kernels->name, name, worst);
}

/* Rows that are multiples of the weights' rows give the largest sums there can be. */
static void
test_no_overflow(MatrixFormat format, const char *name)
{
	enum
	{
		INPUTS = 4096
	};
	float *rows = NEW(arena, float, (size_t) 64 * INPUTS);
	float out[64][64];
	double worst = 0;

	for (int row = 0; row < 64; row++)
		for (int i = 0; i < INPUTS; i++)
			rows[row * INPUTS + i] = i % 64 == row ? (row % 2 ? 1 : -1) : 0;

	Matrix matrix = packed(format, rows, 64, INPUTS);

	matrix_multiply(&matrix, &(Product){rows, INPUTS, 64, .out = out[0], .out_stride = 64}, 1);
	for (int row = 0; row < 64; row++)
		for (int output = 0; output < 64; output++)
			worst = worse(worst, out[row][output], row == output ? INPUTS / 64 : 0);
	check(worst < INPUTS / 64.0 / 22, "%s: %s sums at their largest do not overflow", kernels->name,
		  name);
}

/*
 * Rows whose rotation has `count` equal values and then zeros: one value makes the longest pair,
 * and more make the longest half of a block. Rotating the identity gives the inverse.
 */
static void
test_no_overflow_once_rotated(void)
{
	enum
	{
		INPUTS = 2 * ROTATION
	};
	static float rows[2 * INPUTS][INPUTS], out[2 * INPUTS][2 * INPUTS];
	double worst = 0;

	for (int i = 0; i < INPUTS; i++)
	{
		float unit[INPUTS] = {0}, rotated[INPUTS], sum = 0;

		unit[i] = 1;
		kernels->rotate(unit, NULL, INPUTS, rotated);
		for (int count = 1; count <= INPUTS; count++)
		{
			sum += rotated[count - 1];
			rows[count - 1][i] = sum;
			rows[INPUTS + count - 1][i] = -sum;
		}
	}

	Matrix matrix = packed(MATRIX_INT8, rows[0], 2 * INPUTS, INPUTS);

	matrix_multiply(
		&matrix,
		&(Product){rows[0], INPUTS, 2 * INPUTS, .out = out[0], .out_stride = (size_t) 2 * INPUTS},
		1);
	for (int a = 0; a < 2 * INPUTS; a++)
		for (int b = 0; b < 2 * INPUTS; b++)
			worst = worse(worst, out[a][b] / (1.0 + LESSER(a % INPUTS, b % INPUTS)),
						  a / INPUTS == b / INPUTS ? 1 : -1);
	check(worst < 2 * 0.5 / 22, "%s: rotated sums at their largest are within %.2g", kernels->name,
		  worst);
}

static void
test_rows_are_independent(MatrixFormat format, const char *name)
{
	enum
	{
		ROWS = 101,
		OUTPUTS = 150,
		INPUTS = 130
	};
	Matrix matrix = packed(format, random_floats((size_t) OUTPUTS * INPUTS, 1), OUTPUTS, INPUTS);
	float *x = random_floats((size_t) ROWS * INPUTS, 1);
	static float together[ROWS][OUTPUTS];
	float alone[OUTPUTS];
	Activation activation = format == MATRIX_SPARSE ? ACTIVATION_NONE : ACTIVATION_GELU;
	int differences = 0;

	x[5] = NAN;
	multiply(&matrix, (Product){x, INPUTS, ROWS, NULL, activation, NULL, together[0], OUTPUTS}, 3);
	for (size_t row = 1; row < ROWS; row++)
	{
		multiply(&matrix, (Product){x + row * INPUTS, INPUTS, 1, NULL, activation, NULL, alone, 0},
				 1);
		for (int i = 0; i < OUTPUTS; i++)
			differences += alone[i] != together[row][i];
	}
	check(differences == 0, "%s: %s rows are the same alone as in a batch", kernels->name, name);
	check(isnan(together[0][0]), "%s: NaN in %s rows is not lost", kernels->name, name);
}

/* The dense matrix is twice the identity and the sparse one is the identity, which tells them
 * apart. */
static void
test_crowded_rows(void)
{
	enum
	{
		SIZE = 3 * WIDEST_TILE
	};
	static float identity[SIZE][SIZE], doubled[SIZE][SIZE], x[SIZE][SIZE], out[SIZE][SIZE];
	double worst = 0;

	for (int row = 0; row < SIZE; row++)
	{
		identity[row][row] = 1;
		doubled[row][row] = 2;
		for (int i = 0; i < SIZE; i++)
		{
			x[row][i] = i < row * 77 % SIZE;
			out[row][i] = 10;
		}
	}

	Matrix dense = packed(MATRIX_INT16, doubled[0], SIZE, SIZE);
	Matrix sparse = packed(MATRIX_SPARSE, identity[0], SIZE, SIZE);

	dense.reads_lists = true;
	sparse.dense = &dense;
	multiply(&sparse,
			 (Product){x[0], SIZE, SIZE, .residual = out[0], .out = out[0], .out_stride = SIZE}, 2);
	for (int row = 0; row < SIZE; row++)
		for (int i = 0; i < SIZE; i++)
			worst =
				worse(worst, out[row][i], 10 + x[row][i] * (row * 77 % SIZE > SIZE / 3 ? 2 : 1.0));
	check(worst < 0.01, "%s: rows with few zeros take the dense matrix", kernels->name);
}

/* Equal inputs of just over half a unit all round up, which gives the largest sums there can be. */
static void
test_no_sparse_overflow(void)
{
	enum
	{
		INPUTS = 65536,
		NONZEROS = 499 * LIST_OUTPUTS
	};
	float *weights = NEW(arena, float, (size_t) 2 * INPUTS), out[2];
	int32_t *lists = NEW_ZEROED(arena, int32_t, (size_t) INPUTS / LIST_OUTPUTS * LIST_WORDS);
	const int32_t one = 0x3f800000;

	for (int i = 0; i < 2 * INPUTS; i++)
		weights[i] = i < INPUTS ? 1 : -1;
	for (int i = 0; i < NONZEROS; i++)
	{
		int32_t *list = lists + (size_t) i / LIST_OUTPUTS * LIST_WORDS;

		list[++list[0]] = one | i % LIST_OUTPUTS;
	}

	Matrix matrix = packed(MATRIX_SPARSE, weights, 2, INPUTS);

	matrix_multiply(&matrix, &(Product){(float *) lists, 0, 1, .out = out, .out_stride = 2}, 1);
	check(out[0] > NONZEROS && out[0] < 2.01 * NONZEROS && out[1] < -NONZEROS &&
			  out[1] > -2.01 * NONZEROS,
		  "%s: sparse sums at their largest do not overflow", kernels->name);
}

static void
test_float_products(void)
{
	double worst = 0;
	int misplaced = 0;

	for (int trial = 0; trial < 100; trial++)
	{
		int rows = trial % 9 + 1, columns = sizes[trial % 10], depth = sizes[trial / 10];
		bool flipped = trial % 3 == 0;
		const float *before = random_floats((size_t) rows * columns, 1);
		float *turned = NEW(arena, float, (size_t) depth *columns);
		FloatProduct p = {rows,
						  columns,
						  depth,
						  random_floats((size_t) rows * depth, 1),
						  flipped ? 1 : depth,
						  flipped ? rows : 1,
						  random_floats((size_t) depth * columns, 1),
						  columns,
						  arena_copy(arena, before, (size_t) rows * columns, sizeof(float)),
						  columns,
						  trial % 4 == 0};

		kernels->multiply_floats(&p);
		for (int at = 0; at < rows * columns; at++)
		{
			double sum = p.accumulate ? before[at] : 0;

			for (int k = 0; k < depth; k++)
				sum += (double) p.a[at / columns * p.a_stride + k * p.a_step] *
					   p.b[k * columns + at % columns];
			worst = worse(worst, p.out[at], sum);
		}
		kernels->transpose(p.b, depth, columns, columns, turned, depth);
		for (int at = 0; at < depth * columns; at++)
			misplaced += turned[at % columns * depth + at / columns] != p.b[at];
	}
	check(worst < 1e-4, "%s: float products are within %.2g", kernels->name, worst);
	check(misplaced == 0, "%s: transposes", kernels->name);
}

static void
test_kernels(void)
{
	/* At worst a typical value has 22 steps, and those of both sides are off by half a step. */
	test_products(MATRIX_INT8, "8-bit", 2 * 0.5 / 22);
	test_products(MATRIX_INT8_FINE, "fine 8-bit", 2 * 0.5 / 22);
	test_products(MATRIX_INT8_QUICK, "unrotated 8-bit", 2 * 0.5 / 22);
	test_products(MATRIX_SPARSE, "sparse", 1.0 / 127);
	test_products(MATRIX_INT16, "16-bit", 1e-4);
	test_no_overflow(MATRIX_INT8, "8-bit");
	test_no_overflow(MATRIX_INT16, "16-bit");
	test_no_overflow_once_rotated();
	test_no_sparse_overflow();
	test_rows_are_independent(MATRIX_INT8, "8-bit");
	test_rows_are_independent(MATRIX_INT16, "16-bit");
	test_rows_are_independent(MATRIX_SPARSE, "sparse");
	test_crowded_rows();
	test_float_products();
}

int
main(void)
{
	return check_each_kernels(test_kernels);
}
