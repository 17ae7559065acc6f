/* Tries laid out level by level. */
#include "text/trie.h"

#include "text/unicode.h"

/* The keys that pass through a node. */
typedef struct Branch
{
	uint32_t first;
	uint32_t count;
	uint32_t depth;
} Branch;

typedef struct TrieBuilder
{
	Arena *arena;
	TrieKey *keys;
	TrieKey *spare;
	TrieNode *nodes;
	Branch *branches; /* one for each node */
	size_t count;
	size_t node_capacity;
	size_t branch_capacity;
} TrieBuilder;

/* 0 for a key that ends at this depth, so that it sorts first. */
static unsigned
sort_label(const TrieKey *key, uint32_t depth)
{
	return key->text.size == depth ? 0 : (unsigned char) key->text.data[depth] + 1;
}

/* One pass of a radix sort: unlike qsort() over all keys, it lets a cancel in between. */
static void
sort_branch(TrieBuilder *builder, Branch branch)
{
	TrieKey *keys = builder->keys + branch.first;
	uint32_t starts[256 + 2] = {0};

	for (uint32_t i = 0; i < branch.count; i++)
		starts[sort_label(&keys[i], branch.depth) + 1]++;
	for (int label = 1; label < COUNT_OF(starts); label++)
		starts[label] += starts[label - 1];
	for (uint32_t i = 0; i < branch.count; i++)
		builder->spare[starts[sort_label(&keys[i], branch.depth)]++] = keys[i];
	memcpy(keys, builder->spare, branch.count * sizeof(TrieKey));
}

static void
add_node(TrieBuilder *builder, uint16_t label, Branch branch)
{
	size_t index = builder->count++;

	builder->nodes = arena_grow(builder->arena, builder->nodes, &builder->node_capacity,
								builder->count, sizeof(TrieNode));
	builder->branches = arena_grow(builder->arena, builder->branches, &builder->branch_capacity,
								   builder->count, sizeof(Branch));
	builder->nodes[index] = (TrieNode){.id = NOT_IN_TRIE, .label = label};
	builder->branches[index] = branch;
}

static void
add_children(TrieBuilder *builder, size_t parent)
{
	Branch branch = builder->branches[parent];
	size_t first_child = builder->count;
	unsigned last_label = 0;

	if (branch.count > 1)
		sort_branch(builder, branch);
	for (uint32_t i = branch.first; i < branch.first + branch.count; i++)
	{
		unsigned label = sort_label(&builder->keys[i], branch.depth);

		if (label == 0)
			builder->nodes[parent].id = GREATER(builder->nodes[parent].id, builder->keys[i].id);
		else if (label == last_label)
			builder->branches[builder->count - 1].count++;
		else
			add_node(builder, label - 1, (Branch){i, 1, branch.depth + 1});
		last_label = label;
	}
	builder->nodes[parent].first_child = first_child;
	builder->nodes[parent].child_count = builder->count - first_child;
}

Bytes
trie_build(TrieKey *keys, size_t count, Arena *arena)
{
	TrieBuilder builder = {.arena = arena, .keys = keys, .spare = NEW(arena, TrieKey, count)};

	add_node(&builder, 0, (Branch){.count = count});
	for (size_t node = 0; node < builder.count; node++)
	{
		check_cancel();
		add_children(&builder, node);
	}
	return (Bytes){(const char *) builder.nodes, builder.count * sizeof(TrieNode)};
}

int32_t
trie_find(const TrieNode *trie, Bytes key)
{
	const TrieNode *node = trie;

	for (size_t i = 0; node && i < key.size; i++)
		node = trie_step(trie, node, key.data[i]);
	return node ? node->id : NOT_IN_TRIE;
}

TrieKey
trie_longest(const TrieNode *trie, Bytes text)
{
	TrieKey longest = {slice(text, 0, 0), NOT_IN_TRIE};
	const TrieNode *node = trie;

	for (size_t i = 0; i < text.size && (node = trie_step(trie, node, text.data[i])); i++)
		if (node->id != NOT_IN_TRIE)
			longest = (TrieKey){slice(text, 0, i + 1), node->id};
	return longest;
}
