/* What is kept from a model, and how it comes back. The T5 fixture has no token for A or C. */
#include "text/protect.h"
#include "../memory_source.h"
#include "check.h"

typedef struct Case
{
	const char *sentence;
	const char *masked;
	const char *translation;
	const char *restored; /* NULL if that must be refused */
} Case;

static const Case cases[] = {
	{"The cat eats.", "The cat eats.", "Die Katze.", "Die Katze."},
	{"The cafe\u0301 is old.", "The cafe\u0301 is old.", "Alt.", "Alt."},
	{"I met Łukasz here.", "I met XB here.", "Ich traf XB hier.", "Ich traf Łukasz hier."},
	{"From Łódź to Plzeň", "From XB to XD", "Nach XD von XB", "Nach Plzeň von Łódź"},
	{"the 👩\u200D👧 🇫🇷 cat", "the XB cat", "le XB chat", "le 👩\u200D👧 🇫🇷 chat"},
	{"the🐈cat", "the XB cat", "le XB chat", "le🐈chat"},
	{"Hello {name}, </s> and <b>you", "Hello XB, XD and XE you", "XB XD XE du",
	 "{name} </s> <b>du"},
	{"a < b", "a XB b", "a XB b", "a < b"},
	{"XB is 猫", "XB is XD", "XB ist XD", "XB ist 猫"},
	{"the 猫 eats", "the XB eats", "die Katze frisst", NULL},
	{"the 猫 eats", "the XB eats", "XB frisst XB", NULL},
};

static bool
is_text(Bytes text, const char *expected)
{
	return expected ? text.data && text.size == strlen(expected) && starts_with(text, expected)
					: !text.data;
}

int
main(void)
{
	Arena *arena = arena_create(NO_LIMIT);
	const Tokenizer *tokenizer =
		memory_source_tokenizer(memory_source_of_folder("test/fixtures/t5", arena), arena);

	for (const Case *item = cases; item < cases + COUNT_OF(cases); item++)
	{
		Bytes sentence = string_bytes(item->sentence);
		KeptList kept = protect_find(tokenizer, sentence, arena);
		Bytes masked = protect_mask(tokenizer, sentence, kept, arena);

		check(is_text(masked, item->masked), "%s: %s", item->sentence, masked.data);
		check(
			is_text(protect_restore(string_bytes(item->translation), kept, arena), item->restored),
			"%s", item->translation);
	}
	arena_destroy(arena);
	return checks_done();
}
