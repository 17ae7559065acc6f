/* Opening a tokenizer, looking up its tokens, and decoding. */
#include "text/token_draft.h"

static Bytes
build_tables(Source *source, void *unused, Arena *scratch)
{
	(void) unused;
	return tokenizer_files_read(source, scratch);
}

const Tokenizer *
tokenizer_open(Bytes block, Arena *arena)
{
	if (block.size == 0)
		return NULL;

	Tokenizer *tokenizer = NEW_ZEROED(arena, Tokenizer, 1);
	const TokenTables *tables = (const TokenTables *) block.data;

	tokenizer->tables = tables;
	for (int i = 0; i < tables->step_count; i++)
	{
		const Step *step = &tables->steps[i];

		if (step->kind == STEP_SPLIT || step->kind == STEP_REPLACE)
			tokenizer->patterns[i] =
				pattern_compile(table_bytes(tables, step->pattern), step->literal, arena);
	}
	return tokenizer;
}

const Tokenizer *
tokenizer_describe(Weights *weights)
{
	return tokenizer_open(weights_blob(weights, build_tables, NULL), weights_arena(weights));
}

int
tokenizer_size(const Tokenizer *tokenizer)
{
	return tokenizer->tables->token_count;
}

int32_t
tokenizer_unknown(const Tokenizer *tokenizer)
{
	return tokenizer->tables->unknown;
}

int32_t
tokenizer_find(const Tokenizer *tokenizer, const char *spelling)
{
	const TokenTables *tables = tokenizer->tables;

	return trie_find(table_at(tables, tables->spellings), string_bytes(spelling));
}

TokenizerLanguages
tokenizer_languages(const Tokenizer *tokenizer)
{
	const TokenTables *tables = tokenizer->tables;

	return (TokenizerLanguages){
		.tokens = table_at(tables, tables->languages),
		.count = (int) (tables->languages.size / sizeof(LanguageToken)),
		.source = table_at(tables, tables->source_language),
		.target = table_at(tables, tables->target_language),
	};
}

const LanguageToken *
tokenizer_take_language(const Tokenizer *tokenizer, Bytes *text)
{
	const TokenTables *tables = tokenizer->tables;

	if (!starts_with(*text, ">>"))
		return NULL;

	TokenizerLanguages languages = tokenizer_languages(tokenizer);
	TrieKey token = trie_longest(table_at(tables, tables->spellings), *text);

	for (int i = 0; i < languages.count; i++)
		if (languages.tokens[i].id == token.id)
		{
			*text = slice(*text, token.text.size, text->size);
			return &languages.tokens[i];
		}
	return NULL;
}

static TokenKind
token_kind(const TokenTables *tables, int32_t id)
{
	const uint8_t *kinds = table_at(tables, tables->token_kinds);

	return id >= 0 && id < tables->token_count ? kinds[id] : TOKEN_ABSENT;
}

static Bytes
token_text(const TokenTables *tables, int32_t id)
{
	const uint32_t *starts = table_at(tables, tables->text_starts);

	return slice(table_bytes(tables, tables->texts), starts[id], starts[id + 1]);
}

Bytes
tokenizer_token_bytes(const Tokenizer *tokenizer, int32_t id)
{
	TokenKind kind = token_kind(tokenizer->tables, id);

	if (kind == TOKEN_ABSENT || kind == TOKEN_SPECIAL)
		return string_bytes("");
	return token_text(tokenizer->tables, id);
}

Bytes
tokenizer_token_display(const Tokenizer *tokenizer, int32_t id, Arena *arena)
{
	if (token_kind(tokenizer->tables, id) == TOKEN_ABSENT)
		return string_bytes(arena_printf(arena, "<unused %d>", id));

	Bytes text = token_text(tokenizer->tables, id);
	TextBuffer out = {.arena = arena};

	for (size_t start = 0, end = 0; start < text.size; start = end)
	{
		if (next_character(text, &end) > 0)
			append_bytes(&out, slice(text, start, end));
		else
			for (size_t i = start; i < end; i++)
				buffer_printf(&out, "<0x%02X>", (uint8_t) text.data[i]);
	}
	return buffer_bytes(&out);
}

/* What transformers calls clean_up_tokenization_spaces. */
static Bytes
tidy_spaces(Bytes text, Arena *arena)
{
	static const char *const rules[][2] = {
		{" .", "."},	 {" ?", "?"},	{" !", "!"},   {" ,", ","},		{" ' ", "'"},
		{" n't", "n't"}, {" 'm", "'m"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
	};
	TextBuffer buffers[2] = {{.arena = arena}, {.arena = arena}};

	for (int i = 0; i < COUNT_OF(rules); i++)
	{
		TextBuffer *out = &buffers[i % 2];

		out->size = 0;
		append_replacing(out, text, rules[i][0], rules[i][1]);
		text = buffer_bytes(out);
	}
	return text;
}

Bytes
tokenizer_decode(const Tokenizer *tokenizer, TokenIds tokens, Arena *arena)
{
	const TokenTables *tables = tokenizer->tables;
	TextBuffer out = {.arena = arena};

	for (int i = 0; i < tokens.count; i++)
	{
		check_cancel_sometimes(i);
		append_bytes(&out, tokenizer_token_bytes(tokenizer, tokens.ids[i]));
	}

	Bytes text = buffer_bytes(&out);

	if (tables->strip_space && starts_with(text, " "))
		text = slice(text, 1, text.size);
	if (tables->strip_all && is_valid_utf8(text))
		text = trim_end(trim_start(text));
	return tables->tidy_spaces ? tidy_spaces(text, arena) : text;
}
