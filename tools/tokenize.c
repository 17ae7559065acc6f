/*
 * tokenize FOLDER: for each text on standard input, ended by a NUL, prints the ids that the
 * checkpoint's tokenizer gives it, a tab, and in hex the text that they decode to.
 */
#include <stdio.h>
#include <stdlib.h>

#include "../test/memory_source.h"

int
main(int count, char **arguments)
{
	if (count != 2)
		fail(FAULT_ARGUMENT, "usage: tokenize FOLDER");

	Arena *arena = arena_create(NO_LIMIT);
	const Tokenizer *tokenizer =
		memory_source_tokenizer(memory_source_of_folder(arguments[1], arena), arena);
	ArenaMark mark = arena_mark(arena);
	char *text = NULL;
	size_t capacity = 0;

	if (!tokenizer)
		fail(FAULT_ARGUMENT, "%s has no tokenizer", arguments[1]);
	while (getdelim(&text, &capacity, '\0', stdin) > 0)
	{
		TokenIds tokens = tokenizer_encode_input(tokenizer, string_bytes(text), arena);
		Bytes decoded = tokenizer_decode(tokenizer, tokens, arena);

		for (int i = 0; i < tokens.count; i++)
			printf("%d ", tokens.ids[i]);
		printf("\t");
		for (size_t i = 0; i < decoded.size; i++)
			printf("%02x", (uint8_t) decoded.data[i]);
		printf("\n");
		arena_release(arena, mark);
	}
	free(text);
	arena_destroy(arena);
	return 0;
}
