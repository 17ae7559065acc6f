/* The members of a zip file, as storages. */
#ifndef FORMAT_ARCHIVE_H
#define FORMAT_ARCHIVE_H

#include "format/stored.h"

typedef struct Archive Archive;

Archive *archive_open(const OpenFile *file, Arena *arena);

/*
 * A member of the archive's top folder, or NULL. `content` says in messages what it holds.
 * A member that is read from start to end has its checksum verified.
 */
const Storage *archive_member(Archive *archive, const char *name, const char *content);

#endif
