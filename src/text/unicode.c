/* The parts of ICU that tokenizers and translation use, over UTF-8. */
#include "text/unicode.h"

#include <unicode/unorm2.h>
#include <unicode/ustring.h>

/* ICU sorts a run of combining marks in quadratic time, so it gets at most this many bytes. */
#define NORMAL_CHUNK 1024
#define NORMAL_UNICODE_VERSION 9
#define MAX_DECOMPOSITION 6 /* UTF-16 units for each byte, reached by U+FDFA */

static void
check_icu(UErrorCode status)
{
	if (U_FAILURE(status))
		fail(status == U_MEMORY_ALLOCATION_ERROR ? FAULT_MEMORY : FAULT_DATA, "ICU failed: %s",
			 u_errorName(status));
}

bool
is_ascii(Bytes text)
{
	unsigned char bits = 0;

	for (size_t i = 0; i < text.size; i++)
		bits |= text.data[i];
	return bits < 0x80;
}

bool
is_valid_utf8(Bytes text)
{
	for (size_t position = 0; position < text.size;)
		if (next_character(text, &position) < 0)
			return false;
	return true;
}

bool
has_letters(Bytes text)
{
	for (size_t position = 0; position < text.size;)
		if (u_isalpha(next_character(text, &position)))
			return true;
	return false;
}

Bytes
trim_start(Bytes text)
{
	size_t start = 0;

	for (size_t next = 0; next < text.size && u_isUWhiteSpace(next_character(text, &next));)
		start = next;
	return slice(text, start, text.size);
}

Bytes
trim_end(Bytes text)
{
	for (size_t end = text.size; end > 0 && u_isUWhiteSpace(previous_character(text, &end));)
		text.size = end;
	return text;
}

void
append_character(TextBuffer *out, UChar32 character)
{
	uint8_t bytes[U8_MAX_LENGTH];
	size_t size = 0;

	U8_APPEND_UNSAFE(bytes, size, character);
	buffer_append(out, bytes, size);
}

void
append_replacing(TextBuffer *out, Bytes text, const char *from, const char *to)
{
	const char *found;

	for (size_t round = 1; (found = memmem(text.data, text.size, from, strlen(from))); round++)
	{
		check_cancel_sometimes(round);
		buffer_append(out, text.data, found - text.data);
		append_bytes(out, string_bytes(to));
		text = slice(text, found - text.data + strlen(from), text.size);
	}
	append_bytes(out, text);
}

/* The tokenizers library leaves later characters alone. So do we, whatever ICU knows of them. */
static bool
is_too_new(UChar32 character)
{
	UVersionInfo age;

	u_charAge(character, age);
	return age[0] > NORMAL_UNICODE_VERSION;
}

/* The end of a start of `text` that can be normalised alone, unless it is all combining marks. */
static size_t
normal_chunk_end(const UNormalizer2 *normalizer, Bytes text)
{
	size_t end = 0;

	while (end < text.size)
	{
		size_t next = end;
		UChar32 character = next_character(text, &next);

		if (next > NORMAL_CHUNK || is_too_new(character) ||
			(end > NORMAL_CHUNK / 2 && unorm2_hasBoundaryBefore(normalizer, character)))
			break;
		end = next;
	}
	return end;
}

void
append_normalized(TextBuffer *out, Bytes text, NormalForm form)
{
	UErrorCode status = U_ZERO_ERROR;
	const UNormalizer2 *normalizer = unorm2_getInstance(
		NULL, form == FORM_NFC || form == FORM_NFD ? "nfc" : "nfkc",
		form == FORM_NFC || form == FORM_NFKC ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, &status);

	check_icu(status);
	while (text.size > 0)
	{
		UChar wide[NORMAL_CHUNK];
		UChar normal[NORMAL_CHUNK * MAX_DECOMPOSITION];
		char narrow[NORMAL_CHUNK * MAX_DECOMPOSITION * 3];
		size_t end = normal_chunk_end(normalizer, text);
		int32_t size;

		check_cancel();
		if (end == 0)
		{
			append_character(out, next_character(text, &end));
			text = slice(text, end, text.size);
			continue;
		}
		u_strFromUTF8(wide, COUNT_OF(wide), &size, text.data, (int32_t) end, &status);
		size = unorm2_normalize(normalizer, wide, size, normal, COUNT_OF(normal), &status);
		u_strToUTF8(narrow, COUNT_OF(narrow), &size, normal, size, &status);
		check_icu(status);
		buffer_append(out, narrow, size);
		text = slice(text, end, text.size);
	}
}

static void
close_breaks(void *breaks)
{
	ubrk_close(breaks);
}

UBreakIterator *
breaks_open(UBreakIteratorType type, const char *locale, Arena *arena)
{
	UErrorCode status = U_ZERO_ERROR;
	UBreakIterator *breaks = ubrk_open(type, locale, NULL, 0, &status);

	check_icu(status);
	arena_defer(arena, close_breaks, breaks);
	return breaks;
}

void
breaks_start(UBreakIterator *breaks, Bytes text)
{
	UErrorCode status = U_ZERO_ERROR;
	UText view = UTEXT_INITIALIZER;

	utext_openUTF8(&view, text.data, (int64_t) text.size, &status);
	ubrk_setUText(breaks, &view, &status);
	utext_close(&view);
	check_icu(status);
}
