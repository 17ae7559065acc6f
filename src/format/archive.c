/* Zip files through libzip, with one member open at a time. */
#include "format/archive.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#define READ_STEP ((size_t) 1 << 20)

typedef struct Member
{
	Storage storage; /* its position is the member's index */
	const char *content;
	bool compressed;
	bool has_checksum; /* PyTorch can be told to leave it out */
} Member;

struct Archive
{
	const char *name;
	const char *top; /* the folder that holds everything, with its slash */
	Arena *arena;
	zip_t *zip;

	const Member *current;
	zip_file_t *stream;
	uint64_t position;
};

static void
close_stream(Archive *archive)
{
	if (archive->stream)
		zip_fclose(archive->stream);
	archive->stream = NULL;
	archive->current = NULL;
}

static void
close_archive(void *argument)
{
	Archive *archive = argument;

	close_stream(archive);
	if (archive->zip)
		zip_discard(archive->zip);
}

Archive *
archive_open(const OpenFile *file, Arena *arena)
{
	Archive *archive = NEW_ZEROED(arena, Archive, 1);

	arena_defer(arena, close_archive, archive);

	int descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);

	if (descriptor < 0)
		fail(FAULT_IO, "could not open \"%s\": %m", file->name);
	archive->zip = zip_fdopen(descriptor, 0, NULL);
	if (!archive->zip)
		close(descriptor);

	const char *first = archive->zip ? zip_get_name(archive->zip, 0, ZIP_FL_ENC_GUESS) : NULL;

	if (!first)
		fail(FAULT_DATA, "%s is truncated or damaged: it is not a whole zip archive", file->name);
	archive->name = file->name;
	archive->top = arena_printf(arena, "%.*s/", (int) strcspn(first, "/"), first);
	archive->arena = arena;
	return archive;
}

static _Noreturn void
fail_reading(const Archive *archive, const Member *member, const char *reason)
{
	fail(FAULT_DATA, "could not read %s from %s: %s", member->content, archive->name, reason);
}

static void
read_on(Archive *archive, size_t size, char *out)
{
	for (size_t done = 0; done < size;)
	{
		zip_int64_t count = zip_fread(archive->stream, out + done, LESSER(size - done, READ_STEP));

		if (count <= 0)
			fail_reading(archive, archive->current,
						 count < 0 ? zip_file_strerror(archive->stream) : "it ends early");
		done += count;
		archive->position += count;
		check_cancel();
	}
}

static void
move_to(Archive *archive, const Member *member, uint64_t offset)
{
	char skipped[1 << 14];

	if (archive->current != member || offset < archive->position)
	{
		close_stream(archive);
		archive->stream = zip_fopen_index(archive->zip, member->storage.position, 0);
		if (!archive->stream)
			fail_reading(archive, member, zip_strerror(archive->zip));
		archive->current = member;
		archive->position = 0;
	}
	if (!member->compressed && offset != archive->position)
	{
		if (offset > INT64_MAX || zip_fseek(archive->stream, (zip_int64_t) offset, SEEK_SET) != 0)
			fail_reading(archive, member, "it ends early");
		archive->position = offset;
	}
	while (archive->position < offset)
		read_on(archive, LESSER(offset - archive->position, sizeof skipped), skipped);
}

static void
read_member(const Storage *storage, uint64_t offset, size_t size, void *out)
{
	const Member *member = (const Member *) storage;
	Archive *archive = storage->container;
	char beyond;

	move_to(archive, member, offset);
	read_on(archive, size, out);

	/* libzip compares the checksum when it meets the end. */
	if (archive->position == storage->size && member->has_checksum &&
		zip_fread(archive->stream, &beyond, 1) != 0)
		fail_reading(archive, member, "its checksum or size is wrong");
}

const Storage *
archive_member(Archive *archive, const char *name, const char *content)
{
	const char *path = arena_printf(archive->arena, "%s%s", archive->top, name);
	zip_stat_t status;

	if (zip_stat(archive->zip, path, 0, &status) != 0)
		return NULL;

	Member member = {{read_member, archive, status.index, status.size},
					 content,
					 status.comp_method != ZIP_CM_STORE,
					 status.crc != 0};

	return arena_copy(archive->arena, &member, 1, sizeof member);
}
