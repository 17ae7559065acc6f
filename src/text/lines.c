#include "text/lines.h"

#include <strings.h>

/* In bytes. Shorter lines are addresses, verses or lists, and longer ones were not wrapped. */
#define NARROWEST_WRAP 30
#define WIDEST_WRAP 200

#define MAX_BLOCK_TAG_BYTES 2000

static const char *const block_tags[] = {
	"p",	   "br",	 "div",	   "li",	 "ul",		   "ol",   "dl",   "dt",		 "dd",
	"h1",	   "h2",	 "h3",	   "h4",	 "h5",		   "h6",   "hr",   "img",		 "table",
	"caption", "thead",	 "tbody",  "tfoot",	 "tr",		   "td",   "th",   "blockquote", "section",
	"article", "header", "footer", "figure", "figcaption", "html", "head", "title",		 "body"};

/* A tab counts too: it separates cells, and no model writes one. */
static bool
ends_line(UChar32 character)
{
	return (character >= '\t' && character <= '\r') || character == 0x85 || character == 0x2028 ||
		   character == 0x2029;
}

/* Of the block tag that starts the text, which starts with "<"; 0 if it is none. */
static size_t
block_tag_size(Bytes text)
{
	text = slice(text, 0, LESSER(text.size, MAX_BLOCK_TAG_BYTES));

	size_t start = starts_with(text, "</") ? 2 : 1;

	for (int i = 0; i < COUNT_OF(block_tags); i++)
	{
		size_t end = start + strlen(block_tags[i]);

		if (end >= text.size || !strchr("> /\r\n", text.data[end]) ||
			strncasecmp(text.data + start, block_tags[i], end - start) != 0)
			continue;

		const char *close = memchr(text.data, '>', text.size);
		Bytes inside = slice(text, end, close ? (size_t) (close - text.data) : end);

		/* Not "a <p and q> b". */
		return close && (inside.size <= 2 || memchr(inside.data, '=', inside.size))
				   ? close + 1 - text.data
				   : 0;
	}
	return 0;
}

/* `before` is the line before `line` if that one was wrapped, and `next` follows the break. */
static bool
is_wrapped(Bytes before, Bytes line, Bytes next)
{
	while (starts_with(next, " "))
		next = slice(next, 1, next.size);
	line = trim_end(line);

	UChar32 last = last_character(line), first = first_character(next);

	if (line.size < NARROWEST_WRAP || line.size > WIDEST_WRAP || !u_isalpha(first) ||
		(!u_isalnum(last) && last != ','))
		return false;

	/* A small letter says nothing if the writer uses no capitals. */
	if (before.size == 0)
		return u_islower(first) && !u_islower(first_character(trim_start(line)));
	return u_islower(first) || 5 * line.size >= 4 * before.size;
}

Bytes
take_line(Bytes *rest, bool unwrap)
{
	Bytes text = *rest, before = {0};

	for (size_t start = 0, next = 0, round = 1; next < text.size; round++)
	{
		size_t end = next;
		UChar32 character = next_character(text, &next);
		size_t tag = character == '<' ? block_tag_size(slice(text, end, text.size)) : 0;

		check_cancel_sometimes(round);
		if (!ends_line(character) && tag == 0)
			continue;
		next = tag ? end + tag : next + starts_with(slice(text, end, text.size), "\r\n");
		*rest = slice(text, next, text.size);
		if (!unwrap || text.data[next - 1] != '\n' ||
			!is_wrapped(before, slice(text, start, end), *rest))
			return slice(text, 0, end);
		before = slice(text, start, end);
		start = next;
	}
	*rest = slice(text, text.size, text.size);
	return text;
}

/* Takes the text before the next line break from `rest`, and then the white space around that. */
static Bytes
take_until_gap(Bytes *rest, Bytes *gap)
{
	const char *newline = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
	size_t at = newline ? (size_t) (newline - rest->data) : rest->size;
	Bytes words = newline ? trim_end(slice(*rest, 0, at)) : *rest;
	Bytes after = trim_start(slice(*rest, at, rest->size));

	*gap = slice(*rest, words.size, rest->size - after.size);
	*rest = after;
	return words;
}

Bytes
unwrapped(Bytes sentence, Arena *arena)
{
	TextBuffer text = {.arena = arena};

	for (Bytes gap; sentence.size > 0;)
	{
		append_bytes(&text, take_until_gap(&sentence, &gap));
		append_bytes(&text, string_bytes(gap.size ? " " : ""));
	}
	return buffer_bytes(&text);
}

/* Where a line may end, as near as can be to `wanted`: at a space, or between wide characters. */
static size_t
place_to_wrap(Bytes text, size_t wanted)
{
	size_t best = text.size, least = SIZE_MAX;
	UChar32 before = 0;

	for (size_t next = 0; next < text.size;)
	{
		size_t at = next, distance = at > wanted ? at - wanted : wanted - at;
		UChar32 character = next_character(text, &next);
		bool wide = before > 0 && u_isalpha(character) &&
					u_getIntPropertyValue(before, UCHAR_EAST_ASIAN_WIDTH) == U_EA_WIDE;

		if (at > 0 && (character == ' ' || wide) && distance < least)
		{
			best = at;
			least = distance;
		}
		before = character;
	}
	return best;
}

void
append_rewrapped(TextBuffer *out, Bytes translation, Bytes source)
{
	Bytes gap;

	/* Characters that were kept may have brought breaks along. */
	for (size_t i = 0; i < translation.size; i++)
		if (translation.data[i] == '\n')
			take_until_gap(&source, &gap);
	while (source.size > 0)
	{
		size_t whole = source.size, line = take_until_gap(&source, &gap).size;

		if (gap.size == 0)
			break;

		size_t end = place_to_wrap(translation, translation.size * line / whole);

		append_bytes(out, slice(translation, 0, end));
		append_bytes(out, gap);
		translation = slice(translation, end, translation.size);
		translation = slice(translation, starts_with(translation, " "), translation.size);
	}
	append_bytes(out, translation);
}
