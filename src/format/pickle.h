/*
 * Python's pickle format, read as data. A name that the pickle would import and a call that it
 * would make are only written down: nothing is looked up or run.
 */
#ifndef FORMAT_PICKLE_H
#define FORMAT_PICKLE_H

#include "base/arena.h"

typedef enum PickleKind
{
	PICKLE_OTHER, /* None, a boolean, a float or a huge integer */
	PICKLE_INTEGER,
	PICKLE_STRING,
	PICKLE_SEQUENCE,  /* a tuple or a list */
	PICKLE_DICT,	  /* items are keys and values in turn; an OrderedDict is one too */
	PICKLE_GLOBAL,	  /* text is "module.name" */
	PICKLE_CALL,	  /* text is the function, and items are its arguments */
	PICKLE_REFERENCE, /* to something stored outside the pickle; items identify it */
} PickleKind;

/* Values may be shared and may contain themselves, so do not recurse over them. */
typedef struct PickleValue
{
	PickleKind kind;
	int64_t integer;
	const char *text;
	struct PickleValue **items;
	size_t count;
	size_t capacity;
} PickleValue;

typedef struct PickleReader
{
	Bytes input;
	size_t position;
	const char *name; /* for messages */
	Arena *arena;

	/* Fails unless the pickle may name this global. */
	void (*check_global)(const char *global, const char *name);

	PickleValue references; /* a sequence of all that have been read */
} PickleReader;

/* Reads the pickle at the reader's position, and moves past it. */
const PickleValue *pickle_read(PickleReader *reader);

#endif
