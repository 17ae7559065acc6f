/* How each family is told which languages to translate between. */
#ifndef TEXT_LANGUAGES_H
#define TEXT_LANGUAGES_H

#include "model/language.h"
#include "text/tokenizer.h"

/* As the user wrote them: "de", "deu", "de-AT", "deu_Latn" or "German". NULL if not given. */
typedef struct LanguagePair
{
	const char *source;
	const char *target;
} LanguagePair;

typedef struct Translator
{
	const char *name; /* for messages */
	const Model *model;
	const Tokenizer *tokenizer;
} Translator;

typedef struct Direction
{
	const char *source; /* its shortest ISO 639 code, or empty if it is not known */
	const char *prefix; /* T5's task, which goes before each sentence */

	/* Goes before each sentence's tokens: Marian's target, M2M100's source. Or NO_TOKEN. */
	int32_t language_token;
	bool text_may_choose; /* Marian: no target was given, so one that starts a text counts */
	bool needs_target;	  /* and it has no usual one, so each text must start with its own */

	GenerationSettings settings;
} Direction;

/* Fails with what the model does offer, if that is not this pair. */
Direction direction_for(const Translator *translator, LanguagePair pair, Arena *arena);

/* Whether the model is known to offer the pair. One that does not say is not. */
bool translates(const Translator *translator, LanguagePair pair, Arena *arena);

/* False if a Marian tokenizer that declares these languages need not be opened to tell. */
bool marian_may_translate(LanguagePair declared, LanguagePair pair);

_Noreturn void fail_without_target(const Translator *translator, Arena *arena);

/* Whether both are given and are the same way of writing the same language. */
bool is_same_language(LanguagePair pair);

/* For messages: ' from "en" to "de"', without the languages that were not given. */
const char *describe_pair(LanguagePair pair, Arena *arena);

/* A hint that names a model to pull for the pair. */
const char *suggest_translator(LanguagePair pair, Arena *arena);

#endif
