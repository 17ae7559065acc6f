/* The Viterbi search of unigram models, and byte-pair encoding with a heap. */
#include "text/segment.h"

#define MERGED_AWAY (-2)

/* There is one for each byte of the word. Both methods leave a chain of pieces from the first. */
typedef struct Place
{
	int32_t piece; /* the one that starts here, or NO_TOKEN for an unknown character */
	uint32_t next;
	uint32_t previous;
} Place;

/* The best way to reach a place. */
typedef struct Path
{
	double score;
	int32_t last_piece;
	uint32_t last_size; /* 0 until one is found */
} Path;

struct Segmenter
{
	const TokenTables *tables;
	const TrieNode *pieces;
	const uint8_t *kinds;
	Arena *scratch;
	Arena *results;

	Place *places;
	size_t place_capacity;
	Path *paths;
	size_t path_capacity;
	uint64_t *heap; /* a merge's rank above the place of its left piece; the least is first */
	size_t heap_size;
	size_t heap_capacity;

	int32_t *ids;
	size_t id_count;
	size_t id_capacity;
};

Segmenter *
segmenter_create(const TokenTables *tables, Arena *scratch, Arena *results)
{
	Segmenter segmenter = {
		.tables = tables,
		.pieces = table_at(tables, tables->pieces),
		.kinds = table_at(tables, tables->piece_kinds),
		.scratch = scratch,
		.results = results,
	};

	return arena_copy(scratch, &segmenter, 1, sizeof segmenter);
}

void
segmenter_add_token(Segmenter *segmenter, int32_t id)
{
	segmenter->ids = arena_grow(segmenter->results, segmenter->ids, &segmenter->id_capacity,
								segmenter->id_count + 1, sizeof(int32_t));
	segmenter->ids[segmenter->id_count++] = id;
}

TokenIds
segmenter_tokens(const Segmenter *segmenter)
{
	return (TokenIds){segmenter->ids, (int) segmenter->id_count};
}

static bool
is_usable(const Segmenter *segmenter, int32_t piece)
{
	return piece != NOT_IN_TRIE && is_spelled(segmenter->kinds[piece]);
}

static int32_t
find_piece(const Segmenter *segmenter, Bytes text)
{
	int32_t piece = trie_find(segmenter->pieces, text);

	return is_usable(segmenter, piece) ? piece : NO_TOKEN;
}

static void
offer_path(Segmenter *segmenter, size_t start, size_t end, int32_t piece, double piece_score)
{
	Path *best = &segmenter->paths[end];
	double score = segmenter->paths[start].score + piece_score;

	if (segmenter->tables->float_sums)
		score = (float) score;
	if (best->last_size == 0 || score > best->score)
		*best = (Path){score, piece, end - start};
}

static void
offer_paths_from(Segmenter *segmenter, Bytes word, size_t start, size_t character_end)
{
	const double *scores = table_at(segmenter->tables, segmenter->tables->scores);
	const TrieNode *node = segmenter->pieces;
	bool known = false;

	for (size_t end = start + 1;
		 end <= word.size && (node = trie_step(segmenter->pieces, node, word.data[end - 1])); end++)
	{
		if (!is_usable(segmenter, node->id))
			continue;
		offer_path(segmenter, start, end, node->id, scores[node->id]);
		known |= end == character_end;
	}
	if (!known)
		offer_path(segmenter, start, character_end, NO_TOKEN, segmenter->tables->unknown_score);
}

static void
cut_by_scores(Segmenter *segmenter, Bytes word)
{
	segmenter->paths = arena_grow(segmenter->scratch, segmenter->paths, &segmenter->path_capacity,
								  word.size + 1, sizeof(Path));
	for (size_t place = 0; place <= word.size; place++)
	{
		check_cancel_sometimes(place + 1);
		segmenter->paths[place] = (Path){0};
	}
	for (size_t start = 0, end = 0, round = 1; start < word.size; start = end, round++)
	{
		check_cancel_sometimes(round);
		next_character(word, &end);
		offer_paths_from(segmenter, word, start, end);
	}
	for (size_t end = word.size, round = 1; end > 0; end -= segmenter->paths[end].last_size)
	{
		const Path *path = &segmenter->paths[end];

		check_cancel_sometimes(round++);
		segmenter->places[end - path->last_size] = (Place){.piece = path->last_piece, .next = end};
	}
}

static void
heap_push(Segmenter *segmenter, uint64_t entry)
{
	size_t at = segmenter->heap_size++;

	segmenter->heap = arena_grow(segmenter->scratch, segmenter->heap, &segmenter->heap_capacity,
								 segmenter->heap_size, sizeof(uint64_t));
	for (; at > 0 && segmenter->heap[(at - 1) / 2] > entry; at = (at - 1) / 2)
		segmenter->heap[at] = segmenter->heap[(at - 1) / 2];
	segmenter->heap[at] = entry;
}

static uint64_t
heap_pop(Segmenter *segmenter)
{
	uint64_t *heap = segmenter->heap;
	size_t size = --segmenter->heap_size;
	uint64_t least = heap[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < size; at = child)
	{
		child += child + 1 < size && heap[child + 1] < heap[child];
		if (heap[size] <= heap[child])
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[size];
	return least;
}

/* The merge of the piece at a place with the next one, or NULL. */
static const Merge *
find_merge(const Segmenter *segmenter, Bytes word, size_t at)
{
	const TokenTables *tables = segmenter->tables;
	const Place *left = &segmenter->places[at];

	if (left->piece < 0 || left->next == word.size)
		return NULL;

	const uint32_t *first = (const uint32_t *) table_at(tables, tables->first_merges) + left->piece;
	const Merge *merge = (const Merge *) table_at(tables, tables->merges) + first[0];
	int32_t right = segmenter->places[left->next].piece;

	if (first[0] == first[1])
		return NULL;
	for (uint32_t count = first[1] - first[0]; count > 1; count -= count / 2)
		merge += merge[count / 2].right <= right ? count / 2 : 0;
	return merge->right == right ? merge : NULL;
}

static void
offer_merge(Segmenter *segmenter, Bytes word, size_t at)
{
	const Merge *merge = find_merge(segmenter, word, at);

	if (merge)
		heap_push(segmenter, (uint64_t) merge->rank << 32 | at);
}

/* Makes each character a piece. One that will be dropped joins the last, so merges pass over it. */
static void
cut_into_characters(Segmenter *segmenter, Bytes word)
{
	bool drops = segmenter->tables->unknown == NO_TOKEN && !segmenter->tables->byte_fallback;
	size_t last = 0;

	for (size_t start = 0, end = 0, round = 1; start < word.size; start = end, round++)
	{
		check_cancel_sometimes(round);
		next_character(word, &end);

		int32_t piece = find_piece(segmenter, slice(word, start, end));

		if (start > 0 && piece == NO_TOKEN && drops)
		{
			segmenter->places[last].next = end;
			continue;
		}
		segmenter->places[start] = (Place){piece, end, last};
		if (start > 0)
			offer_merge(segmenter, word, last);
		last = start;
	}
}

static void
cut_by_merges(Segmenter *segmenter, Bytes word)
{
	Place *places = segmenter->places;

	cut_into_characters(segmenter, word);
	for (size_t round = 1; segmenter->heap_size > 0; round++)
	{
		uint64_t entry = heap_pop(segmenter);
		uint32_t at = (uint32_t) entry;
		const Merge *merge = find_merge(segmenter, word, at);

		check_cancel_sometimes(round);

		/* Either piece may have gone into another merge since this one was offered. */
		if (!merge || (uint64_t) merge->rank != entry >> 32)
			continue;

		Place *right = &places[places[at].next];

		places[at].piece = merge->result;
		places[at].next = right->next;
		right->piece = MERGED_AWAY;
		if (right->next < word.size)
			places[right->next].previous = at;
		if (at > 0)
			offer_merge(segmenter, word, places[at].previous);
		offer_merge(segmenter, word, at);
	}
}

static void
add_piece(Segmenter *segmenter, int32_t piece, Bytes text)
{
	const TokenTables *tables = segmenter->tables;
	int32_t id = tables->renumbered ? trie_find(table_at(tables, tables->spellings), text) : piece;

	if (id >= 0)
		segmenter_add_token(segmenter, id);
	else if (tables->byte_fallback)
		for (size_t i = 0; i < text.size; i++)
			segmenter_add_token(segmenter, tables->byte_tokens[(uint8_t) text.data[i]]);
	else if (tables->unknown != NO_TOKEN)
		segmenter_add_token(segmenter, tables->unknown);
}

void
segmenter_add_word(Segmenter *segmenter, Bytes word)
{
	const TokenTables *tables = segmenter->tables;
	int32_t whole = tables->whole_words ? find_piece(segmenter, word) : NO_TOKEN;

	if (whole != NO_TOKEN)
	{
		add_piece(segmenter, whole, word);
		return;
	}
	segmenter->places = arena_grow(segmenter->scratch, segmenter->places,
								   &segmenter->place_capacity, word.size, sizeof(Place));
	if (tables->unigram)
		cut_by_scores(segmenter, word);
	else
		cut_by_merges(segmenter, word);

	const Place *places = segmenter->places;

	for (size_t start = 0, end, round = 1; start < word.size; start = end, round++)
	{
		bool fuses = tables->fuse_unknown && places[start].piece == NO_TOKEN;

		check_cancel_sometimes(round);
		end = places[start].next;
		while (fuses && end < word.size && places[end].piece == NO_TOKEN)
			end = places[end].next;
		add_piece(segmenter, places[start].piece, slice(word, start, end));
	}
}
