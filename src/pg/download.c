/*
 * Downloads through libcurl's multi interface, so that interrupts are served between its calls.
 * Its callbacks never raise an error: a jump out of libcurl would leave it unusable.
 */
#include "postgres.h"

/* The replacement for CURLOPT_PROTOCOLS is missing before libcurl 7.85. */
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <signal.h>
#include <unistd.h>

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/digest.h"
#include "pg/download.h"
#include "pg/host.h"

#define MAX_FAILURES 5 /* in a row, without a new byte */
#define MAX_DAMAGED_COPIES 2
#define FIRST_PAUSE_MS 250
#define LONGEST_PAUSE_MS 30000
#define STALL_SECONDS 30L
#define POLL_MS 20
#define PROGRESS_MS 5000
#define PROGRESS_BYTES (1 << 20) /* smaller files pass without a notice */
#define HASH_STEP ((size_t) 1 << 20)

typedef struct Transfer
{
	Download *request;
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;

	/* What the hub has said of the file; -1 or empty if nothing. */
	int64 size;
	char digest[DIGEST_CHARACTERS + 1];

	/* Of the current attempt. */
	int responses;
	long status;
	bool body_begun;
	Bytes arrived;
	bool faulted;
	Fault fault;

	TimestampTz reported;
} Transfer;

static void
close_transfer(void *argument)
{
	Transfer *transfer = argument;

	curl_multi_remove_handle(transfer->multi, transfer->easy);
	curl_easy_cleanup(transfer->easy);
	curl_multi_cleanup(transfer->multi);
	curl_slist_free_all(transfer->headers);
}

static const char *
header_value(const char *line, const char *name)
{
	size_t length = strlen(name);

	if (pg_strncasecmp(line, name, length) != 0 || line[length] != ':')
		return NULL;
	return line + length + 1 + strspn(line + length + 1, " \t\"");
}

/* Copies a value that is exactly `length` hexadecimal digits. */
static void
take_hex(const char *value, size_t length, char *out)
{
	if (value && strspn(value, "0123456789abcdef") == length && strchr("\"\r\n", value[length]))
		strlcpy(out, value, length + 1);
}

/*
 * The hub gives the SHA-256 of a large file, and Git's SHA-1 of a small one. A plain ETag counts
 * only in the hub's own answer: that of a storage host means something else.
 */
static size_t
receive_header(char *data, size_t unit, size_t size, void *argument)
{
	Transfer *transfer = argument;
	char line[256];

	snprintf(line, sizeof line, "%.*s", (int) size, data);
	curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &transfer->status);
	if (transfer->status < 200 || transfer->status >= 400)
		return size;
	transfer->responses += strncmp(line, "HTTP/", strlen("HTTP/")) == 0;

	const char *digest = header_value(line, "x-linked-etag");
	const char *linked_size = header_value(line, "x-linked-size");

	if (!digest && !transfer->digest[0] && transfer->responses == 1 && transfer->status < 300)
		digest = header_value(line, "etag");
	take_hex(digest, DIGEST_CHARACTERS, transfer->digest);
	take_hex(digest, COMMIT_CHARACTERS, transfer->digest);
	take_hex(header_value(line, "x-repo-commit"), COMMIT_CHARACTERS, transfer->request->commit);
	if (linked_size)
		transfer->size = strtoll(linked_size, NULL, 10);
	return size;
}

static void
empty_file(OpenFile *file)
{
	if (ftruncate(file->descriptor, 0) != 0)
		fail(FAULT_IO, "could not write \"%s\": %m", file->name);
	file->size = 0;
}

/* The size that the file will have, or -1. */
static int64
expected_size(const Transfer *transfer)
{
	curl_off_t length = -1;
	curl_off_t received = 0;

	curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	curl_easy_getinfo(transfer->easy, CURLINFO_SIZE_DOWNLOAD_T, &received);
	if (transfer->size >= 0 || length < 0 || length > PG_INT64_MAX / 2)
		return transfer->size;
	return (int64) transfer->request->file->size + length - received;
}

static void
store_arrived(void *argument)
{
	Transfer *transfer = argument;
	const Download *request = transfer->request;

	/* The server may ignore the range that was asked for. */
	if (!transfer->body_begun && transfer->status != 206)
		empty_file(request->file);
	transfer->body_begun = true;
	if (request->file->size + transfer->arrived.size > request->limit ||
		expected_size(transfer) > (int64) request->limit)
		fail(FAULT_LIMIT, "%s is larger than %d MB", request->file->name,
			 (int) (request->limit >> 20));
	file_append(request->file, transfer->arrived.data, transfer->arrived.size);
}

static size_t
receive_body(char *data, size_t unit, size_t size, void *argument)
{
	Transfer *transfer = argument;

	transfer->arrived = (Bytes){data, size};
	transfer->faulted = !attempt(store_arrived, transfer, &transfer->fault);
	return transfer->faulted ? 0 : size;
}

static void
set_options(Transfer *transfer)
{
	const Download *request = transfer->request;
	bool secure = pg_strncasecmp(request->url, "https:", strlen("https:")) == 0;
	CURL *easy = transfer->easy;

	curl_easy_setopt(easy, CURLOPT_URL, request->url);
	curl_easy_setopt(easy, CURLOPT_PROTOCOLS, CURLPROTO_HTTP | CURLPROTO_HTTPS);
	curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS,
					 (secure ? 0 : CURLPROTO_HTTP) | CURLPROTO_HTTPS);
	curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
	curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 10L);
	curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, STALL_SECONDS);
	curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 512L * 1024);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "pg-transformer/" TRANSFORMER_VERSION);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, receive_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
#if LIBCURL_VERSION_NUM >= 0x075700
	/* A cancel need not wait for a slow name lookup. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
	if (getenv("SSL_CERT_FILE"))
		curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));

	/* libcurl drops this header when a redirect changes the scheme, the host or the port. */
	if (request->token)
		transfer->headers =
			curl_slist_append(NULL, psprintf("Authorization: Bearer %s", request->token));
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
}

/* libcurl looks up names on a thread of its own, which must not take the server's signals. */
static bool
advance(Transfer *transfer)
{
	sigset_t all;
	sigset_t previous;
	int running = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &previous);

	CURLMcode code = curl_multi_perform(transfer->multi, &running);

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (code != CURLM_OK)
		fail(FAULT_IO, "could not download: %s", curl_multi_strerror(code));
	return running > 0;
}

static void
report_progress(Transfer *transfer)
{
	const OpenFile *file = transfer->request->file;
	int64 size = expected_size(transfer);
	TimestampTz now = GetCurrentTimestamp();

	if (!transfer->body_begun || Max(size, (int64) file->size) < PROGRESS_BYTES ||
		!TimestampDifferenceExceeds(transfer->reported, now, PROGRESS_MS))
		return;
	transfer->reported = now;
	ereport(NOTICE, errmsg("downloading %s: %.1f%s MB", utf8_to_cstring(file->name),
						   file->size / 1e6, size < 0 ? "" : psprintf(" of %.1f", size / 1e6)));
}

static CURLcode
run_attempt(Transfer *transfer)
{
	uint64 have = transfer->request->file->size;
	int left;

	transfer->responses = 0;
	transfer->status = 0;
	transfer->body_begun = false;
	curl_easy_setopt(transfer->easy, CURLOPT_RANGE,
					 have ? psprintf(UINT64_FORMAT "-", have) : NULL);
	curl_multi_add_handle(transfer->multi, transfer->easy);
	for (bool running = true; running;)
	{
		running = advance(transfer);
		CHECK_FOR_INTERRUPTS();
		if (transfer->faulted)
			fail_again(&transfer->fault);
		report_progress(transfer);
		if (running)
			curl_multi_poll(transfer->multi, NULL, 0, POLL_MS, NULL);
	}

	const CURLMsg *message = curl_multi_info_read(transfer->multi, &left);
	CURLcode result = message ? message->data.result : CURLE_FAILED_INIT;

	curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &transfer->status);
	curl_multi_remove_handle(transfer->multi, transfer->easy);
	return result;
}

static bool
digest_matches(const OpenFile *file, const char *expected)
{
	bool git = strlen(expected) == COMMIT_CHARACTERS;
	Digest digest = digest_begin(git ? PG_SHA1 : PG_SHA256);
	char *piece = psprintf("blob " UINT64_FORMAT, (uint64) file->size);
	char actual[DIGEST_CHARACTERS + 1];

	if (git)
		digest_add(digest, piece, strlen(piece) + 1);
	piece = repalloc(piece, HASH_STEP);
	for (uint64 done = 0; done < file->size; done += HASH_STEP)
	{
		size_t size = Min(HASH_STEP, file->size - done);

		file_read(file, done, size, piece);
		digest_add(digest, piece, size);
	}
	pfree(piece);
	digest_end(digest, actual);
	return strcmp(actual, expected) == 0;
}

/* NULL if the file is what the hub said it would be. */
static const char *
find_damage(const Transfer *transfer)
{
	const OpenFile *file = transfer->request->file;

	if (transfer->size >= 0 && (uint64) transfer->size != file->size)
		return psprintf("its size is " UINT64_FORMAT " bytes, not " INT64_FORMAT,
						(uint64) file->size, transfer->size);
	if (transfer->digest[0] && !digest_matches(file, transfer->digest))
		return "its digest does not match";
	return NULL;
}

static bool
is_refusal(long status)
{
	return status >= 400 && status < 500 && status != 408 && status != 416 && status != 429;
}

static bool
is_permanent(CURLcode result)
{
	return result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_URL_MALFORMAT ||
		   result == CURLE_TOO_MANY_REDIRECTS || result == CURLE_PEER_FAILED_VERIFICATION ||
		   result == CURLE_SSL_CACERT_BADFILE;
}

static void
pause_before_retry(const Transfer *transfer, int failures)
{
	curl_off_t asked = 0;

	curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &asked);

	int64 pause = Min(asked, LONGEST_PAUSE_MS / 1000) * 1000;

	interruptible_sleep((int) Max(pause, FIRST_PAUSE_MS << (failures - 1)));
}

/* Messages leave out the URL, since an endpoint may hold a password. */
static int
run_attempts(Transfer *transfer)
{
	OpenFile *file = transfer->request->file;
	uint64 furthest = 0;
	int damaged = 0;

	for (int failures = 1;; failures++)
	{
		CURLcode result = run_attempt(transfer);
		bool whole = result == CURLE_OK && (transfer->status == 200 || transfer->status == 206);
		const char *problem = whole ? find_damage(transfer)
							  : transfer->status >= 400
								  ? psprintf("HTTP status %ld", transfer->status)
							  : result == CURLE_OK ? "an unexpected answer"
												   : curl_easy_strerror(result);

		if (!problem)
			return 200;
		if (is_refusal(transfer->status))
			return (int) transfer->status;
		if (file->size > furthest)
			failures = 1;
		furthest = Max(furthest, file->size);
		damaged += whole;
		if (failures == MAX_FAILURES || damaged == MAX_DAMAGED_COPIES || is_permanent(result))
			fail(whole ? FAULT_DATA : FAULT_IO, "could not download %s: %s", file->name, problem);
		if (result == CURLE_OK || transfer->status == 416)
			empty_file(file);
		ereport(NOTICE, errmsg("trying %s again: %s", utf8_to_cstring(file->name), problem));
		pause_before_retry(transfer, failures);
	}
}

int
download(Download *request, Arena *arena)
{
	ArenaMark mark = arena_mark(arena);
	Transfer *transfer = NEW(arena, Transfer, 1);

	*transfer = (Transfer){.request = request, .size = -1};
	arena_defer(arena, close_transfer, transfer);
	transfer->easy = curl_easy_init();
	transfer->multi = curl_multi_init();
	if (!transfer->easy || !transfer->multi)
		fail(FAULT_MEMORY, "could not start libcurl");
	set_options(transfer);

	int status = run_attempts(transfer);

	arena_release(arena, mark);
	return status;
}
