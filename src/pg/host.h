/* Gives the server-free core its errors, cancellation, memory and settings. */
#ifndef PG_HOST_H
#define PG_HOST_H

#include "model/weights.h"

typedef struct Settings
{
	char *forecast_model;
	char *text_model; /* empty: the only one that fits */
	int precision;	  /* a Precision */
	int threads;
	int max_threads;
	int work_mem; /* kB */
	int train_mem;
} Settings;

extern Settings settings;

/* An arena that is destroyed when `owner` is reset or deleted. */
Arena *context_arena(MemoryContext owner, size_t limit);

/* A run with the session's threads and an arena, in `owner`, of transformer.work_mem. */
Run session_run(MemoryContext owner);

/* Database text as UTF-8, in the current memory context or in place. */
Bytes text_to_utf8(const text *value);

/* Any bytes as valid text: NULs are dropped, and bad UTF-8 or a character that the database's
 * encoding lacks is replaced. */
text *utf8_to_text(Bytes utf8);
char *utf8_to_cstring(const char *utf8);

void interruptible_sleep(int milliseconds);

#endif
