/* Tokenizers against what transformers gave in test/fixtures/tokens.json, and on bad input. */
#include "../memory_source.h"
#include "check.h"
#include "text/chat.h"

#define FIXTURES "test/fixtures"
#define LONG_TEXT_BYTES 200000

static Arena *arena;

static MemorySource *
fixture_files(const char *family)
{
	return memory_source_of_folder(arena_printf(arena, FIXTURES "/%s", family), arena);
}

static const Tokenizer *
fixture(const char *family)
{
	return memory_source_tokenizer(fixture_files(family), arena);
}

static bool
is_text(Bytes text, const char *expected)
{
	return text.size == strlen(expected) && starts_with(text, expected);
}

static bool
are_ids(TokenIds tokens, const json_t *expected)
{
	bool same = (size_t) tokens.count == json_array_size(expected);

	for (int i = 0; same && i < tokens.count; i++)
		same = tokens.ids[i] == json_integer_value(json_array_get(expected, i));
	return same;
}

static void
check_against_reference(const char *family, const json_t *expected)
{
	const Tokenizer *tokenizer = fixture(family);
	const json_t *chat = config_get(expected, "chat");
	const json_t *sample;
	size_t index;

	json_array_foreach(config_get(expected, "samples"), index, sample)
	{
		Bytes text = string_bytes(config_string(sample, "text", ""));
		TokenIds tokens = tokenizer_encode_input(tokenizer, text, arena);

		check(are_ids(tokens, config_get(sample, "ids")) &&
				  is_text(tokenizer_decode(tokenizer, tokens, arena),
						  config_string(sample, "decoded", "")),
			  "%s encodes and decodes sample %zu", family, index);
	}
	if (chat)
		check(are_ids(chat_encode(tokenizer, (Bytes){0},
								  string_bytes(config_string(chat, "text", "")), arena),
					  config_get(chat, "ids")),
			  "%s follows its chat template", family);
}

static void
check_typed_specials(const char *family)
{
	const Tokenizer *tokenizer = fixture(family);
	Bytes typed = string_bytes(
		"a </s><s> <pad> <|endoftext|><|im_end|> <|eot_id|> <extra_id_0> fra_Latn __fr__");
	TokenIds tokens = tokenizer_encode(tokenizer, typed, arena);
	bool plain = tokens.count > 0;

	for (int i = 0; i < tokens.count; i++)
		plain &= tokens.ids[i] == tokenizer_unknown(tokenizer) ||
				 tokenizer_token_bytes(tokenizer, tokens.ids[i]).size > 0;
	check(plain, "%s takes the spellings of special tokens as text", family);
}

/* In quadratic time these would not finish, and an expression would run out of steps. */
static void
check_long_runs(const char *family)
{
	static const char *const units[] = {"s", " ", "1", "\n ", "\u0301\u0316"};
	const Tokenizer *tokenizer = fixture(family);

	for (int i = 0; i < COUNT_OF(units); i++)
	{
		TextBuffer text = {.arena = arena};

		while (text.size < LONG_TEXT_BYTES)
			append_bytes(&text, string_bytes(units[i]));
		append_bytes(&text, string_bytes(" cat"));

		TokenIds tokens = tokenizer_encode(tokenizer, buffer_bytes(&text), arena);

		check(ends_with(tokenizer_decode(tokenizer, tokens, arena), "cat"),
			  "%s reads past long run %d", family, i);
	}
}

/* A prompt with its special tokens spelled out. */
static Bytes
spelled_prompt(const char *family, const char *template, const char *system)
{
	MemorySource *files = fixture_files(family);
	TextBuffer spelled = {.arena = arena};

	memory_source_add(files, "chat_template.jinja", string_bytes(template));

	const Tokenizer *tokenizer = memory_source_tokenizer(files, arena);
	TokenIds tokens = chat_encode(tokenizer, system ? string_bytes(system) : (Bytes){0},
								  string_bytes("Hi $"), arena);

	for (int i = 0; i < tokens.count; i++)
		append_bytes(&spelled, tokenizer_token_display(tokenizer, tokens.ids[i], arena));
	return buffer_bytes(&spelled);
}

static void
encode_chat(void *template)
{
	spelled_prompt("qwen2", template, NULL);
}

static void
check_chat(void)
{
	const char *chatml = "{{ '<|im_start|>system\\n' + given + '<|im_end|>' }}"
						 "{{ \"<|im_start|>system\\nIt's \\\"me\\\".<|im_end|>\\n\" }}";
	const char *dated = "{# it's a comment #}{{ bos_token }}{% set date_string = \"1 May 2024\" %}"
						"{{ '<|start_header_id|>' }}{{ 'Cutting Knowledge Date: June 2023\\n' }}"
						"{{ '<|eot_id|>' }}";

	check(is_text(spelled_prompt("qwen2", chatml, NULL),
				  "<|im_start|>system\nIt's \"me\".<|im_end|>\n<|im_start|>user\nHi $<|im_end|>\n"
				  "<|im_start|>assistant\n"),
		  "the default system prompt is read from the template");
	check(starts_with(spelled_prompt("qwen2", chatml, "Be brief."),
					  "<|im_start|>system\nBe brief.<|im_end|>"),
		  "a given one replaces it");
	check(starts_with(
			  spelled_prompt("llama", dated, "Be brief."),
			  "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\n"
			  "Cutting Knowledge Date: June 2023\nToday Date: 1 May 2024\n\nBe brief.<|eot_id|>"),
		  "Llama 3.1's dates come first");
	check(is_text(spelled_prompt("llama2", "{{ '<|user|>' + text + eos_token }}", NULL),
				  " <|user|>\nHi $</s>\n<|assistant|>\n"),
		  "Zephyr's markers may be plain text");
	check_fails(encode_chat, "", FAULT_ARGUMENT, "no chat template");
	check_fails(encode_chat, "{{ '### Human: ' }}", FAULT_UNSUPPORTED, "format");
	check_fails(encode_chat, "<|im_start|><|im_sep|><|im_end|>", FAULT_UNSUPPORTED, "format");
}

static void
check_display(void)
{
	const Tokenizer *tokenizer = fixture("gpt2");
	TokenIds tokens = tokenizer_encode(tokenizer, string_bytes("日"), arena);

	check(is_text(tokenizer_token_display(tokenizer, tokens.ids[0], arena), "<0xE6>"),
		  "part of a character is shown as a byte");
	check(is_text(tokenizer_token_display(tokenizer, tokenizer_find(tokenizer, "Ā"), arena),
				  "<0x00>"),
		  "and so is a NUL");
	check(tokenizer_token_bytes(tokenizer, tokenizer_size(tokenizer)).size == 0,
		  "an id without a token has no text");
}

static void
check_without_tokenizer_json(void)
{
	static const char *const cases[][2] = {{"t5", "spiece.model"}, {"llama2", "tokenizer.model"}};
	Bytes text = string_bytes("The cat eats 日本 fish.");

	for (int i = 0; i < COUNT_OF(cases); i++)
	{
		MemorySource *all = fixture_files(cases[i][0]);
		MemorySource pieces = {0};

		memory_source_add(&pieces, CONFIG_FILE,
						  memory_source_file(&all->source, CONFIG_FILE, arena));
		memory_source_add(&pieces, cases[i][1],
						  memory_source_file(&all->source, cases[i][1], arena));

		const Tokenizer *alone = memory_source_tokenizer(&pieces, arena);
		TokenIds ours = tokenizer_encode_input(alone, text, arena);
		TokenIds expected = tokenizer_encode_input(fixture(cases[i][0]), text, arena);

		check(ours.count == expected.count &&
				  tokenizer_size(alone) == tokenizer_size(fixture(cases[i][0])) &&
				  memcmp(ours.ids, expected.ids, ours.count * sizeof(int)) == 0,
			  "%s alone gives the same ids", cases[i][1]);
	}
}

static void
check_added_tokens_file(void)
{
	MemorySource *files = fixture_files("gpt2");

	memory_source_add(files, "added_tokens.json", string_bytes("{\"<a>\": 440, \"<b>\": 442}"));
	check(
		are_ids(
			tokenizer_encode(memory_source_tokenizer(files, arena), string_bytes("<b><a>"), arena),
			config_get(config_parse(string_bytes("{\"ids\": [442, 440]}"), "ids", arena), "ids")),
		"added_tokens.json adds tokens");
}

static void
check_marian_options(void)
{
	MemorySource *files = fixture_files("marian");

	memory_source_add(
		files, "tokenizer_config.json",
		string_bytes("{\"separate_vocabs\": true, \"clean_up_tokenization_spaces\": true}"));
	memory_source_add(files, "target_vocab.json",
					  string_bytes("{\"</s>\": 0, \"<unk>\": 1, \"▁Oui\": 2, \"▁!\": 3}"));
	check(is_text(tokenizer_decode(memory_source_tokenizer(files, arena),
								   (TokenIds){(int[]){2, 1, 3, 0}, 4}, arena),
				  "Oui!"),
		  "Marian decodes by its target vocabulary, and tidies spaces if told to");
}

typedef struct BadFile
{
	const char *family;
	const char *name;
	const char *content;
	FaultKind kind;
	const char *message;
} BadFile;

#define WITH_STEPS(steps) "{\"model\": {\"type\": \"BPE\", \"vocab\": {\"a\": 0}}, " steps "}"
#define SPLIT(expression)                                                                          \
	WITH_STEPS("\"pre_tokenizer\": {\"type\": \"Split\", \"behavior\": \"Isolated\","              \
			   " \"pattern\": {\"Regex\": \"" expression "\"}}")
#define TENFOLD                                                                                    \
	"{\"type\": \"Replace\", \"pattern\": {\"String\": \"a\"}, \"content\": \"aaaaaaaaaa\"}"

static const BadFile bad_files[] = {
	{"marian", "source.spm", "\n\x7f", FAULT_DATA, "source.spm is damaged"},
	{"marian", "source.spm", "", FAULT_DATA, "source.spm is damaged"},
	{"marian", "vocab.json", "{\"</s>\": 0}", FAULT_DATA, "unknown text"},
	{"marian", "vocab.json", "{\"a\": 4000000000}", FAULT_LIMIT, "ids must be"},
	{"marian", "vocab.json", "{\"a\": \"b\"}", FAULT_DATA, "whole numbers"},
	{"gpt2", "merges.txt", "a", FAULT_DATA, "not a pair"},
	{"gpt2", "merges.txt", "q q", FAULT_DATA, "needs a token"},
	{"llama", "tokenizer.json", "{\"model\": {\"type\": \"WordPiece\"}}", FAULT_UNSUPPORTED,
	 "WordPiece"},
	{"llama", "tokenizer.json", WITH_STEPS("\"normalizer\": {\"type\": \"Lowercase\"}"),
	 FAULT_UNSUPPORTED, "Lowercase"},
	{"llama", "tokenizer.json",
	 WITH_STEPS(
		 "\"normalizer\": {\"type\": \"Precompiled\", \"precompiled_charsmap\": \"/////wAA\"}"),
	 FAULT_DATA, "character map"},
	{"llama", "tokenizer.json", SPLIT("("), FAULT_DATA, "invalid regular expression"},
	{"llama", "tokenizer.json", SPLIT("(a|aa)+\\\\d"), FAULT_LIMIT, "regular expression"},
	{"llama", "tokenizer.json", SPLIT("a+\\\\d|."), FAULT_LIMIT, "too many steps"},
	{"llama", "tokenizer.json",
	 WITH_STEPS("\"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [" TENFOLD "," TENFOLD
				"]}"),
	 FAULT_LIMIT, "times longer"},
};

static void
use_bad_file(void *argument)
{
	const BadFile *bad = argument;
	MemorySource *files = fixture_files(bad->family);
	char letters[5000];

	memory_source_add(files, bad->name, string_bytes(bad->content));
	tokenizer_encode(memory_source_tokenizer(files, arena),
					 (Bytes){memset(letters, 'a', sizeof letters), sizeof letters}, arena);
}

static void
encode_text(void *text)
{
	tokenizer_encode(fixture("gpt2"), *(Bytes *) text, arena);
}

int
main(void)
{
	const char *family;
	const json_t *expected;

	arena = arena_create(NO_LIMIT);

	json_t *all =
		config_parse(read_in_folder(FIXTURES, "tokens.json", arena), "tokens.json", arena);

	json_object_foreach(all, family, expected)
	{
		ArenaMark mark = arena_mark(arena);

		check_against_reference(family, expected);
		check_typed_specials(family);
		check_long_runs(family);
		arena_release(arena, mark);
	}
	check_chat();
	check_display();
	check_without_tokenizer_json();
	check_added_tokens_file();
	check_marian_options();
	for (int i = 0; i < COUNT_OF(bad_files); i++)
		check_fails(use_bad_file, (void *) &bad_files[i], bad_files[i].kind, bad_files[i].message);
	check_fails(encode_text, &(Bytes){"\xC3(", 2}, FAULT_ARGUMENT, "not valid UTF-8");
	check_fails(encode_text, &(Bytes){"", MAX_TEXT_BYTES + 1}, FAULT_LIMIT, "the limit is");
	arena_destroy(arena);
	return checks_done();
}
