/* Reads tokenizer.json. A part that we cannot follow exactly is refused by its name. */
#include "text/token_draft.h"

#define MAX_PATTERN_BYTES 4096

static _Noreturn void
fail_unsupported(const char *what, const char *name)
{
	fail(FAULT_UNSUPPORTED, "tokenizer.json has the %s \"%.80s\", which is not supported", what,
		 name);
}

static Bytes
json_bytes(const json_t *value, const char *what)
{
	if (!json_is_string(value))
		fail(FAULT_DATA, "%s of the tokenizer must be a string", what);
	return (Bytes){json_string_value(value), json_string_length(value)};
}

int64_t
json_id(const json_t *value)
{
	if (!json_is_integer(value))
		fail(FAULT_DATA, "the tokenizer's ids must be whole numbers");
	return json_integer_value(value);
}

static const char *
type_of(const json_t *part)
{
	return config_string(part, "type", "");
}

static bool
has_type(const json_t *part, const char *type)
{
	return strcmp(type_of(part), type) == 0;
}

/* Calls `read` for the part, or for each of them if it is a sequence with the list `key`. */
static void
read_each(TokenDraft *draft, const json_t *part, const char *key,
		  void (*read)(TokenDraft *, const json_t *))
{
	size_t index;
	const json_t *item;

	if (part && !has_type(part, "Sequence"))
		read(draft, part);
	else
		json_array_foreach(config_get(part, key), index, item)
			read_each(draft, item, key, read);
}

static Bytes
decode_base64(const char *text, Arena *arena)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *bytes = NEW(arena, char, strlen(text));
	size_t size = 0;
	uint32_t bits = 0;

	for (size_t i = 0; text[i] && text[i] != '='; i++)
	{
		const char *digit = strchr(digits, text[i]);

		check_cancel_sometimes(i);
		if (!digit)
			fail(FAULT_DATA, "the tokenizer's character map is not valid base64");
		bits = bits << 6 | (digit - digits);
		if (i % 4 != 0)
			bytes[size++] = (char) (bits >> (6 - 2 * (i % 4)));
	}
	return (Bytes){bytes, size};
}

static Extent
store_short(TokenDraft *draft, const json_t *value, const char *what)
{
	Bytes text = json_bytes(value, what);

	if (text.size > MAX_PATTERN_BYTES)
		fail(FAULT_LIMIT, "%s of the tokenizer has more than %d bytes", what, MAX_PATTERN_BYTES);
	return draft_store(draft, text);
}

static Step
step_with_pattern(TokenDraft *draft, StepKind kind, const json_t *part)
{
	const json_t *pattern = config_get(part, "pattern");
	const json_t *literal = config_get(pattern, "String");

	return (Step){
		.kind = kind,
		.pattern =
			store_short(draft, literal ? literal : config_get(pattern, "Regex"), "a pattern"),
		.literal = literal != NULL,
	};
}

static void
add_expression_step(TokenDraft *draft, Step step, const char *expression)
{
	step.pattern = draft_store(draft, string_bytes(expression));
	draft_add_step(draft, step);
}

static void
add_strip_steps(TokenDraft *draft, const json_t *part)
{
	if (config_bool(part, "strip_left", false))
		add_expression_step(draft, (Step){.kind = STEP_REPLACE}, "\\A\\s+");
	if (config_bool(part, "strip_right", false))
		add_expression_step(draft, (Step){.kind = STEP_REPLACE}, "(?<!\\s)\\s+\\z");
}

static NormalForm
normal_form(const json_t *part)
{
	static const char *const names[] = {
		[FORM_NFC] = "NFC", [FORM_NFD] = "NFD", [FORM_NFKC] = "NFKC", [FORM_NFKD] = "NFKD"};

	for (int form = 0; form < COUNT_OF(names); form++)
		if (has_type(part, names[form]))
			return form;
	fail_unsupported("normalizer", type_of(part));
}

static void
read_normalizer(TokenDraft *draft, const json_t *part)
{
	if (has_type(part, "Precompiled"))
	{
		Bytes map = decode_base64(config_string(part, "precompiled_charsmap", ""), draft->arena);

		charsmap_check(map);
		draft_add_step(draft, (Step){.kind = STEP_CLUSTER_MAP, .data = draft_store(draft, map)});
	}
	else if (has_type(part, "Replace"))
	{
		Step step = step_with_pattern(draft, STEP_REPLACE, part);

		step.data = store_short(draft, config_get(part, "content"), "a replacement");
		draft_add_step(draft, step);
	}
	else if (has_type(part, "Prepend"))
	{
		Extent prefix = store_short(draft, config_get(part, "prepend"), "a prefix");

		draft_add_step(draft, (Step){.kind = STEP_PREPEND, .data = prefix});
		draft->tables.strip_space = true;
	}
	else if (has_type(part, "Strip"))
		add_strip_steps(draft, part);
	else
		draft_add_step(draft, (Step){.kind = STEP_NORMAL_FORM, .form = normal_form(part)});
}

void
add_byte_level_steps(TokenDraft *draft, bool prefix_space, const char *words)
{
	if (prefix_space)
		draft_add_step(draft, (Step){.kind = STEP_PREPEND,
									 .data = draft_store(draft, string_bytes(" ")),
									 .unless_present = true});
	if (words)
		add_expression_step(draft, (Step){.kind = STEP_SPLIT}, words);
	draft_add_step(draft, (Step){.kind = STEP_SPELL_BYTES});
}

static void
add_split_step(TokenDraft *draft, const json_t *part)
{
	const char *behavior = config_string(part, "behavior", "");
	Step step = step_with_pattern(draft, STEP_SPLIT, part);

	if (strcmp(behavior, "Removed") == 0)
	{
		step.drop_gaps = config_bool(part, "invert", false);
		step.drop_matches = !step.drop_gaps;
	}
	else if (strcmp(behavior, "Isolated") != 0)
		fail_unsupported("way of splitting", behavior);
	draft_add_step(draft, step);
}

static void
add_space_marking_step(TokenDraft *draft, const json_t *part)
{
	const char *mark = config_string(part, "replacement", SPACE_MARK);
	const char *scheme = config_string(part, "prepend_scheme", "always");
	Step step = {.kind = STEP_MARK_SPACES, .split = config_bool(part, "split", true)};

	if (strcmp(mark, SPACE_MARK) != 0)
		fail_unsupported("space mark", mark);
	if (config_bool(part, "add_prefix_space", true) && strcmp(scheme, "never") != 0)
	{
		step.prefixing = strcmp(scheme, "first") == 0 ? PREFIX_FIRST : PREFIX_ALWAYS;
		draft->tables.strip_space = true;
	}
	draft_add_step(draft, step);
}

static void
add_space_splitting_step(TokenDraft *draft)
{
	add_expression_step(draft, (Step){.kind = STEP_SPLIT, .drop_matches = true}, "\\s+");
}

static void
read_pre_tokenizer(TokenDraft *draft, const json_t *part)
{
	if (has_type(part, "ByteLevel"))
		add_byte_level_steps(draft, config_bool(part, "add_prefix_space", true),
							 config_bool(part, "use_regex", true) ? GPT2_WORDS : NULL);
	else if (has_type(part, "Split"))
		add_split_step(draft, part);
	else if (has_type(part, "Metaspace"))
		add_space_marking_step(draft, part);
	else if (has_type(part, "WhitespaceSplit"))
		add_space_splitting_step(draft);
	else if (has_type(part, "Digits"))
		add_expression_step(draft, (Step){.kind = STEP_SPLIT},
							config_bool(part, "individual_digits", false) ? "\\p{N}" : "\\p{N}+");
	else
		fail_unsupported("pre-tokenizer", type_of(part));
}

static void
read_template(TokenDraft *draft, const json_t *part)
{
	Wrapping *wrapping = &draft->tables.before;
	size_t index;
	const json_t *item;

	json_array_foreach(config_get(part, "single"), index, item)
	{
		const char *name = config_string(config_get(item, "SpecialToken"), "id", "");
		const json_t *ids = config_get(config_get(config_get(part, "special_tokens"), name), "ids");

		if (config_get(item, "Sequence"))
			wrapping = &draft->tables.after;
		else if (!json_is_array(ids))
			fail(FAULT_DATA, "tokenizer.json adds the token \"%.80s\" without an id", name);
		for (size_t i = 0; i < json_array_size(ids); i++)
			draft_wrap(wrapping, json_id(json_array_get(ids, i)));
	}
}

static void
read_post_processor(TokenDraft *draft, const json_t *part)
{
	if (has_type(part, "TemplateProcessing"))
		read_template(draft, part);
	else if (has_type(part, "RobertaProcessing") || has_type(part, "BertProcessing"))
	{
		draft_wrap(&draft->tables.before, json_id(json_array_get(config_get(part, "cls"), 1)));
		draft_wrap(&draft->tables.after, json_id(json_array_get(config_get(part, "sep"), 1)));
	}
	else if (!has_type(part, "ByteLevel"))
		fail_unsupported("post-processor", type_of(part));
}

void
read_vocabulary(TokenDraft *draft, json_t *vocabulary, TokenSet *set)
{
	const char *spelling;
	const json_t *id;

	json_object_foreach(vocabulary, spelling, id)
		draft_add_token(draft, set, json_id(id),
						(DraftToken){.spelling = string_bytes(spelling), .kind = TOKEN_ORDINARY});
}

void
read_added_token(TokenDraft *draft, const json_t *token, int64_t id)
{
	DraftToken added = {json_bytes(config_get(token, "content"), "an added token"), TOKEN_SPECIAL,
						0};

	if (!config_bool(token, "special", false))
		added.kind = config_bool(token, "normalized", true) ? TOKEN_ADDED_LATE : TOKEN_ADDED;
	draft_add_token(draft, &draft->tokens, id, added);
}

void
read_merge(TokenDraft *draft, Bytes line)
{
	const char *space = memchr(line.data, ' ', line.size);

	if (!space)
		fail(FAULT_DATA, "merge %zu of the tokenizer is not a pair", draft->merge_count + 1);
	draft_add_merge(draft, slice(line, 0, space - line.data),
					slice(line, space - line.data + 1, line.size));
}

static const char *
read_pair_model(TokenDraft *draft, const json_t *model)
{
	static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
	size_t index;
	const json_t *merge;

	for (int i = 0; i < COUNT_OF(affixes); i++)
		if (*config_string(model, affixes[i], ""))
			fail_unsupported("option", affixes[i]);
	read_vocabulary(draft, config_get(model, "vocab"), &draft->tokens);
	json_array_foreach(config_get(model, "merges"), index, merge)
	{
		if (json_is_array(merge))
			draft_add_merge(draft, json_bytes(json_array_get(merge, 0), "a merge's left side"),
							json_bytes(json_array_get(merge, 1), "a merge's right side"));
		else
			read_merge(draft, json_bytes(merge, "a merge"));
	}
	draft->tables.fuse_unknown = config_bool(model, "fuse_unk", false);
	draft->tables.whole_words = config_bool(model, "ignore_merges", false);
	return config_string(model, "unk_token", NULL);
}

static const char *
read_unigram_model(TokenDraft *draft, const json_t *model)
{
	size_t index;
	const json_t *piece;

	json_array_foreach(config_get(model, "vocab"), index, piece)
		draft_add_token(draft, &draft->tokens, (int64_t) index,
						(DraftToken){json_bytes(json_array_get(piece, 0), "a piece"),
									 TOKEN_ORDINARY, json_number_value(json_array_get(piece, 1))});
	draft->tables.unigram = true;
	draft->tables.fuse_unknown = true;

	int unknown = config_int(model, "unk_id", NO_TOKEN, 0, draft->tokens.count - 1);

	return unknown == NO_TOKEN ? NULL : draft->tokens.items[unknown].spelling.data;
}

/* Older files do not name the type of their model. */
static const char *
read_model(TokenDraft *draft, const json_t *model)
{
	bool untyped = has_type(model, "");

	draft->tables.byte_fallback = config_bool(model, "byte_fallback", false);
	if (has_type(model, "Unigram") || (untyped && json_is_array(config_get(model, "vocab"))))
		return read_unigram_model(draft, model);
	if (has_type(model, "BPE") || (untyped && config_get(model, "merges")))
		return read_pair_model(draft, model);
	fail_unsupported("model", type_of(model));
}

const char *
tokenizer_json_read(TokenDraft *draft, const json_t *file, bool split_at_spaces)
{
	const char *unknown = read_model(draft, config_get(file, "model"));
	const json_t *pre_tokenizer = config_get(file, "pre_tokenizer");
	size_t index;
	const json_t *token;

	json_array_foreach(config_get(file, "added_tokens"), index, token)
		read_added_token(draft, token, json_id(config_get(token, "id")));
	read_each(draft, config_get(file, "normalizer"), "normalizers", read_normalizer);
	draft->normalizer_count = draft->tables.step_count;
	if (split_at_spaces && has_type(pre_tokenizer, "Metaspace"))
		add_space_splitting_step(draft);
	read_each(draft, pre_tokenizer, "pretokenizers", read_pre_tokenizer);
	read_each(draft, config_get(file, "post_processor"), "processors", read_post_processor);
	return unknown;
}
