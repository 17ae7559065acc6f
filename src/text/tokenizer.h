/*
 * Text to token ids and back, as the checkpoint's reference tokenizer does it. Text is UTF-8.
 * Time is linear in the text. Any thread may use a tokenizer, each with an arena of its own.
 */
#ifndef TEXT_TOKENIZER_H
#define TEXT_TOKENIZER_H

#include "model/generation.h"
#include "model/weights.h"

#define MAX_TEXT_BYTES (16 << 20)

typedef struct Tokenizer Tokenizer;

/* A token that names a language: ">>fra<<", "__fr__" or "fra_Latn". */
typedef struct LanguageToken
{
	int32_t id;
	char code[28]; /* without the marks around it */
} LanguageToken;

typedef struct TokenizerLanguages
{
	const LanguageToken *tokens;
	int count;
	const char *source; /* as its configuration gives them, or empty */
	const char *target;
} TokenizerLanguages;

/*
 * Call it after model_describe(), in every mode. NULL if the checkpoint has no tokenizer files.
 * Its ids may go past the model's vocabulary, so check them before looking up embeddings.
 */
const Tokenizer *tokenizer_describe(Weights *weights);

/* Fails unless the text is valid and within MAX_TEXT_BYTES. Encoding checks this itself. */
void check_text(Bytes text);

/* The text's own tokens. What looks like a special token, such as "</s>", is plain text. */
TokenIds tokenizer_encode(const Tokenizer *tokenizer, Bytes text, Arena *arena);

/* What the model is fed: the same between the start and end tokens that it expects, if any. */
TokenIds tokenizer_encode_input(const Tokenizer *tokenizer, Bytes text, Arena *arena);

/* The same with this language token, or the tokenizer's own for NO_TOKEN. */
TokenIds tokenizer_encode_in_language(const Tokenizer *tokenizer, Bytes text, int32_t language,
									  Arena *arena);

/*
 * The text of a whole sequence, without special tokens and ids that have no token. With a
 * byte-level vocabulary it may be invalid UTF-8 or hold a NUL.
 */
Bytes tokenizer_decode(const Tokenizer *tokenizer, TokenIds tokens, Arena *arena);

/*
 * What one token adds to a text that has already begun, with its leading space. Empty for a
 * special token or an id that has no token. A continuation's text is these, joined.
 */
Bytes tokenizer_token_bytes(const Tokenizer *tokenizer, int32_t id);

/* A token for people: special ones by name, and NULs or partial characters as <0xE2>. */
Bytes tokenizer_token_display(const Tokenizer *tokenizer, int32_t id, Arena *arena);

/* The id of the token that the vocabulary spells this way ("<|im_end|>"), or NO_TOKEN. */
int32_t tokenizer_find(const Tokenizer *tokenizer, const char *spelling);

/* One more than the largest id. */
int tokenizer_size(const Tokenizer *tokenizer);

/* The token for text that the vocabulary cannot spell, or NO_TOKEN. */
int32_t tokenizer_unknown(const Tokenizer *tokenizer);

TokenizerLanguages tokenizer_languages(const Tokenizer *tokenizer);

/* If the text starts with one of Marian's ">>fra<<" tokens, moves it past that; else NULL. */
const LanguageToken *tokenizer_take_language(const Tokenizer *tokenizer, Bytes *text);

#endif
