/* UTF-8 text as characters, in normal forms and between ICU's boundaries. */
#ifndef TEXT_UNICODE_H
#define TEXT_UNICODE_H

#include <string.h>
#include <unicode/ubrk.h>
#include <unicode/uchar.h>

#include "base/arena.h"

typedef enum NormalForm
{
	FORM_NFC,
	FORM_NFD,
	FORM_NFKC,
	FORM_NFKD,
} NormalForm;

static inline Bytes
string_bytes(const char *string)
{
	return (Bytes){string, strlen(string)};
}

static inline Bytes
buffer_bytes(const TextBuffer *buffer)
{
	return (Bytes){buffer->data ? buffer->data : "", buffer->size};
}

static inline Bytes
slice(Bytes text, size_t start, size_t end)
{
	return (Bytes){text.data + start, end - start};
}

static inline void
append_bytes(TextBuffer *buffer, Bytes text)
{
	buffer_append(buffer, text.data, text.size);
}

static inline bool
starts_with(Bytes text, const char *start)
{
	return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static inline bool
ends_with(Bytes text, const char *end)
{
	return text.size >= strlen(end) &&
		   starts_with(slice(text, text.size - strlen(end), text.size), end);
}

/* The character at *position, which moves past it. Negative for invalid bytes. */
static inline UChar32
next_character(Bytes text, size_t *position)
{
	UChar32 character;

	U8_NEXT((const uint8_t *) text.data, *position, text.size, character);
	return character;
}

/* The character that ends at *position, which moves to its start. The text must be valid. */
static inline UChar32
previous_character(Bytes text, size_t *position)
{
	UChar32 character;

	U8_PREV_UNSAFE((const uint8_t *) text.data, *position, character);
	return character;
}

/* These two give 0 for an empty text. */
static inline UChar32
first_character(Bytes text)
{
	return text.size ? next_character(text, &(size_t){0}) : 0;
}

static inline UChar32
last_character(Bytes text)
{
	return text.size ? previous_character(text, &(size_t){text.size}) : 0;
}

/* For loops over text that take only nanoseconds a round. */
static inline void
check_cancel_sometimes(size_t round)
{
	if (round % 1024 == 0)
		check_cancel();
}

bool is_ascii(Bytes text);
bool is_valid_utf8(Bytes text);

/* The rest needs valid text of less than 2 GB. */

bool has_letters(Bytes text);
Bytes trim_start(Bytes text);
Bytes trim_end(Bytes text);

void append_character(TextBuffer *out, UChar32 character);
void append_replacing(TextBuffer *out, Bytes text, const char *from, const char *to);
void append_normalized(TextBuffer *out, Bytes text, NormalForm form);

/* An iterator that lasts as long as the arena. Its boundaries are offsets in bytes. */
UBreakIterator *breaks_open(UBreakIteratorType type, const char *locale, Arena *arena);
void breaks_start(UBreakIterator *breaks, Bytes text);

#endif
