/* Reads and checks a checkpoint's generation settings. */
#include "model/generation.h"

#include <string.h>

#define MAX_BANNED 4096
#define MAX_PHRASE_TOKENS 64

GenerationSettings
generation_defaults(void)
{
	return (GenerationSettings){
		.start_token = NO_TOKEN,
		.forced_first = NO_TOKEN,
		.forced_end = NO_TOKEN,
		.beams = 1,
		.length_penalty = 1,
		.repetition_penalty = 1,
	};
}

/* One id or a list of them. Those past the vocabulary are left out, as they are never generated. */
static TokenIds
read_ids(const json_t *value, const char *key, int most, int vocabulary, Arena *arena)
{
	size_t count = json_is_array(value) ? json_array_size(value) : 1;

	if (count > (size_t) most)
		fail(FAULT_LIMIT, "\"%s\" in the configuration has %zu tokens, but the limit is %d", key,
			 count, most);

	int *ids = NEW(arena, int, count);
	int kept = 0;

	for (size_t i = 0; i < count; i++)
	{
		const json_t *id = json_is_array(value) ? json_array_get(value, i) : value;

		if (!json_is_integer(id))
			fail(FAULT_DATA, "\"%s\" in the configuration must hold token ids", key);
		if (json_integer_value(id) >= 0 && json_integer_value(id) < vocabulary)
			ids[kept++] = (int) json_integer_value(id);
	}
	return (TokenIds){ids, kept};
}

static int
read_token(const json_t *object, const char *key, int fallback, int vocabulary, Arena *arena)
{
	const json_t *value = config_get(object, key);
	TokenIds tokens =
		value ? read_ids(value, key, MAX_END_TOKENS, vocabulary, arena) : (TokenIds){0};

	return tokens.count > 0 ? tokens.ids[0] : fallback;
}

/* Adds a list of phrases or of single tokens. As in transformers, bad words spare end tokens. */
static void
read_banned(GenerationSettings *settings, const json_t *object, const char *key, int vocabulary,
			Arena *arena)
{
	const json_t *list = config_get(object, key);

	if (!list)
		return;
	if (!json_is_array(list) || json_array_size(list) > MAX_BANNED)
		fail(FAULT_DATA, "\"%s\" in the configuration must be a list of at most %d items", key,
			 MAX_BANNED);

	TokenIds *banned = NEW(arena, TokenIds, settings->banned_count + json_array_size(list));

	for (int i = 0; i < settings->banned_count; i++)
		banned[i] = settings->banned[i];
	for (size_t i = 0; i < json_array_size(list); i++)
	{
		const json_t *item = json_array_get(list, i);
		TokenIds phrase = read_ids(item, key, MAX_PHRASE_TOKENS, vocabulary, arena);
		bool whole = (size_t) phrase.count >= GREATER(json_array_size(item), 1);
		bool spared = json_array_size(item) == 1 && whole &&
					  contains_token(settings->end_tokens, phrase.ids[0]);

		if (whole && !spared)
			banned[settings->banned_count++] = phrase;
	}
	settings->banned = banned;
}

static EarlyStopping
read_early_stopping(const json_t *object, EarlyStopping fallback)
{
	const json_t *value = config_get(object, "early_stopping");

	if (!value)
		return fallback;
	if (json_is_string(value) && strcmp(json_string_value(value), "never") == 0)
		return EARLY_STOPPING_NEVER;
	return config_bool(object, "early_stopping", false) ? EARLY_STOPPING_ALWAYS
														: EARLY_STOPPING_HEURISTIC;
}

static void
read_special_tokens(GenerationSettings *settings, const json_t *object, int vocabulary,
					Arena *arena)
{
	const json_t *end = config_get(object, "eos_token_id");
	int begin = read_token(object, "bos_token_id", settings->start_token, vocabulary, arena);

	if (end)
		settings->end_tokens = read_ids(end, "eos_token_id", MAX_END_TOKENS, vocabulary, arena);
	settings->start_token = read_token(object, "decoder_start_token_id", begin, vocabulary, arena);
	settings->forced_first =
		read_token(object, "forced_bos_token_id", settings->forced_first, vocabulary, arena);
	settings->forced_end =
		read_token(object, "forced_eos_token_id", settings->forced_end, vocabulary, arena);
}

static void
read_length(const json_t *object, const char *key, int *length)
{
	*length = config_int(object, key, *length, 0, INT_MAX);
}

void
generation_settings_read(GenerationSettings *settings, const json_t *object, int vocabulary,
						 Arena *arena)
{
	read_special_tokens(settings, object, vocabulary, arena);
	read_banned(settings, object, "bad_words_ids", vocabulary, arena);
	read_banned(settings, object, "suppress_tokens", vocabulary, arena);
	read_length(object, "min_length", &settings->min_length);
	read_length(object, "min_new_tokens", &settings->min_new_tokens);
	settings->no_repeat_ngram =
		config_int(object, "no_repeat_ngram_size", settings->no_repeat_ngram, 0, MAX_PHRASE_TOKENS);
	settings->beams = config_int(object, "num_beams", settings->beams, 1, MAX_BEAMS);
	settings->length_penalty =
		(float) config_number(object, "length_penalty", settings->length_penalty, -8, 8);
	settings->repetition_penalty = (float) config_number(object, "repetition_penalty",
														 settings->repetition_penalty, 0.01, 100);
	settings->early_stopping = read_early_stopping(object, settings->early_stopping);
	settings->renormalize = config_bool(object, "renormalize_logits", settings->renormalize);
}
