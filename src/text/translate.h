/* Translates whole texts, a sentence at a time, and keeps all that is not language as it was. */
#ifndef TEXT_TRANSLATE_H
#define TEXT_TRANSLATE_H

#include "text/languages.h"

#define NOTES_PER_BYTE 16

typedef struct TranslationOptions
{
	Direction direction;
	int beams;		/* 0: the model's */
	int max_tokens; /* for each sentence; 0: enough for it */
	bool split;		/* if not, only a text that is too long for the model is split */
} TranslationOptions;

typedef struct Translation
{
	Bytes source;
	Bytes result;	/* out; like a decoded text, it may be invalid */
	bool cut_short; /* out: a sentence reached its limit of tokens */
} Translation;

/* Fails past a limit, even if no text turns out to need the model. */
void check_translation_options(const TranslationOptions *options);

/* The results, and notes of about NOTES_PER_BYTE times the size of the texts, go in `notes`. */
void translate_texts(const Translator *translator, const TranslationOptions *options,
					 Translation *texts, int count, Run *run, Arena *notes);

#endif
