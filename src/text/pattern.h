/* Regular expressions from tokenizer files, with a budget that keeps searching linear in time. */
#ifndef TEXT_PATTERN_H
#define TEXT_PATTERN_H

#include "base/arena.h"

typedef struct Pattern Pattern;
typedef struct Matcher Matcher;

const Pattern *pattern_compile(Bytes expression, bool literal, Arena *arena);

/* A matcher serves one thread, and any number of texts in turn. */
Matcher *matcher_create(const Pattern *pattern, Arena *arena);

/* The text must be valid UTF-8. */
void matcher_start(Matcher *matcher, Bytes text);

/* Finds the next match that is not empty: bytes [*start, *end) of the text. */
bool matcher_next(Matcher *matcher, size_t *start, size_t *end);

#endif
