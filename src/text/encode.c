/* Text to tokens. Each step hands what it makes to the next, and the last to the segmenter. */
#include "text/segment.h"

/* Published tokenizers make a text at most 13 times longer. */
#define MAX_GROWTH 32
#define GROWTH_ALLOWANCE 4096

typedef struct Encoder
{
	const Tokenizer *tokenizer;
	const TokenTables *tables;
	Segmenter *segmenter;
	Arena *scratch;
	size_t size_limit;

	/* For each step, which handles one part at a time. */
	TextBuffer outputs[MAX_STEPS];
	Matcher *matchers[MAX_STEPS];
	size_t sizes_seen[MAX_STEPS + 1];
} Encoder;

typedef struct Part
{
	Bytes text;
	bool first; /* it starts the whole text */
} Part;

static void run_steps(Encoder *encoder, int index, Part part);

static void
check_growth(const Encoder *encoder, size_t size)
{
	if (size > encoder->size_limit)
		fail(FAULT_LIMIT, "the tokenizer makes the text more than %d times longer", MAX_GROWTH);
}

static void
pass_on(Encoder *encoder, int index, Part whole, size_t start, size_t end)
{
	run_steps(encoder, index + 1, (Part){slice(whole.text, start, end), whole.first && start == 0});
}

static void
split_at_added_tokens(Encoder *encoder, int index, Part part)
{
	const TrieNode *added = table_at(encoder->tables, encoder->tables->steps[index].data);
	size_t done = 0;

	for (size_t at = 0; at < part.text.size; at = GREATER(at + 1, done))
	{
		TrieKey token = trie_longest(added, slice(part.text, at, part.text.size));

		check_cancel_sometimes(at);
		if (token.text.size == 0)
			continue;
		pass_on(encoder, index, part, done, at);
		segmenter_add_token(encoder->segmenter, token.id);
		done = at + token.text.size;
	}
	pass_on(encoder, index, part, done, part.text.size);
}

static Matcher *
start_matcher(Encoder *encoder, int index, Bytes text)
{
	if (!encoder->matchers[index])
		encoder->matchers[index] =
			matcher_create(encoder->tokenizer->patterns[index], encoder->scratch);
	matcher_start(encoder->matchers[index], text);
	return encoder->matchers[index];
}

static void
split_at_matches(Encoder *encoder, int index, Part part)
{
	const Step *step = &encoder->tables->steps[index];
	Matcher *matcher = start_matcher(encoder, index, part.text);
	size_t done = 0;

	for (size_t start, end; matcher_next(matcher, &start, &end); done = end)
	{
		if (!step->drop_gaps)
			pass_on(encoder, index, part, done, start);
		if (!step->drop_matches)
			pass_on(encoder, index, part, start, end);
	}
	if (!step->drop_gaps)
		pass_on(encoder, index, part, done, part.text.size);
}

static void
split_before_marks(Encoder *encoder, int index, Part part)
{
	for (size_t start = 0, end; start < part.text.size; start = end)
	{
		const char *mark = memmem(part.text.data + start + 1, part.text.size - start - 1,
								  SPACE_MARK, strlen(SPACE_MARK));

		end = mark ? (size_t) (mark - part.text.data) : part.text.size;
		pass_on(encoder, index, part, start, end);
	}
}

static void
replace_matches(Encoder *encoder, int index, Bytes text, TextBuffer *out)
{
	Matcher *matcher = start_matcher(encoder, index, text);
	size_t done = 0;

	for (size_t start, end; matcher_next(matcher, &start, &end); done = end)
	{
		append_bytes(out, slice(text, done, start));
		append_bytes(out, table_bytes(encoder->tables, encoder->tables->steps[index].data));
		check_growth(encoder, out->size);
	}
	append_bytes(out, slice(text, done, text.size));
}

static void
mark_spaces(const Step *step, Part part, TextBuffer *out)
{
	bool prefix =
		step->prefixing == PREFIX_ALWAYS || (step->prefixing == PREFIX_FIRST && part.first);

	if (prefix && !starts_with(part.text, " ") && !starts_with(part.text, SPACE_MARK))
		append_bytes(out, string_bytes(SPACE_MARK));
	append_replacing(out, part.text, " ", SPACE_MARK);
}

static void
spell_bytes(Bytes text, TextBuffer *out)
{
	for (size_t i = 0; i < text.size; i++)
	{
		check_cancel_sometimes(i + 1);
		append_character(out, byte_character(text.data[i]));
	}
}

static Bytes
rewrite(Encoder *encoder, int index, Part part)
{
	const Step *step = &encoder->tables->steps[index];
	Bytes data = table_bytes(encoder->tables, step->data);
	TextBuffer *out = &encoder->outputs[index];

	out->arena = encoder->scratch;
	out->size = 0;
	switch (step->kind)
	{
		case STEP_CHARSMAP:
			charsmap_apply(data, step->spaces, part.text, out);
			break;
		case STEP_CLUSTER_MAP:
			charsmap_apply_to_clusters(data, part.text, out);
			break;
		case STEP_NORMAL_FORM:
			append_normalized(out, part.text, step->form);
			break;
		case STEP_PREPEND:
			if (!step->unless_present || !starts_with(part.text, data.data))
				append_bytes(out, data);
			append_bytes(out, part.text);
			break;
		case STEP_REPLACE:
			replace_matches(encoder, index, part.text, out);
			break;
		case STEP_MARK_SPACES:
			mark_spaces(step, part, out);
			break;
		case STEP_SPELL_BYTES:
			spell_bytes(part.text, out);
			break;
		case STEP_ADDED_TOKENS:
		case STEP_SPLIT:
			return part.text;
	}
	return buffer_bytes(out);
}

static void
run_steps(Encoder *encoder, int index, Part part)
{
	if (part.text.size == 0)
		return;
	check_growth(encoder, encoder->sizes_seen[index] += part.text.size);
	if (index == encoder->tables->step_count)
	{
		check_cancel();
		segmenter_add_word(encoder->segmenter, part.text);
		return;
	}

	const Step *step = &encoder->tables->steps[index];

	part.text = rewrite(encoder, index, part);
	if (step->kind == STEP_ADDED_TOKENS)
		split_at_added_tokens(encoder, index, part);
	else if (step->kind == STEP_SPLIT)
		split_at_matches(encoder, index, part);
	else if (step->split)
		split_before_marks(encoder, index, part);
	else
		run_steps(encoder, index + 1, part);
}

static void
destroy_held(void *holder)
{
	Arena **held = holder;

	if (*held)
		arena_destroy(*held);
	*held = NULL;
}

static TokenIds
encode(const Tokenizer *tokenizer, Part part, Wrapping before, Wrapping after, Arena *arena)
{
	check_text(part.text);

	/* Ids collect elsewhere, so that they are all that this leaves in the caller's arena. */
	Arena **collected = NEW_ZEROED(arena, Arena *, 1);

	arena_defer(arena, destroy_held, collected);
	*collected = arena_create(NO_LIMIT);

	ArenaMark mark = arena_mark(arena);
	Encoder encoder = {
		.tokenizer = tokenizer,
		.tables = tokenizer->tables,
		.segmenter = segmenter_create(tokenizer->tables, arena, *collected),
		.scratch = arena,
		.size_limit = MAX_GROWTH * part.text.size + GROWTH_ALLOWANCE,
	};

	for (int i = 0; i < before.count; i++)
		segmenter_add_token(encoder.segmenter, before.ids[i]);
	run_steps(&encoder, 0, part);
	for (int i = 0; i < after.count; i++)
		segmenter_add_token(encoder.segmenter, after.ids[i]);

	TokenIds tokens = segmenter_tokens(encoder.segmenter);

	arena_release(arena, mark);
	tokens.ids = arena_copy(arena, tokens.ids, tokens.count, sizeof(int32_t));
	destroy_held(collected);
	return tokens;
}

void
check_text(Bytes text)
{
	if (text.size > MAX_TEXT_BYTES)
		fail(FAULT_LIMIT, "the text has %zu bytes, but the limit is %d", text.size, MAX_TEXT_BYTES);
	if (!is_valid_utf8(text))
		fail(FAULT_ARGUMENT, "the text is not valid UTF-8");
}

TokenIds
tokenizer_encode(const Tokenizer *tokenizer, Bytes text, Arena *arena)
{
	return encode(tokenizer, (Part){text, true}, (Wrapping){0}, (Wrapping){0}, arena);
}

TokenIds
tokenizer_encode_later(const Tokenizer *tokenizer, Bytes text, Arena *arena)
{
	return encode(tokenizer, (Part){text, false}, (Wrapping){0}, (Wrapping){0}, arena);
}

TokenIds
tokenizer_encode_in_language(const Tokenizer *tokenizer, Bytes text, int32_t language, Arena *arena)
{
	Wrapping before = tokenizer->tables->before;
	Wrapping after = tokenizer->tables->after;

	if (language != NO_TOKEN && tokenizer->tables->language_last)
		after.ids[after.count - 1] = language;
	else if (language != NO_TOKEN)
		before = (Wrapping){{language}, 1};
	return encode(tokenizer, (Part){text, true}, before, after, arena);
}

TokenIds
tokenizer_encode_input(const Tokenizer *tokenizer, Bytes text, Arena *arena)
{
	const LanguageToken *target = tokenizer_take_language(tokenizer, &text);

	return tokenizer_encode_in_language(tokenizer, text, target ? target->id : NO_TOKEN, arena);
}
