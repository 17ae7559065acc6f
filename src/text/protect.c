/* Finding what a model would lose, and swapping it for the words XA, XB and so on. */
#include "text/protect.h"

#include "text/unicode.h"

#define MAX_STAND_INS 8
#define MAX_TAG_BYTES 400
#define EMOJI_SELECTOR "\uFE0F"

static bool
can_spell(const Tokenizer *tokenizer, Bytes text, Arena *arena)
{
	ArenaMark mark = arena_mark(arena);
	TextBuffer composed = {.arena = arena};

	append_normalized(&composed, text, FORM_NFC);

	TokenIds tokens = tokenizer_encode(tokenizer, buffer_bytes(&composed), arena);
	bool known = !contains_token(tokens, tokenizer_unknown(tokenizer));

	arena_release(arena, mark);
	return known;
}

/* Even a model that has tokens for emoji tends to drop them. */
static bool
has_emoji(Bytes text)
{
	for (size_t position = 0; position < text.size;)
		if (u_hasBinaryProperty(next_character(text, &position), UCHAR_EMOJI_PRESENTATION))
			return true;
	return memmem(text.data, text.size, EMOJI_SELECTOR, strlen(EMOJI_SELECTOR)) != NULL;
}

/* A letter or accent of a script that puts spaces between its words. */
static bool
is_word_part(UChar32 character)
{
	int kind = u_getIntPropertyValue(character, UCHAR_LINE_BREAK);

	return u_getCombiningClass(character) != 0 ||
		   (u_isalpha(character) && (kind == U_LB_ALPHABETIC || kind == U_LB_HEBREW_LETTER));
}

/* Widens [*start, *end) to a whole word, or to a whole <tag> or {field}; never before `least`. */
static void
widen(Bytes sentence, size_t least, size_t *start, size_t *end)
{
	UChar32 first = next_character(sentence, &(size_t){*start});

	if (first == '<' || first == '{')
	{
		Bytes inside = slice(sentence, *end, LESSER(sentence.size, *end + MAX_TAG_BYTES));
		const char *close = memchr(inside.data, first == '<' ? '>' : '}', inside.size);

		if (close && !starts_with(inside, " "))
			*end = close + 1 - sentence.data;
	}
	if (!is_word_part(first))
		return;
	for (size_t next = *start; next > least && is_word_part(previous_character(sentence, &next));)
		*start = next;
	for (size_t next = *end; next < sentence.size && is_word_part(next_character(sentence, &next));)
		*end = next;
}

KeptList
protect_find(const Tokenizer *tokenizer, Bytes sentence, Arena *arena)
{
	KeptList kept = {0};

	if (!has_emoji(sentence) && can_spell(tokenizer, sentence, arena))
		return kept;

	UBreakIterator *clusters = breaks_open(UBRK_CHARACTER, "", arena);
	size_t capacity = 0;
	size_t done = 0;

	breaks_start(clusters, sentence);
	for (size_t start = 0, end; start < sentence.size; start = end)
	{
		end = ubrk_following(clusters, (int32_t) start);

		Bytes cluster = slice(sentence, start, end);

		if (!has_emoji(cluster) && can_spell(tokenizer, cluster, arena))
			continue;
		widen(sentence, done, &start, &end);

		/* Neighbours with only spaces between them are kept as one. */
		if (kept.count > 0 && trim_start(slice(sentence, done, start)).size == 0)
			start = kept.items[--kept.count].text.data - sentence.data;
		kept.items = arena_grow(arena, kept.items, &capacity, kept.count + 1, sizeof(Kept));
		kept.items[kept.count++] = (Kept){.text = slice(sentence, start, end)};
		done = end;
	}
	for (int i = 0; i < kept.count; i++)
		kept.items[i].symbol = !has_letters(kept.items[i].text);
	return kept;
}

static const char *
find_stand_in(Bytes text, const Kept *kept)
{
	return memmem(text.data, text.size, kept->stand_in, strlen(kept->stand_in));
}

/* Takes the next letter after *letter that makes a usable stand-in. */
static bool
choose_stand_in(const Tokenizer *tokenizer, Bytes sentence, Kept *kept, char *letter, Arena *arena)
{
	kept->stand_in[0] = 'X';
	while (*letter < 'W')
	{
		kept->stand_in[1] = ++*letter;
		if (!find_stand_in(sentence, kept) &&
			can_spell(tokenizer, string_bytes(kept->stand_in), arena))
			return true;
	}
	return false;
}

Bytes
protect_mask(const Tokenizer *tokenizer, Bytes sentence, KeptList kept, Arena *arena)
{
	TextBuffer masked = {.arena = arena};
	char letter = 'A' - 1;
	size_t done = 0;

	for (int i = 0; i < kept.count; i++)
	{
		Kept *item = &kept.items[i];
		size_t start = item->text.data - sentence.data;
		size_t end = start + item->text.size;

		if (kept.count > MAX_STAND_INS ||
			!choose_stand_in(tokenizer, sentence, item, &letter, arena))
			return (Bytes){0};
		item->padded_before = u_isalnum(last_character(slice(sentence, 0, start)));
		item->padded_after = u_isalnum(first_character(slice(sentence, end, sentence.size)));
		append_bytes(&masked, slice(sentence, done, start));
		buffer_printf(&masked, "%s%s%s", item->padded_before ? " " : "", item->stand_in,
					  item->padded_after ? " " : "");
		done = end;
	}
	append_bytes(&masked, slice(sentence, done, sentence.size));
	return buffer_bytes(&masked);
}

/* The item whose stand-in starts the text, or -1. */
static int
stand_in_at(Bytes text, KeptList kept)
{
	for (int i = 0; i < kept.count; i++)
		if (starts_with(text, kept.items[i].stand_in))
			return i;
	return -1;
}

Bytes
protect_restore(Bytes translation, KeptList kept, Arena *arena)
{
	TextBuffer restored = {.arena = arena};
	unsigned seen = 0;

	for (Bytes rest = translation; rest.size > 0;)
	{
		int index = stand_in_at(rest, kept);
		size_t taken = 1;

		if (index < 0)
			buffer_append(&restored, rest.data, 1);
		else
		{
			const Kept *item = &kept.items[index];

			if (seen & 1U << index)
				return (Bytes){0};
			seen |= 1U << index;
			restored.size -= item->padded_before && ends_with(buffer_bytes(&restored), " ");
			append_bytes(&restored, item->text);
			taken = strlen(item->stand_in);
			taken += item->padded_after && starts_with(slice(rest, taken, rest.size), " ");
		}
		rest = slice(rest, taken, rest.size);
	}
	return seen == (1U << kept.count) - 1 ? buffer_bytes(&restored) : (Bytes){0};
}
