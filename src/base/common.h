/* The few small things that every folder uses. */
#ifndef BASE_COMMON_H
#define BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int) (sizeof(array) / sizeof((array)[0])))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) -1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))

/* For qsort and bsearch: ascending. */
static inline int
compare_doubles(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

/* Borrowed bytes or UTF-8 text, not necessarily NUL-terminated. `data` is NULL for "absent". */
typedef struct Bytes
{
	const char *data;
	size_t size;
} Bytes;

/* Takes bytes in order. */
typedef struct Sink
{
	void (*write)(struct Sink *sink, const void *data, size_t size);
} Sink;

#endif
