/* From the decoder's rows to the tokens that may come next, under the checkpoint's rules. */
#ifndef TEXT_CHOOSE_H
#define TEXT_CHOOSE_H

#include "text/generate.h"

typedef struct Choice
{
	const GenerationRequest *request; /* with its settings and beams filled in */
	TokenIds history;				  /* all that the decoder has read */
	int generated;					  /* how many of those are new */

	/* Out. For beam search the likeliest, with log-probabilities; otherwise the one to take. */
	TokenScore *tokens;
	int count; /* 0 if the rules allow none */
} Choice;

/* Makes choices[i] from row i of x. The tokens are in run->arena. */
void choose_tokens(Run *run, const Vocabulary *vocabulary, Rows x, Choice *choices);

/* Its working memory: about CHOICE_BYTES for each row, and this much besides. */
#define CHOICE_BYTES 1024
size_t choosing_bytes(const Vocabulary *vocabulary, size_t memory);

/* How many continuations of all its beams transformers' beam search looks at. */
int beam_candidates(const GenerationRequest *request);

/* Fails unless a score is finite, which finite weights can still overflow. */
void check_score(float score);

#endif
