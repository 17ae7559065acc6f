/* Compares the names that people and checkpoints give to languages. */
#ifndef TEXT_LANGUAGE_CODES_H
#define TEXT_LANGUAGE_CODES_H

#include <unicode/uloc.h>

#include "base/common.h"

#define MAX_LANGUAGE_NAME 40

typedef struct Language
{
	const char *name;				   /* as it was written */
	char code[ULOC_LANG_CAPACITY];	   /* the shortest ISO 639 code; empty if it is no code */
	char general[ULOC_LANG_CAPACITY];  /* the same, but "zh" for Mandarin's "cmn" */
	char script[ULOC_SCRIPT_CAPACITY]; /* these two are empty unless written */
	char region[ULOC_COUNTRY_CAPACITY];
} Language;

/* Takes "de", "deu", "de-AT", "deu_Latn" or "German", in any case. */
Language language_parse(const char *name);

/* False for the groups that some Marian models are named by, such as "ROMANCE" and "mul". */
bool is_one_language(const Language *language);

/* How well a model's language serves for the one wanted: 0 if not at all, and more is better. */
int language_fit(const Language *wanted, const Language *offered);

#endif
