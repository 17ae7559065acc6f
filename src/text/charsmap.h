/* The character replacements that a SentencePiece model carries, and its two readings of them. */
#ifndef TEXT_CHARSMAP_H
#define TEXT_CHARSMAP_H

#include "text/unicode.h"

/* How SentencePiece writes a space. */
#define SPACE_MARK "\u2581"

typedef struct SpaceRules
{
	bool prefix;   /* the text starts with a space */
	bool collapse; /* no space at either end, and no two together */
} SpaceRules;

/* A map must pass this before it is used. An empty one replaces nothing. */
void charsmap_check(Bytes map);

/* As SentencePiece does it: the longest rule at each place. Spaces become SPACE_MARK. */
void charsmap_apply(Bytes map, SpaceRules spaces, Bytes text, TextBuffer *out);

/* As tokenizer.json means it: the first rule that starts a short cluster replaces all of it. */
void charsmap_apply_to_clusters(Bytes map, Bytes text, TextBuffer *out);

#endif
