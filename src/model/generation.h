/* How a checkpoint asks to be decoded: generation_config.json, with transformers' meanings. */
#ifndef MODEL_GENERATION_H
#define MODEL_GENERATION_H

#include "format/config.h"

#define NO_TOKEN (-1)
#define MAX_BEAMS 32
#define MAX_END_TOKENS 16

typedef struct TokenIds
{
	const int *ids;
	int count;
} TokenIds;

static inline bool
contains_token(TokenIds tokens, int token)
{
	for (int i = 0; i < tokens.count; i++)
		if (tokens.ids[i] == token)
			return true;
	return false;
}

typedef enum EarlyStopping
{
	EARLY_STOPPING_HEURISTIC, /* false: when no live beam, at its present length, can win */
	EARLY_STOPPING_ALWAYS,	  /* true: as soon as every beam has finished */
	EARLY_STOPPING_NEVER,	  /* when no live beam can win at any length */
} EarlyStopping;

typedef struct GenerationSettings
{
	int start_token; /* starts the decoder; in a decoder-only model, stands for an empty prompt */
	TokenIds end_tokens;
	int forced_first; /* each NO_TOKEN if there is none */
	int forced_end;

	int beams;
	float length_penalty;
	EarlyStopping early_stopping;
	bool renormalize; /* log-probabilities sum to one again after the rules below */

	int min_length; /* counts the prompt or the start token */
	int min_new_tokens;
	float repetition_penalty;
	int no_repeat_ngram;
	const TokenIds *banned; /* phrases that may not be completed; most are one token */
	int banned_count;
} GenerationSettings;

/* transformers' defaults: greedy, with no rules and no special tokens. */
GenerationSettings generation_defaults(void);

/*
 * Replaces the settings that `object` has: a generation_config.json, a config.json or one of its
 * task_specific_params. Token ids must be below `vocabulary`.
 */
void generation_settings_read(GenerationSettings *settings, const json_t *object, int vocabulary,
							  Arena *arena);

#endif
