/* Finds the sentences of a text, for models that were trained on one at a time. */
#ifndef TEXT_SENTENCES_H
#define TEXT_SENTENCES_H

#include "text/unicode.h"

/* A longer sentence is cut into parts. */
#define MAX_SENTENCE_BYTES 2000

typedef struct Slices
{
	Bytes *items;
	size_t count;
	size_t capacity;
} Slices;

typedef struct SentenceFinder
{
	const char *language;
	bool unwraps; /* as for take_line */
	UBreakIterator *breaks;
} SentenceFinder;

/* `language` is a code such as "de", or empty if it is not known. */
SentenceFinder sentence_finder(const char *language, bool unwraps, Arena *arena);

/*
 * Slices of valid UTF-8, in order. Only white space, the bullets of lists and HTML block tags lie
 * between them.
 */
Slices sentences_find(SentenceFinder finder, Bytes text, Arena *arena);

/*
 * Where to cut a text, from a third to two thirds of the way: after a clause, or else a word, or
 * else a character. It is 0 if the text is one character.
 */
size_t sentence_middle(Bytes text);

#endif
