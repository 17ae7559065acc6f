/* Keys and values of earlier tokens: bfloat16 beside integer matrices, else float32. */
#include "nn/kv_cache.h"

#include <string.h>

#include "kernel/kernels.h"
#include "kernel/pool.h"

#define ROWS_A_TASK 32

static bool
is_rounded(const Stack *stack)
{
	return stack_format(stack) != MATRIX_FLOAT;
}

size_t
kv_slot_bytes(const Stack *stack)
{
	const StackShape *shape = &stack->shape;

	return (size_t) shape->layers * 2 * shape->kv_heads * shape->head_size *
		   (is_rounded(stack) ? sizeof(uint16_t) : sizeof(float));
}

KvCache *
kv_cache_create(Arena *arena, const Stack *stack, int slots)
{
	KvCache *cache = NEW(arena, KvCache, 1);

	*cache = (KvCache){stack, arena_alloc(arena, slots, kv_slot_bytes(stack)), is_rounded(stack),
					   kv_slot_bytes(stack) / stack->shape.layers};
	return cache;
}

typedef struct Storing
{
	KvCache *cache;
	int layer;
	Rows keys_values;
	const int *slots;
} Storing;

static void
store_some(void *argument, int task, Arena *scratch)
{
	const Storing *job = argument;

	(void) scratch;
	for (int i = task * ROWS_A_TASK; i < LESSER((task + 1) * ROWS_A_TASK, job->keys_values.count);
		 i++)
	{
		void *row = kv_cache_row(job->cache, job->slots[i], job->layer);

		if (job->cache->bfloat16)
			kernels->to_bfloat16(row_at(job->keys_values, i), job->keys_values.width, row);
		else
			memcpy(row, row_at(job->keys_values, i), job->cache->row_bytes);
	}
}

void
kv_cache_store(Run *run, KvCache *cache, int layer, Rows keys_values, const int *slots)
{
	pool_run(run->threads, CEIL_DIV(keys_values.count, ROWS_A_TASK), store_some,
			 &(Storing){cache, layer, keys_values, slots});
}

void
kv_cache_remember(Run *run, KvCache *cache, Rows encoded, const int *slots)
{
	for (int layer = 0; layer < cache->stack->shape.layers; layer++)
	{
		ArenaMark mark = arena_mark(run->arena);
		const Linear *key_value = &cache->stack->layers[layer].cross.key_value;

		kv_cache_store(run, cache, layer, linear(run, key_value, encoded, ACTIVATION_NONE), slots);
		run_release(run, mark);
	}
}
