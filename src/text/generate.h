/*
 * Greedy search, beam search and sampling for many requests at once. In fast precision a result
 * depends only on its own request: not on the others, the memory or the threads.
 */
#ifndef TEXT_GENERATE_H
#define TEXT_GENERATE_H

#include "model/language.h"

#define MAX_NEW_TOKENS 65536

/* A temperature of 0 means search. Otherwise tokens are drawn, and there must be one beam. */
typedef struct Sampling
{
	double temperature;
	int top_k;	  /* 0: no limit */
	double top_p; /* 0 or 1: no limit */
	uint64_t seed;
} Sampling;

/* Says whether generation should end after these new tokens. Called on the caller's thread. */
typedef struct StopRule
{
	bool (*reached)(const struct StopRule *rule, TokenIds output, Arena *scratch);
} StopRule;

typedef struct GenerationRequest
{
	/* The source of an encoder-decoder, or else the prompt; special tokens included. */
	TokenIds input;

	/* NULL for the model's own. To force a first token, copy those and set forced_first. */
	const GenerationSettings *settings;
	int beams; /* 0: the settings' */

	/* From 1; counts the end token. More than generation_room() is an error. */
	int max_tokens;
	Sampling sampling;
	const StopRule *stop; /* or NULL */
} GenerationRequest;

typedef struct GenerationResult
{
	TokenIds output;	/* new tokens, with a forced first one and the end token if it came */
	bool ended;			/* the last of them is an end token */
	bool reached_limit; /* max_tokens cut it short */
} GenerationResult;

/* Fails unless the model can read these ids. */
void check_input(const LanguageModel *model, TokenIds input);

/* What the decoder reads first: the input, or the start token if that is a source or empty. */
TokenIds decoder_prompt(const LanguageModel *model, TokenIds input);

/* The most new tokens that the model has positions for, after this many input tokens. */
int generation_room(const LanguageModel *model, int input_count);

/*
 * Checks all requests, then fills results[i] for requests[i], with ids in run->arena. Works in
 * batches that fit run->memory, less what run->arena is assumed to hold already: an eighth of it.
 */
void generate(const LanguageModel *model, const GenerationRequest *requests, int count,
			  GenerationResult *results, Run *run);

#endif
