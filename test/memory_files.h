/* Checkpoint files from bytes in memory, for tests that damage them. */
#ifndef TEST_MEMORY_FILES_H
#define TEST_MEMORY_FILES_H

#include <string.h>
#include <sys/mman.h>

#include "format/checkpoint.h"

typedef struct MemoryFiles
{
	CheckpointFiles files;
	const char *name;
	Bytes content;
} MemoryFiles;

static inline OpenFile *
open_in_memory(CheckpointFiles *files, const char *name, size_t limit, Arena *arena)
{
	const MemoryFiles *self = (MemoryFiles *) files;
	Bytes content = strcmp(name, self->name) == 0 ? self->content : (Bytes){"{}", 2};

	(void) limit;
	if (strcmp(name, self->name) != 0 && strcmp(name, CONFIG_FILE) != 0)
		return NULL;

	OpenFile *file = file_adopt(memfd_create("checkpoint", MFD_CLOEXEC), name, arena);

	file_append(file, content.data, content.size);
	return file;
}

/* Opens a checkpoint of one file beside an empty configuration, and reads all of its tensors. */
static inline void
read_checkpoint_file(const char *name, Bytes content, Arena *arena)
{
	MemoryFiles files = {{"the test", open_in_memory, NULL}, name, content};
	Source *source = checkpoint_open(&files.files, arena);

	for (int i = 0; i < source->tensor_count; i++)
	{
		const TensorInfo *tensor = &source->tensors[i];
		size_t count = tensor_elements(tensor);

		source_read_floats(source, tensor, 0, count, NEW(arena, float, count));
	}
}

#endif
