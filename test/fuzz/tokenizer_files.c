/* The other files of a tokenizer. The input takes the place of each in turn. */
// seeds: test/fixtures/*/tokenizer_config.json test/fixtures/*/vocab.json
// test/fixtures/*/merges.txt
#include "fuzz.h"
#include "tokenizer.h"

static void
fuzz(Bytes input, Arena *arena)
{
	static const char *const names[] = {
		"tokenizer_config.json",
		"special_tokens_map.json",
		"added_tokens.json",
		"vocab.json",
		"merges.txt",
		"chat_template.jinja",
	};
	static const char *const configs[] = {
		"{}",
		"{\"model_type\": \"qwen2\"}",
		"{\"model_type\": \"bart\"}",
		"{\"model_type\": \"m2m_100\"}",
	};
	TokenizerCase base = {.arena = arena};

	add_file(&base, "config.json", configs[input.size % COUNT_OF(configs)]);
	add_file(&base, "merges.txt", "#version: 0.2\na b\n");
	add_file(&base, "vocab.json",
			 "{\"<s>\": 0, \"</s>\": 1, \"a\": 2, \"b\": 3, \"ab\": 4, \"Ġ\": 6, \"<|im_end|>\": 7,"
			 " \"eng_Latn\": 8}");
	for (int i = 0; i < COUNT_OF(names); i++)
		try_as_file(base, names[i], input);
}
