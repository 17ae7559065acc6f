/* Open files that close with their arena, and whose reads and writes are whole or fail. */
#ifndef FORMAT_FILE_H
#define FORMAT_FILE_H

#include "base/arena.h"

typedef struct OpenFile
{
	const char *name; /* for messages */
	int descriptor;
	uint64_t size;
	uint64_t inode;
} OpenFile;

/* Takes over the result of open(), failing with errno if that is negative. */
OpenFile *file_adopt(int descriptor, const char *name, Arena *arena);

void file_read(const OpenFile *file, uint64_t offset, size_t size, void *out);
void file_append(OpenFile *file, const void *data, size_t size);

/* The bytes are followed by a NUL that their size leaves out. */
Bytes file_read_bytes(const OpenFile *file, uint64_t offset, size_t size, Arena *arena);

/* The prefix has at most 64 bytes. */
bool file_starts_with(const OpenFile *file, const char *prefix);

/* Unlinks a path, which must last as long, when the arena goes. */
void remove_with_arena(char *path, Arena *arena);

#endif
