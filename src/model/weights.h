/*
 * How a family gets its tensors. It asks for them by name and shape, always in the same order,
 * and that one description serves to check a checkpoint, pack it, open the packed file and lay
 * out parameters for training. A missing or mis-shaped tensor fails with its name.
 *
 * While checking and packing, tensor data pointers are NULL: a description must not read them.
 */
#ifndef MODEL_WEIGHTS_H
#define MODEL_WEIGHTS_H

#include "format/config.h"
#include "nn/stack.h"
#include "nn/vocabulary.h"

/* Raise this whenever a packed file's contents change. It is part of the cache's key. */
#define PACK_VERSION 6

/* Limits on a model's shape, for config_int. */
#define MAX_WIDTH 16384
#define MAX_HIDDEN 65536
#define MAX_LAYERS 256
#define MAX_HEADS 256
#define MAX_POSITIONS (1 << 20)
#define MAX_VOCABULARY (1 << 20)

typedef enum Precision
{
	PRECISION_FAST,
	PRECISION_EXACT,
} Precision;

typedef struct Weights Weights;

/* A tensor inside the block of trainable parameters. */
typedef struct Parameter
{
	TensorInfo tensor; /* always float32 */
	size_t offset;
	enum
	{
		PARAMETER_MATRIX, /* [outputs, inputs] */
		PARAMETER_BIAS,
		PARAMETER_GAIN,
		PARAMETER_TABLE,
	} role;
} Parameter;

typedef struct ParameterList
{
	Parameter *items;
	int count;
	size_t elements; /* the size of the block; parameters follow each other without gaps */
} ParameterList;

/* Checks names and shapes, and reads no tensor. */
Weights *weights_checking(Source *source, Arena *arena);

/* Writes the packed file, which only the same kernels can use. Non-finite weights fail. */
Weights *weights_packing(Source *source, Precision precision, Sink *sink, Arena *arena);

/* Points into a packed file that is aligned to 64 bytes and outlives the model. */
Weights *weights_packed(Bytes packed, Arena *arena);

/*
 * Lays the model that `config` describes over a block of float32 and lists its parameters.
 * Describe once with block NULL to learn the size, then again with the block. The caller fills it.
 */
Weights *weights_trainable(Bytes config, float *block, ParameterList *list, Arena *arena);

/* Holds whatever the description allocates, for the life of the model. */
Arena *weights_arena(const Weights *weights);

/* Whether the checkpoint has a tensor. Always true for a trainable model. */
bool weights_has(Weights *weights, const char *name);

/* A JSON file of the checkpoint, or NULL. */
json_t *weights_json(Weights *weights, const char *file);

/*
 * Derived data, such as a tokenizer's tables. `build` runs when checking and packing, and may
 * return nothing. The result is readable in every mode, aligned to 64 bytes, and holds no pointers.
 */
typedef Bytes (*BlobBuilder)(Source *source, void *argument, Arena *scratch);
Bytes weights_blob(Weights *weights, BlobBuilder build, void *argument);

/* [width], in float32. It may be stored with leading axes of length 1. */
const float *weights_vector(Weights *weights, const char *name, int width);

/* [count, width] in float32, for rows_gather: learned positions or tokens. */
Rows weights_table(Weights *weights, const char *name, int count, int width);

Embedding weights_embedding(Weights *weights, const char *name, int count, int width);

/* The output layer [count, width]. Pass `tied` if that embedding is this tensor; bias may be NULL.
 */
Vocabulary weights_vocabulary(Weights *weights, const char *name, const Embedding *tied,
							  const char *bias, int count, int width);

/* Names below are prefixes, to which "weight" and "bias" are added: "fc1." or "in_proj_". */

typedef struct LinearSpec
{
	const char *name;
	int outputs;
	int inputs;
	bool bias;
	MatrixFormat fast_format; /* used in fast precision; MATRIX_INT16 if left out */
} LinearSpec;

Linear weights_linear(Weights *weights, LinearSpec spec);

/* A layer and the one that reads it, which may be MATRIX_SPARSE if only a ReLU is between. */
void weights_pair(Weights *weights, const LinearSpec specs[2], Linear *first, Linear *second);

/* A layer norm has a gain and a bias, an RMS norm only a gain. */
Norm weights_norm(Weights *weights, const char *name, NormKind kind, int width, float epsilon);

typedef struct AttentionNames
{
	const char *norm;
	const char *fused; /* queries, keys and values in one tensor; or else the next three */
	const char *query;
	const char *key;
	const char *value;
	const char *output; /* NULL if the layer lacks this block */

	/* Each NULL if the family lacks it. The last two are whole names, not prefixes. */
	const char *query_norm;
	const char *key_norm;
	const char *length_gain;
	const char *phase_signal;
} AttentionNames;

typedef struct StackNames
{
	const char *layers; /* "encoder.layers." gives "encoder.layers.0." before each name below */
	AttentionNames self;
	AttentionNames group;
	AttentionNames cross;
	const char *feed_forward_norm;
	const char *feed_forward_gate; /* if gated: the matrix whose result is activated */
	const char *feed_forward_input;
	const char *feed_forward_output;

	const char *final_norm;	   /* a whole prefix, or NULL */
	const char *relative_bias; /* a whole tensor name, [buckets, heads] */

	bool projection_bias; /* on queries, keys and values */
	bool output_bias;	  /* on attention's output */
	bool feed_forward_bias;
	bool transposed; /* matrices are stored [inputs, outputs], as in GPT-2 */

	/* Which matrices may be MATRIX_INT8 in fast precision; the others are MATRIX_INT16. */
	unsigned narrow;
} StackNames;

enum
{
	NARROW_ATTENTION_INPUT = 1,
	NARROW_ATTENTION_OUTPUT = 2,
	NARROW_FEED_FORWARD_INPUT = 4,
	NARROW_FEED_FORWARD_OUTPUT = 8,
	NARROW_ALL = 15,

	/* Except feed-forward outputs with a huge weight, which make a language model's outliers. */
	WIDEN_SPIKED = 16,

	/* In MATRIX_INT8_FINE, which keeps a small model's loss of quality well within 1%. */
	NARROW_FINELY = 32,

	/* Feed-forward outputs in MATRIX_SPARSE, if they follow a ReLU. For families whose published
	 * checkpoints leave about nine in ten of its results at zero. */
	SPARSE_AFTER_RELU = 64,
};

Stack weights_stack(Weights *weights, const StackShape *shape, const StackNames *names);

#endif
