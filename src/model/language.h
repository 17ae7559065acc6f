/* What every text family is: token ids in, a stack or two, scores over the vocabulary out. */
#ifndef MODEL_LANGUAGE_H
#define MODEL_LANGUAGE_H

#include "model/generation.h"
#include "model/model.h"
#include "nn/positions.h"

/* A stack, and how token ids become its input rows. */
typedef struct TokenStack
{
	Embedding tokens;
	float token_scale;

	/* Added to the tokens: a learned table if it has data, else sinusoids if there are any. */
	Rows position_table;
	Sinusoids sinusoids;
	int first_position;

	Norm input_norm;
	Stack stack;
	int max_length; /* of a sequence, in tokens */
} TokenStack;

typedef struct LanguageModel
{
	const TokenStack *encoder; /* NULL in a decoder-only model */
	TokenStack decoder;
	float output_scale; /* multiplies the decoder's output before the vocabulary */
	Vocabulary vocabulary;
	GenerationSettings settings;
} LanguageModel;

/* The stack that reads the caller's ids: its max_length and tokens.count bound them. */
static inline const TokenStack *
language_reader(const LanguageModel *model)
{
	return model->encoder ? model->encoder : &model->decoder;
}

/* Runs the ids of all the batch's sequences, end to end, and returns the kept rows. */
Rows token_stack_run(Run *run, const TokenStack *stack, const int *ids, const Batch *batch);

/* The same through the decoder, giving rows that are ready for the vocabulary. */
Rows language_decode(Run *run, const LanguageModel *model, const int *ids, const Batch *batch);

/* The encoder's output for one source. */
Rows language_encode(Run *run, const LanguageModel *model, TokenIds source);

/* language_decode() without a cache, for one `target` and, with an encoder, one `source`. */
Rows language_read(Run *run, const LanguageModel *model, TokenIds source, TokenIds target,
				   int keep);

/* The rest is for the families. */

typedef struct OutputLayer
{
	const char *embedding; /* the name of the decoder's token embedding */
	bool tied;			   /* whether that is also the output layer, by the configuration */
	const char *bias;	   /* a tensor that the checkpoint may have, or NULL */
} OutputLayer;

/* Adds the output layer and the generation settings, and makes `language` the model's. */
void language_finish(Model *model, LanguageModel *language, Weights *weights, OutputLayer output);

/* Fails unless the heads divide the width into parts of a supported size. */
int even_head_size(int width, int heads);

/* The first of the NULL-terminated names that the checkpoint has, or else the first. */
const char *first_present(Weights *weights, const char *const *names);

/* By the names in transformers' configurations. Fails for one that we lack. */
Activation activation_named(const char *name);

extern const Family t5_family, marian_family, bart_family, m2m100_family, gpt2_family, llama_family,
	qwen2_family, qwen3_family;

#endif
