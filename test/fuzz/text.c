/* Users' text: no part of it may be lost between sentences, behind stand-ins or in bytes. */
// seeds: test/fixtures/tokens.json test/unit/sentences.c
#include <stdlib.h>

#include "../memory_source.h"
#include "fuzz.h"
#include "text/language_codes.h"
#include "text/lines.h"
#include "text/protect.h"
#include "text/sentences.h"

#define MAX_INPUT_BYTES (MAX_SENTENCE_BYTES + 100)

static void
require(bool holds)
{
	if (!holds)
		abort();
}

static bool
same_bytes(Bytes a, Bytes b)
{
	return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* Letters outside tags. */
static bool
has_words(Bytes text)
{
	for (const char *open; (open = memchr(text.data, '<', text.size));)
	{
		size_t start = open - text.data;
		const char *close = memchr(open, '>', text.size - start);

		if (!close || has_letters(slice(text, 0, start)))
			break;
		text = slice(text, close + 1 - text.data, text.size);
	}
	return has_letters(text);
}

static size_t
line_breaks(Bytes text)
{
	size_t count = 0;

	for (size_t i = 0; i < text.size; i++)
		count += text.data[i] == '\n';
	return count;
}

static void
check_wrapping(Bytes sentence, Arena *arena)
{
	TextBuffer out = {.arena = arena};

	append_rewrapped(&out, unwrapped(sentence, arena), sentence);
	require(is_valid_utf8(buffer_bytes(&out)) &&
			line_breaks(buffer_bytes(&out)) == line_breaks(sentence));
}

static void
check_stand_ins(const Tokenizer *tokenizer, Bytes sentence, Arena *arena)
{
	KeptList kept = protect_find(tokenizer, sentence, arena);
	Bytes masked = protect_mask(tokenizer, sentence, kept, arena);

	require(!masked.data || same_bytes(protect_restore(masked, kept, arena), sentence));
}

static void
fuzz(Bytes input, Arena *arena)
{
	static Arena *lasting;
	static const Tokenizer *pieces;
	static const Tokenizer *bytes;

	if (!lasting)
	{
		lasting = arena_create(NO_LIMIT);
		pieces =
			memory_source_tokenizer(memory_source_of_folder("test/fixtures/t5", lasting), lasting);
		bytes = memory_source_tokenizer(memory_source_of_folder("test/fixtures/llama", lasting),
										lasting);
	}
	input.size = LESSER(input.size, MAX_INPUT_BYTES);

	Language language = language_parse(arena_printf(arena, "%.*s", (int) input.size, input.data));

	language_fit(&language, &(Language){.name = "de", .code = "de", .general = "de"});
	require(
		same_bytes(tokenizer_decode(bytes, tokenizer_encode(bytes, input, arena), arena), input));

	Slices sentences =
		sentences_find(sentence_finder(input.size % 2 ? "en" : "", true, arena), input, arena);
	size_t done = 0;

	for (size_t i = 0; i < sentences.count; i++)
	{
		Bytes sentence = sentences.items[i];
		size_t start = sentence.data - input.data;

		require(start >= done && !has_words(slice(input, done, start)));
		require(is_valid_utf8(sentence) && sentence.size <= MAX_SENTENCE_BYTES);
		require(is_valid_utf8(slice(sentence, 0, sentence_middle(sentence))));
		check_stand_ins(pieces, sentence, arena);
		check_wrapping(sentence, arena);
		done = start + sentence.size;
	}
	require(!has_words(slice(input, done, input.size)));
}
