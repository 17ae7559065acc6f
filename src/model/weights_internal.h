/* What the files that implement weights.h share. */
#ifndef MODEL_WEIGHTS_INTERNAL_H
#define MODEL_WEIGHTS_INTERNAL_H

#include "model/weights.h"

typedef enum WeightsMode
{
	WEIGHTS_CHECKING,
	WEIGHTS_PACKING,
	WEIGHTS_PACKED,
	WEIGHTS_TRAINABLE,
} WeightsMode;

struct Weights
{
	WeightsMode mode;
	Arena *arena;
	Precision precision;

	Source *source; /* checking and packing */
	Arena *scratch;
	Sink *sink;
	Bytes packed;
	size_t offset; /* into what is being packed or opened */

	Bytes config; /* trainable */
	float *block;
	ParameterList *parameters;
	size_t parameter_capacity;
};

/* A packed file is a series of items, each starting at a multiple of 64 bytes. */
void item_write(Weights *weights, const void *data, size_t size);
void item_end(Weights *weights);
const void *item_take(Weights *weights, size_t size);

/* The checkpoint's tensor, which must be [rows, columns], or [columns] if rows is 0. */
const TensorInfo *expect_tensor(Weights *weights, const char *name, int rows, int columns);

/* Fails on elements that are not finite. */
void read_finite(Source *source, const TensorInfo *tensor, size_t first, size_t count, float *out);

/* A trainable tensor's place in the block; it is added to the list when first named. */
float *parameter_named(Weights *weights, const char *name, int rows, int columns, int role);

/* Rows [first, first + count) of a tensor of `total` rows. Its name is a prefix, as in weights.h.
 */
typedef struct Piece
{
	const char *name;
	int total;
	int first;
	int count;
} Piece;

/* A linear layer whose outputs are those of up to three pieces in turn. */
typedef struct Assembly
{
	Piece pieces[3];
	int inputs;
	bool bias;
	bool transposed;
	MatrixFormat fast_format;
} Assembly;

Linear assemble_linear(Weights *weights, const Assembly *assembly);

/* The layer's matrix in `parts` blocks of rows, each transposed; none in a trainable model. */
Linear assemble_transposes(Weights *weights, const Assembly *assembly, int parts);

/* One layer that does `first` and then `second`; it has no outputs in a trainable model. */
Linear assemble_composition(Weights *weights, const Assembly *first, const Assembly *second);

#endif
