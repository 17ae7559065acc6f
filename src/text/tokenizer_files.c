/* Which files a checkpoint's tokenizer is read from, and what its family leaves unsaid in them. */
#include <ctype.h>
#include <stdlib.h>

#include "text/token_draft.h"

#define QWEN2_WORDS                                                                                \
	"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}"                            \
	"| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* M2M100's files do not list its languages. Their tokens follow the vocabulary in this order. */
#define M2M100_LANGUAGES                                                                           \
	"af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl "    \
	"gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml "     \
	"mn mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl "   \
	"tn tr uk ur uz vi wo xh yi yo zh zu "
#define WMT21_LANGUAGES "en ha is ja cs ru zh de "

#define T5_SENTINELS 100

typedef struct Files
{
	Source *source;
	TokenDraft *draft;
	const char *model_type;
	json_t *config;		   /* tokenizer_config.json, or NULL */
	json_t *special_names; /* special_tokens_map.json, or NULL */
	const char *unknown;
	bool wraps; /* the files say which tokens go around a text */
} Files;

static bool
has_file(const Files *files, const char *name)
{
	for (int i = 0; i < files->source->file_count; i++)
		if (strcmp(files->source->files[i], name) == 0)
			return true;
	return false;
}

static Bytes
read_file(const Files *files, const char *name)
{
	Bytes file = files->source->file(files->source, name, files->draft->arena);

	if (!file.data)
		fail(FAULT_DATA, "the tokenizer needs %s, which the checkpoint lacks", name);
	if (file.size > MAX_TOKENIZER_BYTES)
		fail(FAULT_LIMIT, "%s has %zu bytes, but the limit is %d", name, file.size,
			 MAX_TOKENIZER_BYTES);
	return file;
}

static json_t *
read_json(const Files *files, const char *name)
{
	return config_parse(read_file(files, name), name, files->draft->arena);
}

static json_t *
read_optional_json(const Files *files, const char *name)
{
	return has_file(files, name) ? read_json(files, name) : NULL;
}

static bool
is_family(const Files *files, const char *model_type)
{
	return strcmp(files->model_type, model_type) == 0;
}

static void
append_special(TokenDraft *draft, const char *spelling)
{
	draft_add_token(draft, &draft->tokens, draft->tokens.count,
					(DraftToken){.spelling = string_bytes(spelling), .kind = TOKEN_SPECIAL});
}

static void
read_pieces(Files *files, const char *name, TokenSet *set)
{
	sentencepiece_read(files->draft, read_file(files, name), name, set);
	files->unknown = "<unk>";
}

/* Marian and M2M100 cut text with SentencePiece, but number the pieces by vocab.json. */
static void
read_renumbered_pieces(Files *files, const char *name)
{
	TokenDraft *draft = files->draft;

	read_pieces(files, name, &draft->pieces);
	read_vocabulary(draft, read_json(files, "vocab.json"), &draft->tokens);
	draft->tables.renumbered = true;
	draft->tables.strip_all = true;
}

static void
read_marian(Files *files)
{
	TokenDraft *draft = files->draft;

	read_renumbered_pieces(files, "source.spm");
	if (config_bool(files->config, "separate_vocabs", false))
		read_vocabulary(draft, read_json(files, "target_vocab.json"), &draft->outputs);
}

static void
read_m2m100(Files *files)
{
	bool wmt21 = strcmp(config_string(files->config, "language_codes", ""), "wmt21") == 0;
	const char *code = wmt21 ? WMT21_LANGUAGES : M2M100_LANGUAGES;

	read_renumbered_pieces(files, "sentencepiece.bpe.model");
	for (int size; (size = (int) strcspn(code, " ")); code += size + 1)
		append_special(files->draft, arena_printf(files->draft->arena, "__%.*s__", size, code));
}

static void
read_t5_pieces(Files *files)
{
	TokenDraft *draft = files->draft;
	int sentinels = config_int(files->config, "extra_ids", T5_SENTINELS, 0, MAX_VOCABULARY);

	read_pieces(files, "spiece.model", &draft->tokens);
	while (sentinels-- > 0)
		append_special(draft, arena_printf(draft->arena, "<extra_id_%d>", sentinels));
}

static void
read_vocabulary_and_merges(Files *files)
{
	TokenDraft *draft = files->draft;
	Bytes rest = read_file(files, "merges.txt");
	bool qwen = is_family(files, "qwen2") || is_family(files, "qwen3");

	read_vocabulary(draft, read_json(files, "vocab.json"), &draft->tokens);
	while (rest.size > 0)
	{
		const char *end = memchr(rest.data, '\n', rest.size);
		Bytes line = slice(rest, 0, end ? (size_t) (end - rest.data) : rest.size);

		check_cancel();
		rest = slice(rest, line.size + (end != NULL), rest.size);
		line.size -= ends_with(line, "\r");
		if (line.size > 0 && !starts_with(line, "#version") && !starts_with(line, "\uFEFF#version"))
			read_merge(draft, line);
	}
	if (qwen)
		draft_add_step(draft, (Step){.kind = STEP_NORMAL_FORM, .form = FORM_NFC});
	draft->normalizer_count = draft->tables.step_count;
	add_byte_level_steps(draft, config_bool(files->config, "add_prefix_space", false),
						 qwen ? QWEN2_WORDS : GPT2_WORDS);
}

static void
read_tokenizer_json(Files *files)
{
	const json_t *file = read_json(files, "tokenizer.json");

	/* Flan-T5's file would make a token of a last space, unlike SentencePiece and transformers. */
	files->unknown = tokenizer_json_read(files->draft, file, is_family(files, "t5"));
	files->wraps = config_get(file, "post_processor") != NULL;
}

/* False if there is no tokenizer. */
static bool
read_main_files(Files *files)
{
	if (has_file(files, "source.spm") ||
		(is_family(files, "marian") && has_file(files, "vocab.json")))
		read_marian(files);
	else if (has_file(files, "sentencepiece.bpe.model") && has_file(files, "vocab.json"))
		read_m2m100(files);
	else if (has_file(files, "tokenizer.json") || has_file(files, "sentencepiece.bpe.model"))
		read_tokenizer_json(files);
	else if (has_file(files, "spiece.model"))
		read_t5_pieces(files);
	else if (has_file(files, "tokenizer.model"))
		read_pieces(files, "tokenizer.model", &files->draft->tokens);
	else if (has_file(files, "vocab.json") || has_file(files, "merges.txt"))
		read_vocabulary_and_merges(files);
	else
		return false;
	return true;
}

static void
read_added_tokens(Files *files)
{
	TokenDraft *draft = files->draft;
	json_t *listed = read_optional_json(files, "added_tokens.json");
	const char *key;
	const json_t *value;

	json_object_foreach(listed, key, value)
	{
		int64_t id = json_id(value);

		/* The other files say more about the tokens that they have. */
		if (id < 0 || id >= draft->tokens.count || draft->tokens.items[id].kind == TOKEN_ABSENT)
			draft_add_token(draft, &draft->tokens, id,
							(DraftToken){.spelling = string_bytes(key), .kind = TOKEN_ADDED});
	}
	json_object_foreach(config_get(files->config, "added_tokens_decoder"), key, value)
	{
		char *end;
		long long id = strtoll(key, &end, 10);

		read_added_token(draft, value, *end || end == key ? -1 : id);
	}
}

/* A special token is written as a string, or as an object with "content". */
static const char *
spelling_of(const json_t *token)
{
	return json_is_string(token) ? json_string_value(token) : config_string(token, "content", NULL);
}

/* Makes a token special, and returns its id or NO_TOKEN. */
static int32_t
make_special(TokenDraft *draft, const char *spelling)
{
	int32_t id = spelling ? draft_find(draft, spelling) : NO_TOKEN;

	check_cancel();
	if (id != NO_TOKEN)
		draft->tokens.items[id].kind = TOKEN_SPECIAL;
	return id;
}

static int32_t
named_special(const Files *files, const char *key, const char *usual)
{
	const char *spelling = spelling_of(config_get(files->config, key));

	if (!spelling)
		spelling = spelling_of(config_get(files->special_names, key));
	return make_special(files->draft, spelling ? spelling : usual);
}

static void
make_all_special(TokenDraft *draft, const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		make_special(draft, spelling_of(json_array_get(list, i)));
}

static void
read_special_tokens(Files *files)
{
	TokenDraft *draft = files->draft;
	TokenTables *tables = &draft->tables;
	bool like_gpt2 = draft_find(draft, "<|endoftext|>") != NO_TOKEN;

	tables->start_token = named_special(files, "bos_token", like_gpt2 ? NULL : "<s>");
	tables->end_token = named_special(files, "eos_token", like_gpt2 ? "<|endoftext|>" : "</s>");
	tables->unknown = make_special(draft, files->unknown);
	if (files->unknown && tables->unknown == NO_TOKEN)
		fail(FAULT_DATA, "the tokenizer lacks its token for unknown text, %.80s", files->unknown);
	named_special(files, "unk_token", like_gpt2 ? "<|endoftext|>" : "<unk>");
	named_special(files, "pad_token", like_gpt2 ? NULL : "<pad>");
	named_special(files, "mask_token", like_gpt2 ? NULL : "<mask>");
	make_all_special(draft, config_get(files->config, "additional_special_tokens"));
	make_all_special(draft, config_get(files->config, "extra_special_tokens"));
	make_all_special(draft, config_get(files->special_names, "additional_special_tokens"));

	for (int id = 0; id < draft->outputs.count; id++)
	{
		DraftToken *output = &draft->outputs.items[id];
		int32_t input = draft_find(draft, output->spelling.data);

		if (input != NO_TOKEN && draft->tokens.items[input].kind == TOKEN_SPECIAL)
			output->kind = TOKEN_SPECIAL;
	}
}

static void
wrap_with(Wrapping *wrapping, int32_t id, const char *role)
{
	if (id == NO_TOKEN)
		fail(FAULT_DATA, "the tokenizer lacks its %s token", role);
	draft_wrap(wrapping, id);
}

/* M2M100 and NLLB start with the source language, which old NLLB tokenizers put last. */
static void
wrap_with_language(Files *files)
{
	TokenDraft *draft = files->draft;
	TokenTables *tables = &draft->tables;
	const char *code =
		config_string(files->config, "src_lang", tables->renumbered ? "en" : "eng_Latn");
	int32_t language =
		draft_find(draft, tables->renumbered ? arena_printf(draft->arena, "__%s__", code) : code);

	tables->language_last = config_bool(files->config, "legacy_behaviour", false);
	tables->before = tables->after = (Wrapping){0};
	wrap_with(&tables->after, tables->end_token, "end");
	wrap_with(tables->language_last ? &tables->after : &tables->before, language,
			  "source language");
}

static void
choose_wrapping(Files *files)
{
	TokenTables *tables = &files->draft->tables;
	bool bart = is_family(files, "bart");
	bool ends = bart || is_family(files, "t5") || is_family(files, "marian");
	bool starts = bart || has_file(files, "tokenizer.model");

	if (is_family(files, "m2m_100"))
		wrap_with_language(files);
	else if (!files->wraps)
	{
		if (bart || config_bool(files->config, "add_bos_token", starts))
			wrap_with(&tables->before, tables->start_token, "start");
		if (ends || config_bool(files->config, "add_eos_token", false))
			wrap_with(&tables->after, tables->end_token, "end");
	}
}

/* The code in ">>fra<<", "__fr__" or "fra_Latn". It is empty for any other token. */
static Bytes
language_code(const DraftToken *token)
{
	Bytes name = token->spelling;
	bool special = token->kind == TOKEN_SPECIAL;

	if (name.size > 4 && ((starts_with(name, ">>") && ends_with(name, "<<")) ||
						  (special && starts_with(name, "__") && ends_with(name, "__"))))
		return slice(name, 2, name.size - 2);
	if (special && name.size == strlen("fra_Latn") && name.data[3] == '_' &&
		islower((uint8_t) name.data[0]) && isupper((uint8_t) name.data[4]))
		return name;
	return string_bytes("");
}

static void
store_languages(Files *files)
{
	TokenDraft *draft = files->draft;
	TextBuffer list = {.arena = draft->arena};
	bool translates = is_family(files, "marian") || is_family(files, "m2m_100");

	for (int id = 0; translates && id < draft->tokens.count; id++)
	{
		Bytes code = language_code(&draft->tokens.items[id]);
		LanguageToken language = {.id = id};

		if (code.size == 0 || code.size >= sizeof language.code)
			continue;
		memcpy(language.code, code.data, code.size);
		buffer_append(&list, &language, sizeof language);
	}
	draft->tables.languages = draft_store(draft, buffer_bytes(&list));
	draft->tables.source_language =
		draft_store(draft, string_bytes(config_string(files->config, "source_lang", "")));
	draft->tables.target_language =
		draft_store(draft, string_bytes(config_string(files->config, "target_lang", "")));
}

/* The configuration holds a template, or a list of named ones. */
static Bytes
find_chat_template(const Files *files)
{
	const json_t *templates = config_get(files->config, "chat_template");

	if (has_file(files, "chat_template.jinja"))
		return read_file(files, "chat_template.jinja");
	for (size_t i = 0; i < json_array_size(templates); i++)
		if (strcmp(config_string(json_array_get(templates, i), "name", ""), "default") == 0)
			return string_bytes(config_string(json_array_get(templates, i), "template", ""));
	return string_bytes(json_is_string(templates) ? json_string_value(templates) : "");
}

Bytes
tokenizer_files_read(Source *source, Arena *arena)
{
	TokenDraft *draft = draft_start(arena);
	Files files = {.source = source, .draft = draft};

	files.model_type = config_string(read_optional_json(&files, "config.json"), "model_type", "");
	files.config = read_optional_json(&files, "tokenizer_config.json");
	files.special_names = read_optional_json(&files, "special_tokens_map.json");
	if (!read_main_files(&files))
		return (Bytes){0};
	read_added_tokens(&files);
	draft_index(draft);
	read_special_tokens(&files);
	choose_wrapping(&files);
	store_languages(&files);
	draft->tables.chat_template = draft_store(draft, find_chat_template(&files));

	/* transformers ignores this option for the BPE of tokenizer.json and merges.txt. */
	draft->tables.tidy_spaces = config_bool(files.config, "clean_up_tokenization_spaces", false) &&
								(draft->tables.unigram || draft->tables.renumbered);
	return draft_finish(draft);
}
