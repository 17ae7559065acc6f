/* A stack of blocks. It avoids the server's allocator so that pool threads can use it. */
#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"

/* Under AddressSanitizer every allocation is a block of its own, so that overruns are seen. */
#define EXACT_BLOCKS CHECKING_ADDRESSES

#define FIRST_BLOCK ((size_t) 16 << 10)
#define LARGEST_SHARED_BLOCK ((size_t) 4 << 20)
#define LARGEST_ALLOCATION ((size_t) 1 << 40)

typedef struct ArenaBlock
{
	struct ArenaBlock *next;
	size_t size;
	_Alignas(64) char data[];
} ArenaBlock;

typedef struct Cleanup
{
	struct Cleanup *next;
	void (*run)(void *object);
	void *object;
} Cleanup;

struct Arena
{
	ArenaMark top;
	ArenaBlock *spare;
	size_t held;
	size_t limit;
};

Arena *
arena_create(size_t limit)
{
	Arena *arena = calloc(1, sizeof(Arena));

	if (!arena)
		fail(FAULT_MEMORY, "out of memory");
	arena->limit = limit;
	return arena;
}

void
arena_destroy(Arena *arena)
{
	arena_release(arena, (ArenaMark){0});
	arena_trim(arena);
	free(arena);
}

static ArenaBlock *
take_spare_block(Arena *arena, size_t size)
{
	for (ArenaBlock **link = &arena->spare; *link; link = &(*link)->next)
	{
		ArenaBlock *block = *link;

		/* A small request must not use up a block that a large one will want again. */
		if (block->size >= size && block->size <= GREATER(2 * size, LARGEST_SHARED_BLOCK))
		{
			*link = block->next;
			return block;
		}
	}
	return NULL;
}

static ArenaBlock *
new_block(Arena *arena, size_t size)
{
	size_t usual = LESSER(GREATER(FIRST_BLOCK, arena->held), LARGEST_SHARED_BLOCK);
	ArenaBlock *block;

	/* Spare blocks that fit nothing would otherwise pile up as requests grow. */
	arena_trim(arena);
	if (size > arena->limit - arena->held)
		fail_with_hint(FAULT_LIMIT,
					   "Raise transformer.work_mem, or transformer.train_mem to train.",
					   "this needs at least %zu MB of working memory, but the limit is %zu MB",
					   CEIL_DIV(arena->held + size, 1 << 20), arena->limit >> 20);
	if (!EXACT_BLOCKS)
		size = GREATER(size, LESSER(usual, arena->limit - arena->held));
	block = pages_take(sizeof(ArenaBlock) + size);
	if (!block)
		fail(FAULT_MEMORY, "out of memory for %zu bytes", size);
	block->size = size;
	arena->held += size;
	return block;
}

/* Not inlined, so that the usual allocation saves no registers. */
__attribute__((noinline)) static void *
start_block(Arena *arena, size_t bytes)
{
	ArenaBlock *block = EXACT_BLOCKS ? NULL : take_spare_block(arena, bytes);

	if (!block)
		block = new_block(arena, bytes);
	block->next = arena->top.block;
	arena->top.block = block;
	arena->top.used = bytes;
	return block->data;
}

void *
arena_alloc(Arena *arena, size_t count, size_t size)
{
	ArenaMark *top = &arena->top;
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > LARGEST_ALLOCATION)
		fail(FAULT_LIMIT, "cannot allocate %zu items of %zu bytes", count, size);

	size_t start = bytes >= ALIGNED_BYTES ? ROUND_UP(top->used, 64) : ROUND_UP(top->used, 16);

	if (EXACT_BLOCKS || !top->block || start + bytes > top->block->size)
		return start_block(arena, bytes);
	top->used = start + bytes;
	return top->block->data + start;
}

void *
arena_zeroed(Arena *arena, size_t count, size_t size)
{
	void *memory = arena_alloc(arena, count, size);

	return memset(memory, 0, count * size);
}

void *
arena_copy(Arena *arena, const void *data, size_t count, size_t size)
{
	void *memory = arena_alloc(arena, count, size);

	return count && size ? memcpy(memory, data, count * size) : memory;
}

void *
arena_grow(Arena *arena, void *items, size_t *capacity, size_t needed, size_t size)
{
	if (needed <= *capacity)
		return items;

	size_t larger = GREATER(needed, GREATER(2 * *capacity, 16));
	void *grown = arena_alloc(arena, larger, size);

	if (*capacity)
		memcpy(grown, items, *capacity * size);
	*capacity = larger;
	return grown;
}

typedef struct Deferral
{
	Arena *arena;
	Cleanup cleanup;
} Deferral;

static void
push_cleanup(void *argument)
{
	Deferral *deferral = argument;

	deferral->arena->top.cleanups =
		arena_copy(deferral->arena, &deferral->cleanup, 1, sizeof(Cleanup));
}

void
arena_defer(Arena *arena, void (*cleanup)(void *object), void *object)
{
	Deferral deferral = {arena, {arena->top.cleanups, cleanup, object}};
	Fault fault;

	if (!attempt(push_cleanup, &deferral, &fault))
	{
		cleanup(object);
		fail_again(&fault);
	}
}

static void
destroy_nested(void *arena)
{
	arena_destroy(arena);
}

Arena *
arena_nested(Arena *parent)
{
	Arena *arena = arena_create(NO_LIMIT);

	arena_defer(parent, destroy_nested, arena);
	return arena;
}

ArenaMark
arena_mark(const Arena *arena)
{
	return arena->top;
}

void
arena_release(Arena *arena, ArenaMark mark)
{
	ArenaMark *top = &arena->top;

	while (top->cleanups != mark.cleanups)
	{
		Cleanup *cleanup = top->cleanups;

		top->cleanups = cleanup->next;
		cleanup->run(cleanup->object);
	}
	while (top->block != mark.block)
	{
		ArenaBlock *block = top->block;

		top->block = block->next;
		block->next = arena->spare;
		arena->spare = block;
	}
	top->used = mark.used;
}

void
arena_trim(Arena *arena)
{
	while (arena->spare)
	{
		ArenaBlock *block = arena->spare;

		arena->spare = block->next;
		arena->held -= block->size;
		pages_give_back(block, sizeof(ArenaBlock) + block->size);
	}
}

/* Returns where `size` more bytes go, with the terminator already after them. */
static char *
buffer_extend(TextBuffer *buffer, size_t size)
{
	size_t start = buffer->size;

	buffer->data = arena_grow(buffer->arena, buffer->data, &buffer->capacity, start + size + 1, 1);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
	return buffer->data + start;
}

void
buffer_append(TextBuffer *buffer, const void *data, size_t size)
{
	char *end = buffer_extend(buffer, size);

	if (size)
		memcpy(end, data, size);
}

__attribute__((format(__printf__, 2, 0))) static void
buffer_vprintf(TextBuffer *buffer, const char *format, va_list arguments)
{
	va_list again;

	va_copy(again, arguments);
	int size = vsnprintf(NULL, 0, format, again);
	va_end(again);
	if (size < 0)
		fail(FAULT_LIMIT, "text is too long to format");
	vsnprintf(buffer_extend(buffer, size), (size_t) size + 1, format, arguments);
}

void
buffer_printf(TextBuffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

char *
arena_printf(Arena *arena, const char *format, ...)
{
	TextBuffer buffer = {.arena = arena};
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&buffer, format, arguments);
	va_end(arguments);
	return buffer.data;
}
