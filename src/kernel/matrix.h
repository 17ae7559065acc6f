/*
 * Products of activations with a weight matrix: out = x W^T, with W as [outputs, inputs].
 *
 * The packed formats scale each row of x by itself and sum in a fixed order, so a row's result
 * does not depend on the other rows or on how the work is divided.
 */
#ifndef KERNEL_MATRIX_H
#define KERNEL_MATRIX_H

#include "base/arena.h"

typedef enum MatrixFormat
{
	MATRIX_FLOAT,	   /* row-major float32, multiplied by OpenBLAS */
	MATRIX_SPARSE,	   /* 8 bits, read only for the inputs that x lists; errors near 1% */
	MATRIX_INT16,	   /* errors near 0.03% of a typical output */
	MATRIX_INT8,	   /* errors near 2%, at half the size and twice the speed */
	MATRIX_INT8_FINE,  /* in shorter blocks: where rows have blocks, a little closer and slower */
	MATRIX_INT8_QUICK, /* not rotated, for weights that change at every step of training */
} MatrixFormat;

static inline bool
is_8_bit(MatrixFormat format)
{
	return format >= MATRIX_INT8;
}

typedef enum Activation
{
	ACTIVATION_NONE,
	ACTIVATION_RELU,
	ACTIVATION_GELU,
	ACTIVATION_GELU_TANH,
	ACTIVATION_SILU,
} Activation;

/* Outputs are packed in panels of this many, each complete in itself. */
#define PANEL 16
#define WIDEST_PANEL 128 /* of any format */
#define WIDEST_TILE 64	 /* outputs that a kernel takes together */

/*
 * A row in lists has one for each LIST_OUTPUTS values: a count, and then the values that are not
 * zero, each with its place in its lowest bits.
 */
#define LIST_OUTPUTS 128
#define LIST_WORDS 144

/* With fewer rows than this each, threads divide the outputs, and read half the weights each. */
#define ROWS_WORTH_A_THREAD 16

/* Steps that all divide their rows so leave each row in the cache of one core. */
int rows_a_task(int rows, int most, int threads);

typedef struct Matrix
{
	MatrixFormat format;
	int outputs;
	int inputs;
	const void *data; /* aligned to 64 bytes in the packed formats */

	/* 8-bit only, or NULL: [inputs] factors that were taken out of the columns and go into x. */
	const float *balance;

	/* Sparse only, or NULL: the same in 8 bits, for the rows of x that have too few zeros. */
	const struct Matrix *dense;

	/* Its outputs are whole tiles, and go through a ReLU into lists for a sparse matrix. */
	bool lists;
	bool reads_lists; /* it is a sparse matrix's dense one */
} Matrix;

/* The floats that this many outputs take up in a row of results. */
static inline int
matrix_width(const Matrix *matrix, int outputs)
{
	return matrix->lists ? CEIL_DIV(outputs, LIST_OUTPUTS) * LIST_WORDS : outputs;
}

/*
 * out = activation(x W^T + bias), or x W^T + bias + residual. The residual may be out itself.
 * A sparse matrix takes no activation.
 */
typedef struct Product
{
	const float *x; /* [rows, inputs] */
	size_t x_stride;
	int rows;
	const float *bias; /* [outputs] */
	Activation activation;
	const float *residual; /* [rows, outputs], with out's stride */
	float *out;
	size_t out_stride;
} Product;

size_t matrix_bytes(MatrixFormat format, int outputs, int inputs);

/* Outputs [first, first + count) of a matrix that is not sparse; first is a multiple of PANEL. */
Matrix matrix_slice(const Matrix *matrix, int first, int count);

/* Packs finite, row-major weights. Packing whole panels at a time gives the same. */
void matrix_pack(MatrixFormat format, const float *weights, int outputs, int inputs, void *packed,
				 Arena *scratch);

void matrix_multiply(const Matrix *matrix, const Product *product, int threads);

/* The parts of matrix_multiply, for taking the outputs a few at a time. Not for sparse matrices. */

/* A range of rows and outputs: one task's share of a product. */
typedef struct Share
{
	int first_row;
	int rows;
	int first_output;
	int outputs;
} Share;

typedef struct Division
{
	Share size;
	int row_parts;
	int output_parts;
	int rows;
	int outputs;
} Division;

/* Shares start at a multiple of `output_step`, itself a whole number of panels. */
Division matrix_divide(const Matrix *matrix, int rows, int output_step, int threads);
Share division_share(const Division *division, int index);

/* Rounds the product's x to the matrix's format. */
const int32_t *matrix_prepare(const Matrix *matrix, const Product *product, Arena *scratch);

/* Outputs [first, first + count) on this thread. The product's bias and out start at `first`. */
void matrix_apply(const Matrix *matrix, const Product *product, const int32_t *rounded, int first,
				  int count);

#endif
