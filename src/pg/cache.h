/*
 * Packed models in files that every backend maps. A file is named by the digest of the rows it
 * was made from, so it is never stale, and any file may be deleted at any time.
 */
#ifndef PG_CACHE_H
#define PG_CACHE_H

#include "format/file.h"
#include "model/weights.h"

/* Left out of backups, and emptied when the server starts. Relative to the data directory. */
#define CACHE_FOLDER "base/pgsql_tmp/pgsql_tmp.transformer"

void define_cache_settings(void);

/* Makes the folder if it is absent. */
void cache_make_folder(void);

/* In the current memory context. */
char *cache_path(const char *digest, Precision precision);

typedef void (*CacheFiller)(Sink *sink, void *argument, Arena *arena);

/* Opens the file, having `fill` write it if no backend has. Release the arena soon after. */
OpenFile *cache_open(const char *path, CacheFiller fill, void *argument, Arena *arena);

/* Read-only, until the arena goes. */
Bytes cache_map(const OpenFile *file, Arena *arena);

/* Marks a file as recently used. */
void cache_touch(const char *path);

/* Tells a file from one that was built again under its name. 0 if there is none. */
uint64 cache_file_inode(const char *path);

/* -1 if there is no such file. */
int64 cache_file_size(const char *path);
int64 cache_total_size(void);
int64 cache_limit(void);

/* Deletes the packed copies of a model. */
void cache_forget(const char *digest);

/* An empty file without a name, so that nothing of it can be left behind. */
OpenFile *create_spool(const char *name, Arena *arena);

#endif
