/*
 * A map is the size of a double-array trie in 4 bytes, that trie, and the NUL-terminated
 * replacements that its values point to. Every index in it is checked where it is used.
 */
#include "text/charsmap.h"

#define MAX_RULE_BYTES 64
#define SHORT_CLUSTER_BYTES 5

typedef struct Rule
{
	size_t consumed; /* 0 if there is no rule */
	Bytes replacement;
} Rule;

static _Noreturn void
fail_damaged(void)
{
	fail(FAULT_DATA, "the tokenizer's character map is damaged");
}

static uint32_t
word_at(Bytes map, size_t index)
{
	uint32_t word;

	memcpy(&word, map.data + index * sizeof word, sizeof word);
	return word;
}

static Bytes
replacements(Bytes map)
{
	return slice(map, sizeof(uint32_t) + word_at(map, 0), map.size);
}

void
charsmap_check(Bytes map)
{
	if (map.size == 0)
		return;
	if (map.size <= sizeof(uint32_t) || word_at(map, 0) >= map.size - sizeof(uint32_t) ||
		map.data[map.size - 1] != '\0' || !is_valid_utf8(replacements(map)))
		fail_damaged();
}

static uint32_t
unit_at(Bytes map, uint32_t index)
{
	if (index >= word_at(map, 0) / sizeof(uint32_t))
		fail_damaged();
	return word_at(map, 1 + (size_t) index);
}

static uint32_t
unit_offset(uint32_t unit)
{
	return (unit >> 10) << (unit & 0x200 ? 8 : 0);
}

static Bytes
replacement_at(Bytes map, uint32_t leaf)
{
	Bytes all = replacements(map);
	size_t start = unit_at(map, leaf) & INT32_MAX;

	if (start >= all.size || U8_IS_TRAIL(all.data[start]))
		fail_damaged();

	size_t size = strnlen(all.data + start, MAX_RULE_BYTES + 1);

	if (size > MAX_RULE_BYTES)
		fail_damaged();
	return slice(all, start, start + size);
}

/* The shortest or the longest rule that starts `text`. */
static Rule
find_rule(Bytes map, Bytes text, bool shortest)
{
	Rule rule = {0};

	if (map.size == 0)
		return rule;

	uint32_t node = unit_offset(unit_at(map, 0));

	for (size_t size = 1; size <= LESSER(text.size, MAX_RULE_BYTES); size++)
	{
		unsigned char byte = text.data[size - 1];
		uint32_t unit = unit_at(map, node ^ byte);
		bool between_characters = size == text.size || !U8_IS_TRAIL(text.data[size]);

		if (byte == 0 || (unit & 0x800000FF) != byte)
			break;
		node ^= byte ^ unit_offset(unit);
		if ((unit & 0x100) && between_characters)
			rule = (Rule){size, replacement_at(map, node)};
		if (shortest && rule.consumed)
			break;
	}
	return rule;
}

/* What the start of `text` becomes, and moves `text` past it. */
static Bytes
take_replacement(Bytes map, Bytes *text, bool one_character)
{
	Rule unchanged = {0};

	next_character(*text, &unchanged.consumed);
	unchanged.replacement = slice(*text, 0, unchanged.consumed);

	Rule rule = find_rule(map, one_character ? unchanged.replacement : *text, false);

	if (!rule.consumed)
		rule = unchanged;
	*text = slice(*text, rule.consumed, text->size);
	return rule.replacement;
}

void
charsmap_apply(Bytes map, SpaceRules spaces, Bytes text, TextBuffer *out)
{
	bool after_space = true;

	if (spaces.prefix)
		append_bytes(out, string_bytes(SPACE_MARK));
	for (size_t round = 1; text.size > 0; round++)
	{
		Bytes part = take_replacement(map, &text, false);

		check_cancel_sometimes(round);
		while (spaces.collapse && after_space && starts_with(part, " "))
			part = slice(part, 1, part.size);
		append_replacing(out, part, " ", SPACE_MARK);
		if (part.size > 0)
			after_space = ends_with(part, " ");
	}
	while (spaces.collapse && ends_with(buffer_bytes(out), SPACE_MARK))
		out->size -= strlen(SPACE_MARK);
}

static void
apply_to_characters(Bytes map, Bytes text, TextBuffer *out)
{
	for (size_t round = 1; text.size > 0; round++)
	{
		check_cancel_sometimes(round);
		append_bytes(out, take_replacement(map, &text, true));
	}
}

void
charsmap_apply_to_clusters(Bytes map, Bytes text, TextBuffer *out)
{
	/* CR LF is the only cluster of several ASCII characters. */
	if (is_ascii(text) && !memchr(text.data, '\r', text.size))
	{
		apply_to_characters(map, text, out);
		return;
	}

	UBreakIterator *clusters = breaks_open(UBRK_CHARACTER, "", out->arena);

	breaks_start(clusters, text);
	for (int32_t start = 0, end; (end = ubrk_next(clusters)) != UBRK_DONE; start = end)
	{
		Bytes cluster = slice(text, start, end);
		Rule rule = cluster.size <= SHORT_CLUSTER_BYTES ? find_rule(map, cluster, true) : (Rule){0};

		check_cancel();
		if (rule.consumed)
			append_bytes(out, rule.replacement);
		else
			apply_to_characters(map, cluster, out);
	}
}
