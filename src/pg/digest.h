/* The server's SHA-1 and SHA-256, with failures raised and results in hex. */
#ifndef PG_DIGEST_H
#define PG_DIGEST_H

#include "common/cryptohash.h"

#define DIGEST_CHARACTERS 64

typedef struct Digest
{
	pg_cryptohash_ctx *state;
	int size;
} Digest;

Digest digest_begin(pg_cryptohash_type type);
void digest_add(Digest digest, const void *data, size_t size);
void digest_end(Digest digest, char hex[DIGEST_CHARACTERS + 1]);

#endif
