/*
 * Carries emoji, and characters that a model has no token for, through translation. They are
 * swapped for stand-ins that models copy like names, and swapped back afterwards.
 */
#ifndef TEXT_PROTECT_H
#define TEXT_PROTECT_H

#include "text/tokenizer.h"

typedef struct Kept
{
	Bytes text;	 /* a slice of the sentence */
	bool symbol; /* it has no letters, so it is no part of the grammar */

	char stand_in[3];
	bool padded_before; /* spaces were added to keep the stand-in a word of its own */
	bool padded_after;
} Kept;

typedef struct KeptList
{
	Kept *items;
	int count;
} KeptList;

/* What must be kept of a sentence, in order. A letter takes its whole word with it. */
KeptList protect_find(const Tokenizer *tokenizer, Bytes sentence, Arena *arena);

/* The sentence with stand-ins. The data is NULL if there are not enough that the model knows. */
Bytes protect_mask(const Tokenizer *tokenizer, Bytes sentence, KeptList kept, Arena *arena);

/* The translation with the originals. The data is NULL unless it has each stand-in once. */
Bytes protect_restore(Bytes translation, KeptList kept, Arena *arena);

#endif
