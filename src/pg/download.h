/* One file over HTTP from a model hub: resumed and retried, cancellable, and verified. */
#ifndef PG_DOWNLOAD_H
#define PG_DOWNLOAD_H

#include "format/file.h"

#define COMMIT_CHARACTERS 40

typedef struct Download
{
	const char *url;
	const char *token; /* NULL for none; it goes only to the URL's own host */
	OpenFile *file;	   /* empty at first */
	uint64 limit;

	char commit[COMMIT_CHARACTERS + 1]; /* set if the hub names one */
} Download;

/* Returns 200 once the file is whole, or the HTTP status of a refusal such as 404. */
int download(Download *request, Arena *arena);

#endif
