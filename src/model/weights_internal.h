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

/* Only checking and packing have scratch memory. */
ArenaMark mark_scratch(Weights *weights);
void release_scratch(Weights *weights, ArenaMark mark);

/* A packed file is a series of items, each starting at a multiple of 64 bytes. */
void item_write(Weights *weights, const void *data, size_t size);
void item_end(Weights *weights);
const void *item_take(Weights *weights, size_t size);

/* Writes an item of floats when packing, and returns it when the packed file is opened. */
const float *item_of_floats(Weights *weights, const float *values, size_t count);

/* A small fact that is learned from the checkpoint and needed again to open the packed file. */
int remembered(Weights *weights, int fact);

/* The checkpoint's tensor, which must be [rows, columns], or [columns] if rows is 0. */
const TensorInfo *expect_tensor(Weights *weights, const char *name, int rows, int columns);

/* Fails on elements that are not finite. */
void read_finite(Source *source, const TensorInfo *tensor, size_t first, size_t count, float *out);

/* A trainable tensor's place in the block; it is added to the list when first named. */
float *parameter_named(Weights *weights, const char *name, int rows, int columns, int role);

/* A matrix to pack: some rows each of up to three tensors, or of floats already in memory. */
typedef struct MatrixParts
{
	struct
	{
		const TensorInfo *tensor;
		const float *whole; /* all its rows, or NULL to read them from the checkpoint */
		int first;
		int count;
	} parts[3];
	int outputs;
	int inputs;
} MatrixParts;

typedef struct PackOptions
{
	MatrixFormat fast_format;
	bool widen_if_spiked;
	const float **centre; /* if given, the mean row may be taken out and returned here */
} PackOptions;

void read_rows(Weights *weights, const MatrixParts *matrix, int first, int count, float *out);

/* Packs the matrix or finds it in the packed file. Its parts are read only when packing. */
Matrix weights_matrix(Weights *weights, const MatrixParts *matrix, PackOptions options);

/* Rows [first, first + count) of a tensor of `total` rows. Its name is a prefix, as in weights.h.
 */
typedef struct Piece
{
	const char *name;
	int total;
	int first;
	int count;
	const float *rows; /* if not NULL, these stand in for the tensor */
} Piece;

/* A linear layer whose outputs are those of up to three pieces in turn. */
typedef struct Assembly
{
	Piece pieces[3];
	int inputs;
	bool bias;
	bool transposed;
	MatrixFormat fast_format;
	bool widen_if_spiked;
} Assembly;

Linear assemble_linear(Weights *weights, const Assembly *assembly);

/* As weights_pair. */
void assemble_pair(Weights *weights, const Assembly assemblies[2], Linear *first, Linear *second);

/* [outputs, inputs], when packing. */
float *read_matrix(Weights *weights, const Assembly *assembly);

/* [columns, rows] in scratch memory; NULL if the matrix is. */
float *transposed(Weights *weights, const float *matrix, int rows, int columns);

/* Zeros if the layer has no bias; NULL if there is no checkpoint to read. */
float *read_bias(Weights *weights, const Assembly *assembly);

/* rows: [outputs, inputs] when packing. A trainable model has no derived matrices. */
Matrix derived_matrix(Weights *weights, const float *rows, int outputs, int inputs,
					  MatrixFormat format);

enum
{
	QUERIES,
	KEYS,
	VALUES,
};

/* In fast precision, may give the pieces fewer rows for each head, and `output` as many inputs. */
void thin_heads(Weights *weights, const StackShape *shape, Piece projections[3], Piece *output);

/* The layer's matrix in `parts` blocks of rows, each transposed; none in a trainable model. */
Linear assemble_transposes(Weights *weights, const Assembly *assembly, int parts);

/* One layer that does `first` and then `second`; it has no outputs in a trainable model. */
Linear assemble_composition(Weights *weights, const Assembly *first, const Assembly *second);

#endif
