/*
 * Memory that is given back all at once, or back to a mark. One thread uses an arena at a time.
 * Allocation never returns NULL: overflow, the arena's limit and exhaustion all fail().
 */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/common.h"
#include "base/fault.h"

typedef struct Arena Arena;

typedef struct ArenaMark
{
	struct ArenaBlock *block;
	size_t used;
	struct Cleanup *cleanups;
} ArenaMark;

#define NO_LIMIT SIZE_MAX

Arena *arena_create(size_t limit);
void arena_destroy(Arena *arena);

/* Allocations of this size or more are aligned to 64 bytes, others to 16. */
#define ALIGNED_BYTES 256

void *arena_alloc(Arena *arena, size_t count, size_t size);
void *arena_zeroed(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t count, size_t size);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

#define NEW(arena, type, count) ((type *) arena_alloc(arena, count, sizeof(type)))
#define NEW_ZEROED(arena, type, count) ((type *) arena_zeroed(arena, count, sizeof(type)))

/* Makes room for `needed` items in an array that has room for *capacity, by doubling. */
void *arena_grow(Arena *arena, void *items, size_t *capacity, size_t needed, size_t size);

/* Calls cleanup(object) when the arena is destroyed or released to an earlier mark. */
void arena_defer(Arena *arena, void (*cleanup)(void *object), void *object);

/* An arena without a limit that lasts as long as what `parent` allocates now. */
Arena *arena_nested(Arena *parent);

/* Releasing keeps the memory for reuse; trimming returns what is unused to the system. */
ArenaMark arena_mark(const Arena *arena);
void arena_release(Arena *arena, ArenaMark mark);
void arena_trim(Arena *arena);

/* Growing text or bytes, always NUL-terminated once written to. Start from {.arena = arena}. */
typedef struct TextBuffer
{
	Arena *arena;
	char *data;
	size_t size;
	size_t capacity;
} TextBuffer;

void buffer_append(TextBuffer *buffer, const void *data, size_t size);
void buffer_printf(TextBuffer *buffer, const char *format, ...) PRINTF_LIKE(2);

#endif
