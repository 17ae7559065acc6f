/* Opens a tokenizer from fuzzed files and uses every part of it. */
#ifndef TEST_FUZZ_TOKENIZER_H
#define TEST_FUZZ_TOKENIZER_H

#include "../memory_source.h"
#include "text/chat.h"

typedef struct TokenizerCase
{
	MemorySource files;
	Arena *arena;
} TokenizerCase;

static inline void
add_file(TokenizerCase *current, const char *name, const char *content)
{
	memory_source_add(&current->files, name, string_bytes(content));
}

static void
use_tokenizer(void *argument)
{
	static const char *const texts[] = {
		"",
		">>de<<  The cat eats 12 fish…\r\n\tcafe\u0301 ﬁ ¨ 日本語 👩\u200D👧 </s><tool_call> aaaa "
		"ab ",
	};
	TokenizerCase *current = argument;
	Arena *arena = current->arena;
	const Tokenizer *tokenizer = memory_source_tokenizer(&current->files, arena);

	for (int i = 0; i < COUNT_OF(texts); i++)
		tokenizer_decode(tokenizer,
						 tokenizer_encode_input(tokenizer, string_bytes(texts[i]), arena), arena);
	for (int32_t id = -1; id <= LESSER(tokenizer_size(tokenizer), 32); id++)
	{
		tokenizer_decode(tokenizer, (TokenIds){&id, 1}, arena);
		tokenizer_token_display(tokenizer, id, arena);
	}
	chat_end_token(tokenizer);
	chat_encode(tokenizer, (Bytes){0}, string_bytes(" a b "), arena);
}

/* Tries `input` as the file `name`, beside the files of `base`. */
static inline void
try_as_file(TokenizerCase base, const char *name, Bytes input)
{
	ArenaMark mark = arena_mark(base.arena);
	Fault fault;

	memory_source_add(&base.files, name, input);
	attempt(use_tokenizer, &base, &fault);
	arena_release(base.arena, mark);
}

#endif
