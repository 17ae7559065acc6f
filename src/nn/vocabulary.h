/* From token ids to rows, and from rows back to scores over tokens. */
#ifndef NN_VOCABULARY_H
#define NN_VOCABULARY_H

#include "format/source.h"
#include "nn/linear.h"

/* [count, width], in the checkpoint's own type. */
typedef struct Embedding
{
	const void *data;
	Dtype dtype;
	int count;
	int width;
} Embedding;

typedef struct Vocabulary
{
	Embedding rows;	   /* the output weights, unrounded */
	Linear projection; /* the same, packed; its bias is the logits' */

	/* Or NULL: a row that was taken from all before packing. It only shifts a row's logits. */
	const float *centre;
} Vocabulary;

typedef struct TokenScore
{
	int token;
	float logit;
} TokenScore;

typedef struct BestTokens
{
	int count;		  /* how many are wanted; at most the vocabulary's size */
	bool normalize;	  /* whether log_total is wanted */
	TokenScore *best; /* out: [count], highest first, the lower id first among equals */
	float log_total;  /* out: log of the sum of exp(logit) over the whole vocabulary */
} BestTokens;

/* Row i is scale * embedding[ids[i]]. The ids must be in range. */
Rows embed(Run *run, const Embedding *embedding, const int *ids, int count, float scale);

/* Fills wanted[i] for each row of x without storing the logits. The best are computed unrounded. */
void vocabulary_best(Run *run, const Vocabulary *vocabulary, Rows x, BestTokens *wanted);

/* [x.count, vocabulary size]. The highest of each row are computed unrounded. */
Rows vocabulary_logits(Run *run, const Vocabulary *vocabulary, Rows x);

#endif
