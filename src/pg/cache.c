/*
 * The folder of packed models. A file is written under a private name and then renamed, and is
 * never changed after that: a full disk or a shorter file under a mapping would be a SIGBUS.
 * The server empties the folder when it starts, so nothing needs syncing.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_perm.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/fd.h"
#include "utils/guc.h"

#include "kernel/kernels.h"
#include "pg/cache.h"
#include "pg/host.h"

#define PACKED_SUFFIX ".packed"
#define LOCK_POLL_MS 10
#define HUGE_PAGE ((size_t) 2 << 20)

static int cache_size_mb;

typedef struct CachedFile
{
	char *path;
	int64 size;
	struct timespec used;
} CachedFile;

void
define_cache_settings(void)
{
	DefineCustomIntVariable("transformer.cache_size", "Disk space for packed models.",
							"The least recently used are deleted to stay within it.",
							&cache_size_mb, 10 * 1024, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MB, NULL,
							NULL, NULL);
}

int64
cache_limit(void)
{
	return (int64) cache_size_mb << 20;
}

void
cache_make_folder(void)
{
	PathNameCreateTemporaryDir("base/pgsql_tmp", CACHE_FOLDER);
}

/* The database is in the name so that timing tells nothing of another database's models. */
char *
cache_path(const char *digest, Precision precision)
{
	return psprintf(CACHE_FOLDER "/%u-%s-%s-" TRANSFORMER_VERSION "-%d" PACKED_SUFFIX, MyDatabaseId,
					digest, precision == PRECISION_EXACT ? "exact" : kernels_name(), PACK_VERSION);
}

void
cache_touch(const char *path)
{
	utimensat(AT_FDCWD, path, NULL, 0);
}

uint64
cache_file_inode(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

int64
cache_file_size(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_size : -1;
}

void
cache_forget(const char *digest)
{
	unlink(cache_path(digest, PRECISION_FAST));
	unlink(cache_path(digest, PRECISION_EXACT));
}

static List *
list_cached_files(void)
{
	DIR *folder = AllocateDir(CACHE_FOLDER);
	List *files = NIL;
	const struct dirent *entry;

	if (!folder && errno == ENOENT)
		return NIL;
	while ((entry = ReadDir(folder, CACHE_FOLDER)))
	{
		char *path = psprintf(CACHE_FOLDER "/%s", entry->d_name);
		const char *suffix = strrchr(path, '.');
		struct stat status;

		if (strcmp(suffix, PACKED_SUFFIX) == 0 && stat(path, &status) == 0)
		{
			CachedFile *file = palloc(sizeof(CachedFile));

			*file = (CachedFile){path, status.st_size, status.st_mtim};
			files = lappend(files, file);
		}
	}
	FreeDir(folder);
	return files;
}

int64
cache_total_size(void)
{
	List *files = list_cached_files();
	int64 total = 0;

	for (int i = 0; i < list_length(files); i++)
		total += ((CachedFile *) list_nth(files, i))->size;
	return total;
}

static int
compare_newest_first(const ListCell *a, const ListCell *b)
{
	struct timespec x = ((CachedFile *) lfirst(a))->used;
	struct timespec y = ((CachedFile *) lfirst(b))->used;

	if (x.tv_sec != y.tv_sec)
		return x.tv_sec > y.tv_sec ? -1 : 1;
	return (x.tv_nsec < y.tv_nsec) - (x.tv_nsec > y.tv_nsec);
}

/* A model larger than the whole limit is still kept, alone. */
static void
make_room(int64 needed)
{
	List *files = list_cached_files();

	list_sort(files, compare_newest_first);
	for (int i = 0; i < list_length(files); i++)
	{
		const CachedFile *file = list_nth(files, i);

		needed += file->size;
		if (needed > cache_limit())
			unlink(file->path);
	}
}

static OpenFile *
open_existing(const char *path, Arena *arena)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0 && errno == ENOENT)
		return NULL;
	return file_adopt(descriptor, path, arena);
}

/* Anyone may delete the folder, even between the two calls here. */
static int
create_in_folder(const char *path)
{
	for (;;)
	{
		cache_make_folder();

		int descriptor = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, pg_file_create_mode);

		if (descriptor >= 0 || errno != ENOENT)
			return descriptor;
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * Waits until no other process is building this file. The server's locks would not keep out
 * the workers of one parallel query. A race over the lock file only costs a second build.
 */
static void
lock_for_building(const char *path, Arena *arena)
{
	char *lock_path = arena_printf(arena, "%s.lock", path);
	const OpenFile *lock = file_adopt(create_in_folder(lock_path), lock_path, arena);

	while (flock(lock->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		interruptible_sleep(LOCK_POLL_MS);
	remove_with_arena(lock_path, arena);
}

/*
 * Linux can cache a write of a whole, aligned huge page as one, and map it as one. That saves
 * each new connection most of its page faults and page tables, and every call its TLB misses.
 */
typedef struct PageWriter
{
	Sink sink;
	OpenFile *file;
	char *page;
	size_t used;
} PageWriter;

static void
write_pages(Sink *sink, const void *data, size_t size)
{
	PageWriter *writer = (PageWriter *) sink;

	for (size_t done = 0; done < size;)
	{
		size_t count = Min(size - done, HUGE_PAGE - writer->used);

		memcpy(writer->page + writer->used, (const char *) data + done, count);
		done += count;
		writer->used = (writer->used + count) % HUGE_PAGE;
		if (writer->used == 0)
			file_append(writer->file, writer->page, HUGE_PAGE);
	}
}

static OpenFile *
build(const char *path, CacheFiller fill, void *argument, Arena *arena)
{
	char *private_path = arena_printf(arena, "%s.%d", path, MyProcPid);

	remove_with_arena(private_path, arena);

	OpenFile *file = file_adopt(create_in_folder(private_path), path, arena);
	PageWriter writer = {{write_pages}, file, NEW(arena, char, HUGE_PAGE), 0};

	fill(&writer.sink, argument, arena);
	file_append(file, writer.page, writer.used);
	make_room((int64) file->size);

	/* If the folder was deleted meanwhile, the open file still serves this backend. */
	if (rename(private_path, path) != 0 && errno != ENOENT)
		fail(FAULT_IO, "could not write \"%s\": %m", path);
	return file;
}

OpenFile *
cache_open(const char *path, CacheFiller fill, void *argument, Arena *arena)
{
	OpenFile *file = open_existing(path, arena);

	if (!file)
	{
		lock_for_building(path, arena);
		file = open_existing(path, arena);
	}
	if (!file)
		file = build(path, fill, argument, arena);
	cache_touch(path);
	return file;
}

static void
unmap(void *argument)
{
	const Bytes *mapping = argument;

	if (mapping->data)
		munmap((void *) mapping->data, mapping->size);
}

Bytes
cache_map(const OpenFile *file, Arena *arena)
{
	Bytes *mapping = NEW_ZEROED(arena, Bytes, 1);

	arena_defer(arena, unmap, mapping);

	void *address = mmap(NULL, file->size, PROT_READ, MAP_SHARED, file->descriptor, 0);

	if (address == MAP_FAILED)
		fail(FAULT_IO, "could not map \"%s\": %m", file->name);
#ifdef MADV_HUGEPAGE
	/* Pages that were evicted come back as huge ones too. */
	madvise(address, file->size, MADV_HUGEPAGE);
#endif
	return *mapping = (Bytes){address, file->size};
}

OpenFile *
create_spool(const char *name, Arena *arena)
{
	const char *path = psprintf(CACHE_FOLDER "/spool.%d", MyProcPid);
	int descriptor = create_in_folder(path);

	if (descriptor >= 0)
		unlink(path);
	return file_adopt(descriptor, name, arena);
}
