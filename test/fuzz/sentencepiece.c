/* SentencePiece models, alone and with a vocabulary that renumbers their pieces. */
// seeds: test/fixtures/*/*.model test/fixtures/marian/*.spm
#include "fuzz.h"
#include "tokenizer.h"

static void
fuzz(Bytes input, Arena *arena)
{
	TokenizerCase base = {.arena = arena};

	if (input.size % 2)
	{
		try_as_file(base, "tokenizer.model", input);
		return;
	}
	add_file(&base, "config.json", "{\"model_type\": \"marian\"}");
	add_file(&base, "vocab.json", "{\"</s>\": 0, \"<unk>\": 1, \"▁\": 2, \"a\": 4, \">>de<<\": 5}");
	try_as_file(base, "source.spm", input);
}
