/* Digests of rows and of downloads. */
#include "postgres.h"

#include "common/sha1.h"
#include "common/sha2.h"
#include "utils/builtins.h"

#include "pg/digest.h"

static void
check_result(Digest digest, int result)
{
	if (result < 0)
		elog(ERROR, "could not compute a digest: %s", pg_cryptohash_error(digest.state));
}

Digest
digest_begin(pg_cryptohash_type type)
{
	Digest digest = {pg_cryptohash_create(type),
					 type == PG_SHA1 ? SHA1_DIGEST_LENGTH : PG_SHA256_DIGEST_LENGTH};

	check_result(digest, pg_cryptohash_init(digest.state));
	return digest;
}

void
digest_add(Digest digest, const void *data, size_t size)
{
	check_result(digest, pg_cryptohash_update(digest.state, data, size));
}

void
digest_end(Digest digest, char hex[DIGEST_CHARACTERS + 1])
{
	uint8 bytes[PG_SHA256_DIGEST_LENGTH];

	check_result(digest, pg_cryptohash_final(digest.state, bytes, digest.size));
	pg_cryptohash_free(digest.state);
	hex[hex_encode((char *) bytes, digest.size, hex)] = '\0';
}
