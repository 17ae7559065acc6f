/* Turns a draft into the tables that encoding and decoding read. */
#include "text/token_draft.h"

#include <math.h>
#include <stdlib.h>

#define TABLE_ALIGNMENT 8
#define MAX_SPELLING_BYTES (16 << 20) /* of all tokens together */

/* How much worse than the worst piece an unknown character scores. */
#define UNKNOWN_PENALTY 10

typedef struct PairMerge
{
	int32_t left;
	Merge merge;
} PairMerge;

typedef struct MergeList
{
	Arena *arena;
	PairMerge *items;
	size_t count;
	size_t capacity;
} MergeList;

TokenDraft *
draft_start(Arena *arena)
{
	TokenDraft *draft = NEW_ZEROED(arena, TokenDraft, 1);

	draft->arena = arena;
	draft->block.arena = arena;
	buffer_append(&draft->block, &draft->tables, sizeof draft->tables);
	return draft;
}

Extent
draft_store(TokenDraft *draft, Bytes data)
{
	static const char zeros[TABLE_ALIGNMENT];
	TextBuffer *block = &draft->block;

	buffer_append(block, zeros, ROUND_UP(block->size, TABLE_ALIGNMENT) - block->size);

	Extent extent = {block->size, data.size};

	append_bytes(block, data);
	buffer_append(block, zeros, 1);
	if (block->size > INT32_MAX)
		fail(FAULT_LIMIT, "the tokenizer's tables are too large");
	return extent;
}

static Extent
store_array(TokenDraft *draft, const void *items, size_t count, size_t size)
{
	return draft_store(draft, (Bytes){items, count * size});
}

static void
check_id(int64_t id)
{
	if (id < 0 || id >= MAX_VOCABULARY)
		fail(id < 0 ? FAULT_DATA : FAULT_LIMIT,
			 "the tokenizer has the id %lld, but ids must be from 0 to %d", (long long) id,
			 MAX_VOCABULARY - 1);
}

void
draft_add_token(TokenDraft *draft, TokenSet *set, int64_t id, DraftToken token)
{
	check_cancel();
	check_id(id);
	if (token.spelling.size > MAX_TOKEN_BYTES)
		fail(FAULT_LIMIT, "token %d has %zu bytes, but the limit is %d", (int) id,
			 token.spelling.size, MAX_TOKEN_BYTES);
	if (!is_valid_utf8(token.spelling))
		fail(FAULT_DATA, "token %d is not valid UTF-8", (int) id);
	if (!isfinite((float) token.score))
		fail(FAULT_DATA, "the score of token %d is not finite", (int) id);
	set->items = arena_grow(draft->arena, set->items, &set->capacity, id + 1, sizeof(DraftToken));
	for (; set->count <= id; set->count++)
		set->items[set->count] = (DraftToken){.spelling = string_bytes("")};
	set->items[id] = token;
}

void
draft_add_step(TokenDraft *draft, Step step)
{
	if (draft->tables.step_count == MAX_STEPS)
		fail(FAULT_LIMIT, "the tokenizer has more than %d steps", MAX_STEPS);
	draft->tables.steps[draft->tables.step_count++] = step;
}

static void
check_merge_count(size_t count)
{
	check_cancel();
	if (count >= MAX_MERGES)
		fail(FAULT_LIMIT, "the tokenizer has more than %d merges", MAX_MERGES);
}

void
draft_add_merge(TokenDraft *draft, Bytes left, Bytes right)
{
	check_merge_count(draft->merge_count);
	draft->merges = arena_grow(draft->arena, draft->merges, &draft->merge_capacity,
							   draft->merge_count + 1, sizeof(DraftMerge));
	draft->merges[draft->merge_count++] = (DraftMerge){left, right};
}

void
draft_wrap(Wrapping *wrapping, int64_t id)
{
	check_id(id);
	if (wrapping->count == MAX_WRAPPING_TOKENS)
		fail(FAULT_LIMIT, "the tokenizer adds more than %d tokens to one end of a text",
			 MAX_WRAPPING_TOKENS);
	wrapping->ids[wrapping->count++] = (int32_t) id;
}

/* The trie of the tokens of one kind, or of all for TOKEN_ABSENT. */
static Bytes
index_tokens(const TokenSet *set, TokenKind only, Arena *arena)
{
	TrieKey *keys = NEW(arena, TrieKey, set->count);
	size_t count = 0;
	size_t bytes = 0;

	for (int id = 0; id < set->count; id++)
	{
		const DraftToken *token = &set->items[id];

		bytes += token->spelling.size;
		if (token->spelling.size > 0 && (only == TOKEN_ABSENT || token->kind == only))
			keys[count++] = (TrieKey){token->spelling, id};
	}
	if (bytes > MAX_SPELLING_BYTES)
		fail(FAULT_LIMIT, "the tokens have %zu bytes together, but the limit is %d", bytes,
			 MAX_SPELLING_BYTES);
	return trie_build(keys, count, arena);
}

void
draft_index(TokenDraft *draft)
{
	if (draft->tokens.count == 0)
		fail(FAULT_DATA, "the tokenizer has no tokens");
	draft->spellings = index_tokens(&draft->tokens, TOKEN_ABSENT, draft->arena);
}

int32_t
draft_find(const TokenDraft *draft, const char *spelling)
{
	return trie_find((const TrieNode *) draft->spellings.data, string_bytes(spelling));
}

static Extent
store_kinds(TokenDraft *draft, const TokenSet *set)
{
	uint8_t *kinds = NEW(draft->arena, uint8_t, set->count);

	for (int id = 0; id < set->count; id++)
		kinds[id] = set->items[id].kind;
	return store_array(draft, kinds, set->count, 1);
}

static void
insert_added_tokens(TokenDraft *draft, TokenKind kind, int position)
{
	Bytes trie = index_tokens(&draft->tokens, kind, draft->arena);
	Step *steps = draft->tables.steps;

	if (trie.size == sizeof(TrieNode))
		return;

	Step step = {.kind = STEP_ADDED_TOKENS, .data = draft_store(draft, trie)};

	draft_add_step(draft, step);
	for (int i = draft->tables.step_count - 1; i > position; i--)
		steps[i] = steps[i - 1];
	steps[position] = step;
}

static void
find_byte_tokens(TokenDraft *draft)
{
	for (int byte = 0; byte < COUNT_OF(draft->tables.byte_tokens); byte++)
	{
		const char *spelling = arena_printf(draft->arena, "<0x%02X>", byte);
		int32_t id = draft_find(draft, spelling);

		if (id != NO_TOKEN)
			draft->tokens.items[id].kind = TOKEN_BYTE;
		else if ((id = draft->tables.unknown) == NO_TOKEN)
			fail(FAULT_DATA, "the tokenizer falls back to bytes, but has no token %s", spelling);
		draft->tables.byte_tokens[byte] = id;
	}
}

static void
store_scores(TokenDraft *draft, const TokenSet *pieces)
{
	double *scores = NEW(draft->arena, double, pieces->count);
	double least = 0;

	for (int id = 0; id < pieces->count; id++)
	{
		scores[id] = pieces->items[id].score;
		least = fmin(least, scores[id]);
	}
	draft->tables.scores = store_array(draft, scores, pieces->count, sizeof(double));
	draft->tables.unknown_score = least - UNKNOWN_PENALTY;
	if (draft->tables.float_sums)
		draft->tables.unknown_score = (float) draft->tables.unknown_score;
}

static void
list_merge(MergeList *list, const TokenSet *pieces, PairMerge pair)
{
	check_merge_count(list->count);
	if (!is_spelled(pieces->items[pair.merge.result].kind))
		return;
	list->items =
		arena_grow(list->arena, list->items, &list->capacity, list->count + 1, sizeof(PairMerge));
	list->items[list->count++] = pair;
}

static void
list_given_merges(const TokenDraft *draft, const TokenSet *pieces, const TrieNode *trie,
				  MergeList *list)
{
	TextBuffer joined = {.arena = draft->arena};

	for (size_t rank = 0; rank < draft->merge_count; rank++)
	{
		DraftMerge given = draft->merges[rank];

		joined.size = 0;
		append_bytes(&joined, given.left);
		append_bytes(&joined, given.right);

		PairMerge pair = {
			trie_find(trie, given.left),
			{trie_find(trie, given.right), (int32_t) rank, trie_find(trie, buffer_bytes(&joined))}};

		if (pair.left < 0 || pair.merge.right < 0 || pair.merge.result < 0)
			fail(FAULT_DATA, "merge %zu of the tokenizer needs a token that it lacks", rank + 1);
		list_merge(list, pieces, pair);
	}
}

/* A rank that falls as the score rises. The bits of a positive float are in its order. */
static int32_t
rank_of_score(double score)
{
	float cost = score < 0 ? (float) -score : 0.0F;
	int32_t bits;

	memcpy(&bits, &cost, sizeof bits);
	return bits;
}

static void
list_merges_by_score(const TokenSet *pieces, const TrieNode *trie, MergeList *list)
{
	for (int id = 0; id < pieces->count; id++)
	{
		Bytes spelling = pieces->items[id].spelling;
		const TrieNode *left = trie;

		check_cancel();
		for (size_t cut = 1; cut < spelling.size; cut++)
		{
			left = trie_step(trie, left, spelling.data[cut - 1]);

			int32_t right =
				left->id < 0 ? NOT_IN_TRIE : trie_find(trie, slice(spelling, cut, spelling.size));

			if (right >= 0)
				list_merge(
					list, pieces,
					(PairMerge){left->id, {right, rank_of_score(pieces->items[id].score), id}});
		}
	}
}

/* A stable counting sort by one side. Returns where each piece's merges start: [pieces + 1]. */
static uint32_t *
sort_merges(MergeList *list, int piece_count, bool by_left)
{
	uint32_t *starts = NEW_ZEROED(list->arena, uint32_t, piece_count + 2);
	PairMerge *sorted = NEW(list->arena, PairMerge, list->count);

	for (size_t i = 0; i < list->count; i++)
		starts[(by_left ? list->items[i].left : list->items[i].merge.right) + 2]++;
	for (int piece = 2; piece < piece_count + 2; piece++)
		starts[piece] += starts[piece - 1];
	for (size_t i = 0; i < list->count; i++)
	{
		PairMerge pair = list->items[i];

		check_cancel_sometimes(i);
		sorted[starts[(by_left ? pair.left : pair.merge.right) + 1]++] = pair;
	}
	list->items = sorted;
	return starts;
}

static void
store_merges(TokenDraft *draft, const TokenSet *pieces, const TrieNode *trie)
{
	MergeList list = {.arena = draft->arena};

	if (draft->merge_by_score)
		list_merges_by_score(pieces, trie, &list);
	else
		list_given_merges(draft, pieces, trie, &list);
	sort_merges(&list, pieces->count, false);

	uint32_t *starts = sort_merges(&list, pieces->count, true);
	Merge *merges = NEW(draft->arena, Merge, list.count);

	for (size_t i = 0; i < list.count; i++)
		merges[i] = list.items[i].merge;
	draft->tables.merges = store_array(draft, merges, list.count, sizeof(Merge));
	draft->tables.first_merges = store_array(draft, starts, pieces->count + 1, sizeof(uint32_t));
}

static void
store_pieces(TokenDraft *draft)
{
	TokenTables *tables = &draft->tables;
	const TokenSet *pieces = tables->renumbered ? &draft->pieces : &draft->tokens;
	Bytes trie =
		tables->renumbered ? index_tokens(pieces, TOKEN_ABSENT, draft->arena) : draft->spellings;

	tables->pieces = tables->renumbered ? draft_store(draft, trie) : tables->spellings;
	tables->piece_kinds = store_kinds(draft, pieces);
	if (tables->unigram)
		store_scores(draft, pieces);
	else
		store_merges(draft, pieces, (const TrieNode *) trie.data);
}

/* The inverse of byte_character(), or -1. */
static int
character_byte(UChar32 character)
{
	static const int first_stand_in = 0x100;
	int hidden = character - first_stand_in;
	int byte = hidden < 0 ? character : hidden <= ' ' ? hidden : hidden - (' ' + 1) + 0x7F;

	if (character == byte_character(0xAD))
		return 0xAD;
	return byte <= UINT8_MAX && byte_character(byte) == character ? byte : -1;
}

/* An added token may hold characters that stand for no byte. Then it stands for itself. */
static void
append_unspelled(TextBuffer *texts, Bytes spelling)
{
	size_t start = texts->size;

	for (size_t position = 0; position < spelling.size;)
	{
		int byte = character_byte(next_character(spelling, &position));

		if (byte < 0)
		{
			texts->size = start;
			append_bytes(texts, spelling);
			return;
		}
		buffer_append(texts, &(uint8_t){byte}, 1);
	}
}

static void
store_texts(TokenDraft *draft)
{
	TokenTables *tables = &draft->tables;
	const TokenSet *set = draft->outputs.count ? &draft->outputs : &draft->tokens;
	uint32_t *starts = NEW_ZEROED(draft->arena, uint32_t, set->count + 1);
	TextBuffer texts = {.arena = draft->arena};
	bool byte_level = false;

	for (int i = 0; i < tables->step_count; i++)
		byte_level |= tables->steps[i].kind == STEP_SPELL_BYTES;
	for (int id = 0; id < set->count; id++)
	{
		Bytes spelling = set->items[id].spelling;

		check_cancel();
		if (set->items[id].kind == TOKEN_SPECIAL)
			append_bytes(&texts, spelling);
		else if (set->items[id].kind == TOKEN_BYTE)
			buffer_append(&texts, &(uint8_t){strtol(spelling.data + 1, NULL, 16)}, 1);
		else if (byte_level)
			append_unspelled(&texts, spelling);
		else
			append_replacing(&texts, spelling, SPACE_MARK, " ");
		starts[id + 1] = texts.size;
	}
	tables->token_count = set->count;
	tables->token_kinds = store_kinds(draft, set);
	tables->text_starts = store_array(draft, starts, set->count + 1, sizeof(uint32_t));
	tables->texts = draft_store(draft, buffer_bytes(&texts));
}

Bytes
draft_finish(TokenDraft *draft)
{
	if (draft->tables.byte_fallback)
		find_byte_tokens(draft);
	insert_added_tokens(draft, TOKEN_ADDED_LATE, draft->normalizer_count);
	insert_added_tokens(draft, TOKEN_ADDED, 0);
	draft->tables.spellings = draft_store(draft, draft->spellings);
	store_pieces(draft);
	store_texts(draft);
	memcpy(draft->block.data, &draft->tables, sizeof draft->tables);
	return buffer_bytes(&draft->block);
}
