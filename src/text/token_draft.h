/* A tokenizer while its files are being read, and the readers that fill it in. */
#ifndef TEXT_TOKEN_DRAFT_H
#define TEXT_TOKEN_DRAFT_H

#include "text/token_tables.h"

#define MAX_TOKEN_BYTES 1024
#define MAX_TOKENIZER_BYTES (64 << 20)
#define MAX_MERGES (4 * MAX_VOCABULARY)

typedef struct DraftToken
{
	Bytes spelling;
	TokenKind kind;
	double score;
} DraftToken;

/* Tokens by id. */
typedef struct TokenSet
{
	DraftToken *items;
	int count;
	size_t capacity;
} TokenSet;

typedef struct DraftMerge
{
	Bytes left;
	Bytes right;
} DraftMerge;

typedef struct TokenDraft
{
	Arena *arena;
	TokenTables tables;
	TextBuffer block; /* with room for `tables` at its start */

	TokenSet tokens;
	TokenSet pieces;  /* if tables.renumbered */
	TokenSet outputs; /* if the decoder has a vocabulary of its own */
	Bytes spellings;  /* the trie of `tokens`, from draft_index() */

	DraftMerge *merges; /* by rank */
	size_t merge_count;
	size_t merge_capacity;
	bool merge_by_score; /* SentencePiece lists none: any two pieces that spell a third merge */

	int normalizer_count; /* how many of the steps come before words are split */
} TokenDraft;

/*
 * A draft is made in this order: start it, add tokens, steps and merges, index it, look tokens up
 * by their spelling, and finish it.
 */
TokenDraft *draft_start(Arena *arena);
Extent draft_store(TokenDraft *draft, Bytes data);
void draft_add_token(TokenDraft *draft, TokenSet *set, int64_t id, DraftToken token);
void draft_add_step(TokenDraft *draft, Step step);
void draft_add_merge(TokenDraft *draft, Bytes left, Bytes right);
void draft_index(TokenDraft *draft);
int32_t draft_find(const TokenDraft *draft, const char *spelling);
void draft_wrap(Wrapping *wrapping, int64_t id);
Bytes draft_finish(TokenDraft *draft);

/* sentencepiece.c: the model's steps and options, and its pieces into `set`. */
void sentencepiece_read(TokenDraft *draft, Bytes file, const char *name, TokenSet *set);

/* tokenizer_json.c */

#define GPT2_WORDS                                                                                 \
	"'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

/* Returns the spelling of the unknown token, or NULL. */
const char *tokenizer_json_read(TokenDraft *draft, const json_t *file, bool split_at_spaces);

/* Fails unless it is a whole number. */
int64_t json_id(const json_t *value);

/* An object from spellings to ids. */
void read_vocabulary(TokenDraft *draft, json_t *vocabulary, TokenSet *set);

/* An object with "content", "special" and "normalized". */
void read_added_token(TokenDraft *draft, const json_t *token, int64_t id);

/* "left right" */
void read_merge(TokenDraft *draft, Bytes line);

/* The steps of byte-level BPE. `words` is the expression that splits the text first, or NULL. */
void add_byte_level_steps(TokenDraft *draft, bool prefix_space, const char *words);

/* tokenizer_files.c: the finished block, which is empty if the checkpoint has no tokenizer. */
Bytes tokenizer_files_read(Source *source, Arena *arena);

/* tokenizer.c: NULL for an empty block. */
const Tokenizer *tokenizer_open(Bytes block, Arena *arena);

#endif
