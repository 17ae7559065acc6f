/* Where sentences end. Each expected text lists them with a bar between. */
#include "text/sentences.h"
#include "check.h"
#include "text/lines.h"

static const char *const cases[][3] = {
	{"en", "One cat. Two dogs! Three? Yes.", "One cat.|Two dogs!|Three?|Yes."},
	{"en", "", ""},
	{"en", " \n\t ", ""},
	{"en", "  Title\r\n\r\n    Body text\tNext cell", "Title|Body text|Next cell"},
	{"en", "- Milk\n* Eggs\n  • Ham\n## Head\n> > Quote\n-5 C", "Milk|Eggs|Ham|Head|Quote|-5 C"},
	{"en", "1. Open it. 2. Close it.", "1.|Open it.|2.|Close it."},
	{"en", "Dr. Smith met Mrs. Jones. They talked.", "Dr. Smith met Mrs. Jones.|They talked."},
	{"en", "Ask Dr.\nSmith.", "Ask Dr.|Smith."},
	{"en", "J. K. Rowling and W. I. Thomas wrote.", "J. K. Rowling and W. I. Thomas wrote."},
	{"en", "Émile É. Zola, E\u0301. Manet.", "Émile É. Zola, E\u0301. Manet."},
	{"en", "See the U.S. Virgin Islands.", "See the U.S. Virgin Islands."},
	{"en", "I live in the U.S. It is big.", "I live in the U.S.|It is big."},
	{"en", "We need a plan B. Then we go.", "We need a plan B.|Then we go."},
	{"en", "I don't. Peter does.", "I don't.|Peter does."},
	{"en", "So do I. Peter does not.", "So do I.|Peter does not."},
	{"en", "Big ones, e.g. The Times.", "Big ones, e.g. The Times."},
	{"en", "Cats, dogs, etc. The end.", "Cats, dogs, etc.|The end."},
	{"en", "Room No. 5 Is free. No. Never.", "Room No. 5 Is free.|No.|Never."},
	{"en", "He was 25. Police came.", "He was 25.|Police came."},
	{"en", "Come on the 3. October.", "Come on the 3. October."},
	{"en", "It costs 3.50 at example.com today.", "It costs 3.50 at example.com today."},
	{"en", "\"Why?\" she asked. \"Go.\" He went.", "\"Why?\" she asked.|\"Go.\"|He went."},
	{"en", "it is good. i like it... ask dr. who", "it is good.|i like it... ask dr. who"},
	{"en", "It is good. i like it.", "It is good.|i like it."},
	{"en", "It took 5 min. and then stopped.", "It took 5 min. and then stopped."},
	{"en", "See a.org/b?x=1 or a.org/?Q=2. Nice!Thanks",
	 "See a.org/b?x=1 or a.org/?Q=2.|Nice!|Thanks"},
	{"en", "<h1>Hi</h1><P class=\"a. B\">A <b>cat</b>.<br/>Two</p>", "Hi|A <b>cat</b>.|Two"},
	{"en", "If a <p and q> b, or <pre> <p", "If a <p and q> b, or <pre> <p"},
	{"en",
	 "Thanks. We will send the parcel as\r\n  soon as the money has come from\nBerlin. Bye\nnow",
	 "Thanks.|We will send the parcel as\r\n  soon as the money has come from\nBerlin.|Bye|now"},
	{"en", "A heading that is long enough to wrap\nThe text.",
	 "A heading that is long enough to wrap|The text."},
	{"en", "great cat and i would buy it again\nthe dog was late",
	 "great cat and i would buy it again|the dog was late"},
	{"en", "We sell these things in all our shops\n- cats\n\ndogs",
	 "We sell these things in all our shops|cats|dogs"},
	{"de", "Seit 3. Oktober, z. B. Montag. Gut.", "Seit 3. Oktober, z. B. Montag.|Gut."},
	{"de", "Er wurde 25. Die Feier war 2024. Alle kamen.",
	 "Er wurde 25.|Die Feier war 2024.|Alle kamen."},
	{"fr", "M. Dupont est là. Mme. Roy aussi.", "M. Dupont est là.|Mme. Roy aussi."},
	{"fr", "« Où ? », dit-il. « Ici. » Selon l'U.S. Navy.",
	 "« Où ? », dit-il.|« Ici. »|Selon l'U.S. Navy."},
	{"de", "Er ging. »Wohin?« Egal.", "Er ging.|»Wohin?«|Egal."},
	{"zh", "你好。我很好！谢谢", "你好。|我很好！|谢谢"},
	{"hi", "यह घर है। वह बड़ा है।", "यह घर है।|वह बड़ा है।"},
};

static void
check_cases(Arena *arena)
{
	for (int i = 0; i < COUNT_OF(cases); i++)
	{
		Slices found = sentences_find(sentence_finder(cases[i][0], true, arena),
									  string_bytes(cases[i][1]), arena);
		TextBuffer joined = {.arena = arena};

		for (size_t s = 0; s < found.count; s++)
			buffer_printf(&joined, "%s%.*s", s ? "|" : "", (int) found.items[s].size,
						  found.items[s].data);
		check(strcmp(buffer_bytes(&joined).data, cases[i][2]) == 0, "%s",
			  buffer_bytes(&joined).data);
	}
}

static void
check_long_text(const char *unit, const char *ending, Arena *arena)
{
	TextBuffer text = {.arena = arena};
	bool holds = true;

	while (text.size < 50 * MAX_SENTENCE_BYTES)
		append_bytes(&text, string_bytes(unit));

	Slices found = sentences_find(sentence_finder("en", true, arena), buffer_bytes(&text), arena);

	for (size_t i = 0; i + 1 < found.count; i++)
		holds &= found.items[i].size <= MAX_SENTENCE_BYTES && ends_with(found.items[i], ending);
	check(holds && found.count >= 50, "a run of \"%s\" is cut after \"%s\"", unit, ending);
}

static void
check_rewrap(const char *source, const char *translation, const char *expected, Arena *arena)
{
	TextBuffer out = {.arena = arena};

	append_rewrapped(&out, string_bytes(translation), string_bytes(source));
	check(strcmp(buffer_bytes(&out).data, expected) == 0, "\"%.7s\" gets its line breaks",
		  translation);
}

int
main(void)
{
	Arena *arena = arena_create(NO_LIMIT);

	check_cases(arena);
	check_long_text("and so on, ", "on,", arena);
	check_long_text("word ", "word", arena);
	check_long_text("Dr. ", "Dr.", arena);
	check_long_text("很好很好，", "，", arena);
	check_long_text("e\u0301", "\u0301", arena);
	check_rewrap("aa bb\r\n cc dd\nee ff", "uuu vvv www xxx yyy zzz",
				 "uuu vvv\r\n www xxx\nyyy zzz", arena);
	check_rewrap("aaaa\nbbb", "我们很好", "我们\n很好", arena);
	check_rewrap("aa\nbb", "Unbroken", "Unbroken\n", arena);
	check_rewrap("aa\nbb", "uu vv\nww", "uu vv\nww", arena);
	check(strcmp(unwrapped(string_bytes("a \r\n b\nc  d"), arena).data, "a b c  d") == 0,
		  "a break is a space");
	check(sentence_middle(string_bytes("é")) == 0, "one character has no middle");
	arena_destroy(arena);
	return checks_done();
}
