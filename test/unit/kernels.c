/* Every kernel of every instruction set against a plain loop in double, on odd sizes too. */
#include "check.h"

#include <math.h>

#include "base/random.h"
#include "kernel/kernels.h"
#include "emulated.h"

static const int sizes[] = {1, 2, 3, 7, 16, 17, 33, 64, 100, 257};

static Arena *arena;
static Random source_of_numbers = {1};

static float *
random_floats(size_t count, double scale)
{
	float *values = NEW(arena, float, count);

	for (size_t i = 0; i < count; i++)
		values[i] = (float) (scale * random_normal(&source_of_numbers));
	return values;
}

/* The larger error; NaN counts as infinite. */
static double
worse(double worst, double got, double wanted)
{
	return isnan(got) ? INFINITY : fmax(worst, fabs(got - wanted));
}

static double
plain_activation(Activation activation, double x)
{
	switch (activation)
	{
		case ACTIVATION_RELU:
			return fmax(x, 0);
		case ACTIVATION_GELU:
			return x * (1 + erf(x / sqrt(2))) / 2;
		case ACTIVATION_GELU_TANH:
			return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
		case ACTIVATION_SILU:
			return x / (1 + exp(-x));
		default:
			return x;
	}
}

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

/* Four heads over two key heads; only the last three are asked for. */
static double
key_rows_error(int size, int value_size, bool bfloat16)
{
	enum
	{
		KEYS = 5
	};
	const float *query = random_floats((size_t) 4 * size, 1), *weights = random_floats(KEYS, 1);
	const float *exact[KEYS];
	const void *rows[KEYS];
	KeyRows keys = {rows, KEYS, bfloat16, (size_t) 2 * size, size, value_size, 2};
	float scores[3][KEYS];
	float *mixed = NEW(arena, float, size);
	double worst = 0;

	for (int key = 0; key < KEYS; key++)
	{
		uint16_t *narrow = NEW(arena, uint16_t, (size_t) 4 * size);

		exact[key] = random_floats((size_t) 4 * size, 1 / sqrt(size));
		kernels->to_bfloat16(exact[key], 4 * size, narrow);
		rows[key] = bfloat16 ? (const void *) narrow : exact[key];
	}
	kernels->score_keys(&keys, query, 1, 3, scores[0]);
	for (int head = 1; head < 4; head++)
	{
		double sums[KEYS] = {0};

		kernels->mix_values(&keys, weights, head, mixed);
		for (int i = 0; i < value_size; i++)
		{
			double value = 0;

			for (int key = 0; key < KEYS; key++)
				value += (double) weights[key] * exact[key][2 * size + head / 2 * value_size + i];
			worst = worse(worst, mixed[i], value);
		}
		for (int at = 0; at < KEYS * size; at++)
			sums[at / size] += (double) query[head * size + at % size] *
							   exact[at / size][head / 2 * size + at % size];
		for (int key = 0; key < KEYS; key++)
			worst = worse(worst, scores[head - 1][key], sums[key]);
	}
	return worst;
}

/* A block of the last queries, with the second of two heads of keys. */
static double
block_error(int size, int count, bool rounded, bool causal)
{
	enum
	{
		REACH = 3 + WIDEST_VECTOR
	};
	int queries = LESSER(count, QUERY_BLOCK - size % 5), value_size = size - count % 3 * size / 4;
	size_t width = size;
	const float *q = random_floats(queries * width, 1), *slopes = random_floats(7, 1) + 3;
	const float *all = random_floats(count * width * 4, 1 / sqrt(size));
	const void **rows = NEW(arena, const void *, count);
	float *out = NEW(arena, float, queries *width), bias[2 * REACH + 1];
	double *weights = NEW(arena, double, count), worst = 0;
	QueryBlock block = {size,
						value_size,
						rounded,
						0.5f,
						causal,
						bias + REACH,
						REACH,
						queries,
						count - queries,
						count,
						NEW(arena, float, count *width),
						NEW(arena, float, count *width),
						NEW_ZEROED(arena, float, QUERY_BLOCK *width),
						NEW(arena, float, (size_t) (count + 1) * QUERY_BLOCK)};

	for (int i = -REACH; i <= REACH; i++)
		bias[REACH + i] = slopes[LESSER(GREATER(i, -3), 3)];
	for (int key = 0; key < count; key++)
		rows[key] = all + key * width * 4;
	kernels->gather_head(&(KeyRows){rows, count, false, 2 * width, size, value_size, 1}, 1, &block);
	kernels->score_block(&block, q, width);
	kernels->weigh_block(&block);
	kernels->mix_block(&block, out, width);
	for (int query = 0; query < queries; query++)
	{
		int place = count - queries + query, seen = causal ? place + 1 : count;
		double total = 0;

		for (int key = 0; key < seen; key++)
		{
			double score = slopes[LESSER(GREATER(key - place, -3), 3)];

			for (int i = 0; i < size; i++)
				score += (double) q[query * width + i] * all[(key * 4 + 1) * width + i];
			total += weights[key] = exp(score / 2);
		}
		for (int i = 0; i < value_size; i++)
		{
			double mixed = 0;

			for (int key = 0; key < seen; key++)
				mixed += weights[key] / total * all[(key * 4 + 2) * width + value_size + i];
			worst = worse(worst, out[query * width + i], mixed);
		}
	}
	return worst;
}

static void
test_query_blocks(bool rounded, double bound)
{
	double worst = 0;

	for (int trial = 0; trial < 90; trial++)
		worst = fmax(worst, block_error(sizes[trial / 10], sizes[trial % 10], rounded, trial % 3));
	check(worst < bound, "%s: blocks of queries are within %.2g", kernels->name, worst);
}

static double
normalize_error(int count, bool centred)
{
	const float *x = random_floats(count, 3), *gain = random_floats(count, 1);
	const float *bias = centred ? random_floats(count, 1) : NULL;
	float *out = NEW(arena, float, count);
	double mean = 0, square = 0, worst = 0;

	kernels->normalize(x, count, centred, 0.5f, gain, bias, out);
	for (int i = 0; centred && i < count; i++)
		mean += x[i] / (double) count;
	for (int i = 0; i < count; i++)
		square += (x[i] - mean) * (x[i] - mean) / count;
	for (int i = 0; i < count; i++)
		worst = worse(worst, out[i],
					  (x[i] - mean) / sqrt(square + 0.5) * gain[i] + (bias ? bias[i] : 0));
	return worst;
}

static double
softmax_error(int count)
{
	const float *x = random_floats(count, 40);
	int rows = count % 6 + 1, stride = count + 1;
	float *weights = NEW_ZEROED(arena, float, (size_t) rows *stride);
	double most = -INFINITY, total = 0, halved_total = 0, square = 0;

	for (int i = 0; i < count; i++)
		most = fmax(most, x[i]);
	for (int i = 0; i < count; i++)
	{
		total += exp(x[i] - most);
		halved_total += exp((x[i] - most) / 2);
		square += (double) x[i] * x[i];
	}

	double worst = worse(0, kernels->maximum(x, count), most);

	worst = worse(worst, kernels->sum_exponentials(x, count, (float) most) / total, 1);
	worst = worse(worst, kernels->dot(x, x, count) / square, 1);

	const float *exponents = random_floats(count, 10);
	float *powers = arena_copy(arena, exponents, count, sizeof(float));

	kernels->exponentiate(powers, count);
	for (int i = 0; i < count; i++)
		worst = worse(worst, powers[i] / exp((double) exponents[i]), 1);

	/* Row i is x turned by i places. */
	for (int at = 0; at < rows * count; at++)
		weights[at + at / count] = x[(at + at / count) % count];
	kernels->softmax(weights, rows, stride, count, 0.5f);
	for (int at = 0; at < rows * stride; at++)
		worst = worse(worst, weights[at],
					  at % stride == count ? 0 : exp((x[at % count] - most) / 2) / halved_total);
	return worst;
}

/* Row i is i + 1 times x. Nothing is written past the last. */
static double
dots_error(int count, int others)
{
	const float *x = random_floats(count, 1), *rows[5];
	float products[6] = {0};
	double square = 0, worst = 0;

	for (int i = 0; i < count; i++)
		square += (double) x[i] * x[i];
	for (int row = 0; row < others; row++)
	{
		float *multiple = NEW(arena, float, count);

		for (int i = 0; i < count; i++)
			multiple[i] = x[i] * (float) (row + 1);
		rows[row] = multiple;
	}
	kernels->dots(x, rows, others, count, products);
	for (int row = 0; row <= others; row++)
		worst = worse(worst, products[row] / square / (row + 1), row < others);
	return worst;
}

static double
activation_error(int count, Activation activation)
{
	const float *x = random_floats(count, count > 64 ? 100 : 2);
	float *y = arena_copy(arena, x, count, sizeof(float));
	double worst = 0;

	kernels->activate(activation, y, count);
	for (int i = 0; i < count; i++)
		worst = worse(worst, y[i], plain_activation(activation, x[i]));
	return worst;
}

static void
test_rows(void)
{
	double keys = 0, narrow_keys = 0, norms = 0, sums = 0, activations = 0;

	for (int i = 0; i < COUNT_OF(sizes); i++)
	{
		keys = fmax(keys, key_rows_error(sizes[i], sizes[i - i % 2], false));
		narrow_keys = fmax(narrow_keys, key_rows_error(sizes[i], sizes[i - i % 2], true));
		norms =
			fmax(norms, fmax(normalize_error(sizes[i], false), normalize_error(sizes[i], true)));
		sums = fmax(sums, fmax(softmax_error(sizes[i]), dots_error(sizes[i], i % 5 + 1)));
		for (Activation kind = ACTIVATION_NONE; kind <= ACTIVATION_SILU; kind++)
			activations = fmax(activations, activation_error(sizes[i], kind));
	}
	check(keys < 1e-5, "%s: scores and values are within %.2g", kernels->name, keys);
	check(narrow_keys < 0.03, "%s: in bfloat16 within %.2g", kernels->name, narrow_keys);
	check(norms < 1e-5, "%s: norms are within %.2g", kernels->name, norms);
	check(sums < 2e-6, "%s: softmax and sums are within %.2g", kernels->name, sums);
	check(activations < 2e-6, "%s: activations are within %.2g", kernels->name, activations);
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
	test_query_blocks(false, 1e-5);
	test_query_blocks(true, 0x1p-6);
	test_rows();
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);
	with_each_kernels(test_kernels);
	arena_destroy(arena);
	return checks_done();
}
