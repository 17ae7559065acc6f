/* A checkpoint of small files and no tensors, for trying tokenizers without a model. */
#ifndef TEST_MEMORY_SOURCE_H
#define TEST_MEMORY_SOURCE_H

#include <fcntl.h>
#include <unistd.h>

#include "format/checkpoint.h"
#include "text/token_draft.h"

#define MAX_MEMORY_FILES 32

typedef struct MemorySource
{
	Source source;
	const char *names[MAX_MEMORY_FILES];
	Bytes contents[MAX_MEMORY_FILES];
} MemorySource;

static inline Bytes
memory_source_file(Source *source, const char *name, Arena *arena)
{
	const MemorySource *memory = (const MemorySource *) source;
	TextBuffer copy = {.arena = arena};

	for (int i = source->file_count - 1; i >= 0 && !copy.data; i--)
		if (strcmp(memory->names[i], name) == 0)
			append_bytes(&copy, memory->contents[i]);
	return (Bytes){copy.data, copy.size};
}

/* Start from a zeroed source. A later file hides an earlier one of the same name. */
static inline void
memory_source_add(MemorySource *memory, const char *name, Bytes content)
{
	memory->names[memory->source.file_count] = name;
	memory->contents[memory->source.file_count++] = content;
	memory->source.files = memory->names;
	memory->source.file = memory_source_file;
}

/* The data is NULL if the file is absent. */
static inline Bytes
read_in_folder(const char *folder, const char *name, Arena *arena)
{
	const char *path = arena_printf(arena, "%s/%s", folder, name);

	if (access(path, F_OK) != 0)
		return (Bytes){0};

	OpenFile *file = file_adopt(open(path, O_RDONLY), path, arena);

	return file_read_bytes(file, 0, file->size, arena);
}

static inline MemorySource *
memory_source_of_folder(const char *folder, Arena *arena)
{
	MemorySource *memory = NEW_ZEROED(arena, MemorySource, 1);
	Bytes config = read_in_folder(folder, CONFIG_FILE, arena);

	memory_source_add(memory, CONFIG_FILE, config.data ? config : string_bytes("{}"));
	for (const char *const *name = companion_files; *name; name++)
	{
		Bytes content = read_in_folder(folder, *name, arena);

		if (content.data)
			memory_source_add(memory, *name, content);
	}
	return memory;
}

static inline const Tokenizer *
memory_source_tokenizer(MemorySource *memory, Arena *arena)
{
	return tokenizer_open(tokenizer_files_read(&memory->source, arena), arena);
}

#endif
