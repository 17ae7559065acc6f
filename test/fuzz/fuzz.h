/* The frame of a fuzz target, which defines fuzz(). Refusing an input with fail() is no fault. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include "base/arena.h"

#define FUZZ_MEMORY ((size_t) 256 << 20)

static void fuzz(Bytes input, Arena *arena);

typedef struct FuzzCase
{
	Bytes input;
	Arena *arena;
} FuzzCase;

static void
run_fuzz_case(void *argument)
{
	FuzzCase *current = argument;

	fuzz(current->input, current->arena);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FuzzCase current = {{(const char *) data, size}, arena_create(FUZZ_MEMORY)};
	Fault fault;

	attempt(run_fuzz_case, &current, &fault);
	arena_destroy(current.arena);
	return 0;
}

#endif
