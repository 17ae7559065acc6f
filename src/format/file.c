/* Files by descriptor. Nothing is mapped: a file that shrinks must be an error, not a SIGBUS. */
#include "format/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The most that is moved between two checks for a cancel. */
#define TRANSFER_STEP ((size_t) 8 << 20)

static void
close_descriptor(void *descriptor)
{
	close((int) (intptr_t) descriptor);
}

OpenFile *
file_adopt(int descriptor, const char *name, Arena *arena)
{
	struct stat status;

	if (descriptor < 0)
		fail(FAULT_IO, "could not open \"%s\": %m", name);
	arena_defer(arena, close_descriptor, (void *) (intptr_t) descriptor);
	if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
		fail(FAULT_ARGUMENT, "\"%s\" is not a regular file", name);

	OpenFile file = {arena_printf(arena, "%s", name), descriptor, status.st_size, status.st_ino};

	return arena_copy(arena, &file, 1, sizeof file);
}

static void
check_holds(const OpenFile *file, uint64_t offset, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		fail(FAULT_DATA, "%s is truncated", file->name);
}

void
file_read(const OpenFile *file, uint64_t offset, size_t size, void *out)
{
	check_holds(file, offset, size);
	for (size_t done = 0; done < size;)
	{
		ssize_t count = pread(file->descriptor, (char *) out + done,
							  LESSER(size - done, TRANSFER_STEP), (off_t) (offset + done));

		if (count == 0)
			fail(FAULT_DATA, "%s was truncated while it was read", file->name);
		if (count < 0 && errno != EINTR)
			fail(FAULT_IO, "could not read \"%s\": %m", file->name);
		done += GREATER(count, 0);
		check_cancel();
	}
}

void
file_append(OpenFile *file, const void *data, size_t size)
{
	for (size_t done = 0; done < size;)
	{
		ssize_t count = pwrite(file->descriptor, (const char *) data + done,
							   LESSER(size - done, TRANSFER_STEP), (off_t) (file->size + done));

		if (count < 0 && errno != EINTR)
			fail(FAULT_IO, "could not write \"%s\": %m", file->name);
		done += GREATER(count, 0);
		check_cancel();
	}
	file->size += size;
}

Bytes
file_read_bytes(const OpenFile *file, uint64_t offset, size_t size, Arena *arena)
{
	check_holds(file, offset, size);

	char *data = NEW(arena, char, size + 1);

	file_read(file, offset, size, data);
	data[size] = '\0';
	return (Bytes){data, size};
}

bool
file_starts_with(const OpenFile *file, const char *prefix)
{
	char start[64];
	size_t size = strlen(prefix);

	if (file->size < size)
		return false;
	file_read(file, 0, size, start);
	return memcmp(start, prefix, size) == 0;
}

static void
remove_path(void *path)
{
	unlink(path);
}

void
remove_with_arena(char *path, Arena *arena)
{
	arena_defer(arena, remove_path, path);
}
