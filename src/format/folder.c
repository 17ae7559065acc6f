/* Checkpoints in folders: reading one, and writing any source as one. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/checkpoint.h"
#include "format/stored.h"

typedef struct Folder
{
	CheckpointFiles files;
	const char *path;
} Folder;

/* A file that is written under a private name, beside the one it will have. */
typedef struct Output
{
	OpenFile *file;
	const char *private_path;
} Output;

static OpenFile *
open_in_folder(CheckpointFiles *files, const char *name, size_t limit, Arena *arena)
{
	(void) limit;

	const char *path = arena_printf(arena, "%s/%s", ((Folder *) files)->path, name);

	/* Opening a named pipe would otherwise wait for a writer. */
	int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (descriptor < 0 && (errno == ENOENT || errno == ENAMETOOLONG))
		return NULL;
	if (descriptor < 0)
		fail(errno == EACCES ? FAULT_ARGUMENT : FAULT_IO, "could not open \"%s\": %m", path);
	return file_adopt(descriptor, name, arena);
}

static void
check_folder(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		fail_with_hint(FAULT_ARGUMENT,
					   "The path is on the server, and is used as the server's own user.",
					   "could not open folder \"%s\": %m", path);
	if (!S_ISDIR(status.st_mode))
		fail_with_hint(FAULT_ARGUMENT, "A model is a folder with config.json and its weights.",
					   "\"%s\" is not a folder", path);
}

Source *
checkpoint_open_folder(const char *path, Arena *arena)
{
	Folder folder = {{arena_printf(arena, "folder \"%s\"", path), open_in_folder, NULL}, path};

	check_folder(path);
	return checkpoint_open(&folder.files, arena);
}

/* Another model's tokenizer, left in place, would be read back as part of this one. */
static void
check_no_strays(const Source *source, const char *path, Arena *arena)
{
	for (const char *const *name = companion_files; *name; name++)
	{
		bool replaced = false;

		for (int i = 0; i < source->file_count; i++)
			replaced |= strcmp(source->files[i], *name) == 0;
		if (!replaced && access(arena_printf(arena, "%s/%s", path, *name), F_OK) == 0)
			fail_with_hint(FAULT_ARGUMENT, "Choose a new or empty folder.",
						   "folder \"%s\" holds %s of another model", path, *name);
	}
}

/* Readable by others whatever the server's umask, like the files of COPY TO. */
static Output
create_output(const char *path, const char *name, Arena *arena)
{
	if (strchr(name, '/'))
		fail(FAULT_DATA, "\"%s\" is not a plain file name", name);

	const char *final_path = arena_printf(arena, "%s/%s", path, name);
	char *private_path = arena_printf(arena, "%s.XXXXXX", final_path);

	remove_with_arena(private_path, arena);

	OpenFile *file = file_adopt(mkostemp(private_path, O_CLOEXEC), final_path, arena);

	fchmod(file->descriptor, 0644);
	return (Output){file, private_path};
}

void
checkpoint_write_folder(Source *source, const char *path, Arena *arena)
{
	ArenaMark mark = arena_mark(arena);
	Output *outputs = NEW(arena, Output, source->file_count + 1);

	if (mkdir(path, 0755) == 0)
		chmod(path, 0755);
	else if (errno != EEXIST)
		fail(FAULT_ARGUMENT, "could not create folder \"%s\": %m", path);
	check_folder(path);
	check_no_strays(source, path, arena);
	for (int i = 0; i < source->file_count; i++)
	{
		Bytes content = source->file(source, source->files[i], arena);

		outputs[i] = create_output(path, source->files[i], arena);
		file_append(outputs[i].file, content.data, content.size);
	}
	outputs[source->file_count] = create_output(path, "model.safetensors", arena);
	safetensors_write(source, outputs[source->file_count].file, arena);

	/* Nothing that was there is replaced until everything has been written. */
	for (int i = 0; i <= source->file_count; i++)
		if (rename(outputs[i].private_path, outputs[i].file->name) != 0)
			fail(FAULT_IO, "could not write \"%s\": %m", outputs[i].file->name);
	arena_release(arena, mark);
}
