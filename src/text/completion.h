/* Generation from text to text: prompts, chat turns and stop strings. */
#ifndef TEXT_COMPLETION_H
#define TEXT_COMPLETION_H

#include "text/generate.h"
#include "text/tokenizer.h"

#define MAX_PROMPT_BYTES (4 << 20)
#define MAX_STOP_BYTES 1024

typedef struct Prompt
{
	Bytes text;
	bool chat;	  /* the text is a user's message */
	Bytes system; /* for a chat; absent for the template's own */
} Prompt;

typedef struct Completion
{
	Prompt prompt;
	const Bytes *stops; /* the output ends before the first of these */
	int stop_count;
	int max_tokens;
	int beams; /* 0: the checkpoint's */
	Sampling sampling;

	Bytes output; /* out: the new text, which may not be valid UTF-8 */
} Completion;

/* The ids that the model is fed for a prompt, checked against its limits. */
TokenIds prompt_tokens(const LanguageModel *model, const Tokenizer *tokenizer, Prompt prompt,
					   Arena *arena);

/* Fills each output. Tokens and texts go in `arena`, the model's own work in the run's. */
void complete_prompts(const LanguageModel *model, const Tokenizer *tokenizer, Completion *items,
					  int count, Run *run, Arena *arena);

/* The k likeliest tokens after the input, by the model alone: no generation setting applies. */
BestTokens likeliest_tokens(const LanguageModel *model, TokenIds input, int k, Run *run);

#endif
