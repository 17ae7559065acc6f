/* pull_model and its settings: the only code that uses the network. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "format/checkpoint.h"
#include "pg/cache.h"
#include "pg/download.h"
#include "pg/host.h"
#include "pg/hub.h"
#include "pg/model_functions.h"
#include "pg/models.h"

#define DEFAULT_ENDPOINT "https://huggingface.co"
#define MAX_REPOSITORY_NAME 200
#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._"

PG_FUNCTION_INFO_V1(transformer_pull_model);

static char *hub_endpoint;
static char *hub_token;
static bool preloaded;

typedef struct Repository
{
	CheckpointFiles files;
	const char *name;
	const char *revision;
	const char *url; /* of its files, up to the last slash */
	const char *token;
	char commit[COMMIT_CHARACTERS + 1];
} Repository;

/*
 * Any role can read a setting of a library that its session has not loaded yet, and what
 * ALTER ROLE and ALTER DATABASE store.
 */
static bool token_exposed;

static bool
check_token(char **token, void **extra, GucSource source)
{
	if (source == PGC_S_TEST && *token && **token)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a token stored for a role or a database could be read by every role"),
				errhint("Use SET in the session, or HF_TOKEN in the server's environment."));
	token_exposed |= *token && **token && source != PGC_S_SESSION && source != PGC_S_CLIENT &&
					 !(source == PGC_S_FILE && preloaded);
	return true;
}

/* Members of pg_read_all_settings may show even a superuser's setting. */
static const char *
show_token(void)
{
	return hub_token && *hub_token ? "********" : "";
}

void
define_hub_settings(void)
{
	preloaded = process_shared_preload_libraries_in_progress;
	DefineCustomStringVariable("transformer.hub_endpoint", "Where pull_model downloads from.",
							   "Empty means HF_ENDPOINT, or else " DEFAULT_ENDPOINT ".",
							   &hub_endpoint, "", PGC_SUSET, GUC_SUPERUSER_ONLY, NULL, NULL, NULL);
	DefineCustomStringVariable("transformer.hub_token", "The access token that pull_model sends.",
							   "Empty means HF_TOKEN.", &hub_token, "", PGC_SUSET,
							   GUC_SUPERUSER_ONLY | GUC_NO_SHOW_ALL |
								   (preloaded ? 0 : GUC_DISALLOW_IN_AUTO_FILE),
							   check_token, NULL, show_token);
}

/* Without surrounding space, such as the newline of a file it was read from. NULL if unset. */
static char *
setting_or_environment(const char *setting, const char *variable)
{
	const char *value = setting && *setting ? setting : getenv(variable);

	if (!value)
		return NULL;

	char *trimmed = pstrdup(value + strspn(value, " \t\r\n"));
	size_t length = strlen(trimmed);

	while (length > 0 && strchr(" \t\r\n", trimmed[length - 1]))
		trimmed[--length] = '\0';
	if (strpbrk(trimmed, "\r\n"))
		fail(FAULT_ARGUMENT, "%s, or the setting that overrides it, holds a line break", variable);
	return length > 0 ? trimmed : NULL;
}

static char *
escape_segment(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	for (; *text; text++)
		appendStringInfo(&out, strchr(UNRESERVED, *text) ? "%c" : "%%%02X", (unsigned char) *text);
	return out.data;
}

static bool
is_segment(const char *text, size_t length)
{
	return length > 0 && text[0] != '.' && strspn(text, UNRESERVED) == length;
}

static void
check_repository(const char *name, const char *revision)
{
	const char *slash = strchr(name, '/');
	const char *last = slash ? slash + 1 : name;

	if (strlen(name) > MAX_REPOSITORY_NAME || (slash && !is_segment(name, slash - name)) ||
		!is_segment(last, strlen(last)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not the name of a repository", name),
				errhint("Give its owner and name, as in google-t5/t5-small."));
	if (revision[0] == '\0' || revision[0] == '.' || strlen(revision) > MAX_REPOSITORY_NAME)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not a branch, a tag or a commit", revision));
}

static void
report_refusal(const Repository *repository, const char *file, int status)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the hub %s %s of \"%s\" at revision \"%s\" (HTTP status %d)",
				   status == 404 ? "has no" : "refused", utf8_to_cstring(file), repository->name,
				   repository->revision, status),
			errhint("Check the spelling. A private or gated repository needs a token in "
					"transformer.hub_token or HF_TOKEN."));
}

static OpenFile *
open_remote(CheckpointFiles *files, const char *name, size_t limit, Arena *arena)
{
	Repository *repository = (Repository *) files;
	ArenaMark mark = arena_mark(arena);
	Download request = {
		.url = psprintf("%s/%s", repository->url, escape_segment(name)),
		.token = repository->token,
		.file = create_spool(name, arena),
		.limit = limit,
	};
	int status = download(&request, arena);

	if (status == 404 && strcmp(name, CONFIG_FILE) != 0)
	{
		arena_release(arena, mark);
		return NULL;
	}
	if (status != 200)
		report_refusal(repository, name, status);
	if (!repository->commit[0])
		strlcpy(repository->commit, request.commit, sizeof repository->commit);
	if (request.commit[0] && strcmp(request.commit, repository->commit) != 0)
		fail_with_hint(FAULT_DATA, "Try again.", "%s changed during the download", files->origin);
	return request.file;
}

static void
check_family(const json_t *config, Arena *arena)
{
	model_family(config, arena);
}

static Repository
locate_repository(const char *name, const char *revision)
{
	char *endpoint = setting_or_environment(hub_endpoint, "HF_ENDPOINT");

	check_repository(name, revision);
	while (endpoint && *endpoint && endpoint[strlen(endpoint) - 1] == '/')
		endpoint[strlen(endpoint) - 1] = '\0';
	return (Repository){
		.files = {psprintf("repository \"%s\"", name), open_remote, check_family},
		.name = name,
		.revision = revision,
		.url = psprintf("%s/%s/resolve/%s", endpoint ? endpoint : DEFAULT_ENDPOINT, name,
						escape_segment(revision)),
		.token = setting_or_environment(hub_token, "HF_TOKEN"),
	};
}

Datum
transformer_pull_model(PG_FUNCTION_ARGS)
{
	Repository repository = locate_repository(required_string(fcinfo, 0, "repo"),
											  required_string(fcinfo, 2, "revision"));
	const char *slash = strchr(repository.name, '/');
	const char *name = !PG_ARGISNULL(1) ? required_string(fcinfo, 1, "name")
					   : slash			? slash + 1
										: repository.name;
	bool replace = DatumGetBool(required_argument(fcinfo, 3, "replace"));

	check_model_storable(name, replace);
	if (token_exposed && superuser())
		ereport(WARNING, errmsg("transformer.hub_token is stored where every role can read it"),
				errhint("Use SET in the session, or HF_TOKEN in the server's environment."));

	Source *source =
		checkpoint_open(&repository.files, context_arena(CurrentMemoryContext, NO_LIMIT));
	const char *revision = repository.commit[0] ? repository.commit : repository.revision;

	store_model(name, source, psprintf("%s@%s", repository.name, revision), replace);
	PG_RETURN_TEXT_P(cstring_to_text(name));
}
