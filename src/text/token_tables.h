/*
 * A tokenizer as one block without pointers, whatever files it came from. Text passes through the
 * steps, which rewrite it and cut it into words; the segmenter then cuts each word into pieces.
 */
#ifndef TEXT_TOKEN_TABLES_H
#define TEXT_TOKEN_TABLES_H

#include "text/charsmap.h"
#include "text/pattern.h"
#include "text/tokenizer.h"
#include "text/trie.h"

#define MAX_STEPS 24
#define MAX_WRAPPING_TOKENS 4

/* Bytes of the block. They are aligned for any array, and a NUL follows them. */
typedef struct Extent
{
	uint32_t offset;
	uint32_t size;
} Extent;

typedef enum TokenKind
{
	TOKEN_ABSENT,
	TOKEN_ORDINARY,
	TOKEN_SPECIAL,	  /* never made from text, and left out of decoded text */
	TOKEN_BYTE,		  /* <0xE2>, for characters that have no token */
	TOKEN_ADDED,	  /* found whole in the text, before any other step */
	TOKEN_ADDED_LATE, /* found whole in the normalised text */
} TokenKind;

typedef enum StepKind
{
	STEP_ADDED_TOKENS, /* data: their trie */
	STEP_CHARSMAP,	   /* data: the map */
	STEP_CLUSTER_MAP,  /* the same */
	STEP_NORMAL_FORM,
	STEP_PREPEND, /* data: the text */
	STEP_REPLACE, /* data: what replaces each match of the pattern */
	STEP_SPLIT,
	STEP_MARK_SPACES,
	STEP_SPELL_BYTES,
} StepKind;

typedef enum Prefixing
{
	PREFIX_NEVER,
	PREFIX_FIRST, /* only at the start of the whole text */
	PREFIX_ALWAYS,
} Prefixing;

typedef struct Step
{
	StepKind kind;
	Extent data;
	Extent pattern;
	bool literal; /* the pattern is plain text */

	SpaceRules spaces;	 /* STEP_CHARSMAP */
	NormalForm form;	 /* STEP_NORMAL_FORM */
	bool unless_present; /* STEP_PREPEND */
	bool drop_matches;	 /* STEP_SPLIT */
	bool drop_gaps;
	Prefixing prefixing; /* STEP_MARK_SPACES */
	bool split;
} Step;

typedef struct Merge
{
	int32_t right;
	int32_t rank; /* lower ones go first */
	int32_t result;
} Merge;

typedef struct Wrapping
{
	int32_t ids[MAX_WRAPPING_TOKENS];
	int count;
} Wrapping;

typedef struct TokenTables
{
	Step steps[MAX_STEPS];
	int step_count;

	/* The segmenter's pieces. Their ids are the tokens', unless `renumbered`. */
	Extent pieces;		/* a trie */
	Extent piece_kinds; /* [pieces] uint8_t */
	bool renumbered;	/* a piece's token is the one of the same spelling, as in Marian */
	bool fuse_unknown;
	bool byte_fallback;
	int32_t byte_tokens[256];
	int32_t unknown; /* a token, or NO_TOKEN to drop what has no piece */

	bool unigram;
	Extent scores; /* [pieces] double */
	double unknown_score;
	bool float_sums; /* SentencePiece's rounding, which settles ties */

	Extent merges;		 /* Merge, by left and then right piece */
	Extent first_merges; /* [pieces + 1] uint32_t */
	bool whole_words;	 /* a word that is a piece is not built up by merges */

	Extent spellings; /* a trie of the tokens */
	Wrapping before;
	Wrapping after;
	bool language_last; /* the source language ends `after` instead of being `before` */

	int token_count;
	Extent token_kinds; /* [token_count] uint8_t */
	Extent text_starts; /* [token_count + 1] uint32_t, into `texts` */
	Extent texts;		/* what each token decodes to; a special one's spelling */
	bool strip_space;	/* decoding drops the space that encoding puts first */
	bool strip_all;		/* and all other white space at either end */
	bool tidy_spaces;	/* and those before punctuation */

	Extent chat_template;
	int32_t start_token;
	int32_t end_token;

	Extent languages; /* LanguageToken */
	Extent source_language;
	Extent target_language;
} TokenTables;

struct Tokenizer
{
	const TokenTables *tables; /* at the start of the block */
	const Pattern *patterns[MAX_STEPS];
};

static inline const void *
table_at(const TokenTables *tables, Extent extent)
{
	return (const char *) tables + extent.offset;
}

static inline Bytes
table_bytes(const TokenTables *tables, Extent extent)
{
	return (Bytes){table_at(tables, extent), extent.size};
}

/* Whether text may be turned into a token of this kind by its spelling. */
static inline bool
is_spelled(TokenKind kind)
{
	return kind == TOKEN_ORDINARY || kind == TOKEN_ADDED || kind == TOKEN_ADDED_LATE;
}

/*
 * Byte-level vocabularies spell each byte as a visible character: its own in Latin-1, or else the
 * next from U+0100.
 */
static inline UChar32
byte_character(uint8_t byte)
{
	if (byte <= ' ')
		return 0x100 + byte;
	if (byte >= 0x7F && byte <= 0xA0)
		return 0x121 + byte - 0x7F;
	return byte == 0xAD ? 0x143 : byte;
}

/* As tokenizer_encode(), for text that follows a special token. */
TokenIds tokenizer_encode_later(const Tokenizer *tokenizer, Bytes text, Arena *arena);

#endif
