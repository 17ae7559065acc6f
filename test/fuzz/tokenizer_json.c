/* tokenizer.json, with its character maps and regular expressions. */
// seeds: test/fixtures/*/tokenizer.json
#include "fuzz.h"
#include "tokenizer.h"

static void
fuzz(Bytes input, Arena *arena)
{
	try_as_file((TokenizerCase){.arena = arena}, "tokenizer.json", input);
}
