/* Prompts for instruction-tuned models, in the format that their chat template describes. */
#ifndef TEXT_CHAT_H
#define TEXT_CHAT_H

#include "text/tokenizer.h"

/*
 * One message from the user, up to where the assistant's answer starts. If system.data is NULL
 * the template's own system prompt is used, if it has one. Fails if the model has no template, or
 * one in a format that is not supported.
 */
TokenIds chat_encode(const Tokenizer *tokenizer, Bytes system, Bytes message, Arena *arena);

/* The token that ends the assistant's turn, or NO_TOKEN. Generation should stop at it too. */
int32_t chat_end_token(const Tokenizer *tokenizer);

#endif
