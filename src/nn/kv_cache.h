/* The inside of the key/value cache, for attention. */
#ifndef NN_KV_CACHE_H
#define NN_KV_CACHE_H

#include "nn/stack.h"

struct KvCache
{
	const Stack *stack;
	char *data; /* [slots, layers, keys then values] */
	bool bfloat16;
	size_t row_bytes;
};

static inline void *
kv_cache_row(const KvCache *cache, int slot, int layer)
{
	return cache->data + ((size_t) slot * cache->stack->shape.layers + layer) * cache->row_bytes;
}

/* Row i of `keys_values` goes to slots[i]. */
void kv_cache_store(Run *run, KvCache *cache, int layer, Rows keys_values, const int *slots);

#endif
