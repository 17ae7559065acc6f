/* A map from byte strings to ids as one array without pointers. The root is its first node. */
#ifndef TEXT_TRIE_H
#define TEXT_TRIE_H

#include "base/arena.h"

#define NOT_IN_TRIE (-1)

typedef struct TrieNode
{
	int32_t id;			  /* of the key that ends here, or NOT_IN_TRIE */
	uint32_t first_child; /* children follow each other, in the order of their labels */
	uint16_t child_count;
	uint16_t label;
} TrieNode;

typedef struct TrieKey
{
	Bytes text;
	int32_t id;
} TrieKey;

/* Returns the nodes, and reorders `keys`. Of equal keys, the one with the highest id is kept. */
Bytes trie_build(TrieKey *keys, size_t count, Arena *arena);

/* NULL if no key goes on from `node` with this byte. */
static inline const TrieNode *
trie_step(const TrieNode *trie, const TrieNode *node, char byte)
{
	const TrieNode *child = trie + node->first_child;
	unsigned label = (unsigned char) byte;

	if (node->child_count == 0)
		return NULL;
	for (unsigned count = node->child_count; count > 1; count -= count / 2)
		child += child[count / 2].label <= label ? count / 2 : 0;
	return child->label == label ? child : NULL;
}

int32_t trie_find(const TrieNode *trie, Bytes key);

/* The longest key that starts `text`. Its size is 0 if there is none. */
TrieKey trie_longest(const TrieNode *trie, Bytes text);

#endif
