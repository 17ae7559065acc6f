/* A model's attention weights for one input, kept for listing or drawing. */
#ifndef TEXT_ATTENTION_MAP_H
#define TEXT_ATTENTION_MAP_H

#include "model/forecaster.h"
#include "text/completion.h"

#define EVERY (-1)

/* Encoder, decoder and cross. One series has no group to attend to. */
#define MAP_STACKS 3

/* Each is EVERY or counts from 0. */
typedef struct AttentionFilter
{
	int stack; /* an AttentionKind */
	int layer;
	int head;
} AttentionFilter;

typedef struct AttentionMap
{
	AttentionRow *rows; /* by stack, layer, head and query, which is a position */
	size_t count;

	/* The token at each position; NULL for a series. */
	const Bytes *encoder_tokens;
	const Bytes *decoder_tokens;
} AttentionMap;

extern const char *const stack_names[MAP_STACKS];

/* An encoder-decoder first writes its greedy answer, and the decoder's weights are for that. */
AttentionMap text_attention(const LanguageModel *model, const Tokenizer *tokenizer, Bytes text,
							AttentionFilter filter, Run *run);

/* While forecasting the value after these, which are finite or NaN for missing. */
AttentionMap series_attention(const Forecaster *model, const double *values, int length,
							  AttentionFilter filter, Run *run);

typedef struct AttentionExtent
{
	size_t rows;
	int queries;
	int keys;
} AttentionExtent;

/* Of the stack whose rows start at `first`. */
AttentionExtent attention_extent(const AttentionMap *map, size_t first);

static inline const Bytes *
query_tokens(const AttentionMap *map, AttentionKind kind)
{
	return kind == ATTENTION_ENCODER ? map->encoder_tokens : map->decoder_tokens;
}

static inline const Bytes *
key_tokens(const AttentionMap *map, AttentionKind kind)
{
	return kind == ATTENTION_DECODER ? map->decoder_tokens : map->encoder_tokens;
}

/* An SVG with a heat map for each stack: the mean over the map's layers and heads. */
Bytes attention_plot(const AttentionMap *map, Arena *arena);

#endif
