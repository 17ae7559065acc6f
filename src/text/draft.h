/*
 * Guesses at a sequence's next tokens. One row leaves the processor waiting for memory, so the
 * decoder can check a few guesses at little cost. A wrong guess never changes the output.
 */
#ifndef TEXT_DRAFT_H
#define TEXT_DRAFT_H

#include "model/generation.h"

/* Writes up to `most` tokens that followed the end of `history` before, there or in `source`. */
int draft_tokens(TokenIds history, TokenIds source, int *draft, int most);

#endif
