/* ICU proposes the breaks. It takes most full stops for one, so this file vetoes some. */
#include "text/sentences.h"

#include "text/lines.h"

#define MAX_WORD_BYTES 16
#define MAX_ADDRESS_BYTES 200
#define MAX_ORDINAL_DIGITS 3
#define ZERO_WIDTH_JOINER 0x200D

/* Each list has a space around every word. Abbreviations are in lower case, without their stop. */

/* These lead up to something, so they never end a sentence. */
static const char leading_abbreviations[] =
	" mr mrs ms mx dr drs prof messrs rev fr hon gen col maj capt lt sgt cpl adm gov sen rep pres"
	" supt det insp mt vs cf viz e.g i.e approx"
	" hr hrn frl dipl ing bzw vgl ca z.b d.h sog ggf evtl inkl zzgl bspw geb"
	" mme mmes mlle mgr pr ste sra srta dra dña ud uds sig dott avv dhr mevr dl dna ул проф ";

/* These may end one. */
static const char other_abbreviations[] =
	" etc inc ltd corp co bros jr sr st ave blvd rd dept univ assn est ph.d al ft lb lbs oz"
	" jan feb apr aug sep sept oct nov dec okt dez calif fla"
	" usw str mio mrd std tel abb bzgl env av bd janv févr déc гг руб др ";

/* These are also words, and are abbreviations only before a number. */
static const char abbreviations_before_numbers[] =
	" no nos nr núm n° fig figs vol vols pp ch chap sec art abs eq ref ed op min max mar jun jul"
	" mon tue wed thu fri sat sun pág pag стр ";

/* Words that have a capital only because they start a sentence. */
static const char openers[] =
	" The This That These Those There It Its He She We They You I His Her Our Their My But And"
	" However Then So If When While What Why How Who In On At For As After Now Please"
	" Der Die Das Den Dem Ein Eine Er Sie Es Wir Ich Aber Doch Und Dann Im Am Dies Diese"
	" Le La Les Un Une Il Ils Elle Elles Je Nous Vous Ce Cette Mais Et En El Los Las Pero ";

/* The languages that write "3." for "3rd". */
static const char ordinal_languages[] =
	" bs cs da de et fi fo hr hu is lv nb nn no pl sk sl sr tr ";

static bool
is_listed(const char *list, Bytes word)
{
	char spaced[MAX_WORD_BYTES + 2] = {' '};

	if (word.size == 0 || word.size > MAX_WORD_BYTES)
		return false;
	memcpy(spaced + 1, word.data, word.size);
	spaced[word.size + 1] = ' ';
	return memmem(list, strlen(list), spaced, word.size + 2) != NULL;
}

static bool
is_listed_in_any_case(const char *list, Bytes word)
{
	char lower[MAX_WORD_BYTES + U8_MAX_LENGTH];
	size_t size = 0;

	for (size_t position = 0; position < word.size && size <= MAX_WORD_BYTES;)
	{
		UChar32 character = u_tolower(next_character(word, &position));

		U8_APPEND_UNSAFE(lower, size, character);
	}
	return is_listed(list, (Bytes){lower, size});
}

static bool
is_mark(UChar32 character)
{
	return U_GET_GC_MASK(character) & U_GC_M_MASK;
}

/* With any stops inside it. Of a long word, only a little more than MAX_WORD_BYTES. */
static Bytes
last_word(Bytes text)
{
	size_t start = text.size;

	for (size_t next = start; next > 0 && text.size - start <= MAX_WORD_BYTES; start = next)
	{
		UChar32 character = previous_character(text, &next);
		bool apostrophe = (character == '\'' || character == u'’') &&
						  u_isalpha(last_character(slice(text, 0, next))) &&
						  u_islower(first_character(slice(text, start, text.size)));

		if (!u_isalnum(character) && !is_mark(character) && character != '.' && character != u'°' &&
			!apostrophe)
			break;
	}
	return slice(text, start, text.size);
}

/* Leaves out a quotation mark or bracket before it. An initial keeps its stop. */
static Bytes
first_word(Bytes text)
{
	size_t end = 0;

	if (u_ispunct(first_character(text)))
		next_character(text, &end);
	text = slice(text, end, LESSER(text.size, MAX_WORD_BYTES));
	end = 0;
	for (size_t next = 0; next < text.size && u_isalnum(next_character(text, &next));)
		end = next;
	return slice(text, 0, end + starts_with(slice(text, end, text.size), "."));
}

/* "J", "U.S", "p.m" or "z.B", in a script that has capitals. */
static bool
is_initials(Bytes word)
{
	bool after_letter = false;

	for (size_t position = 0; position < word.size;)
	{
		UChar32 character = next_character(word, &position);

		if (is_mark(character))
			continue;
		if (after_letter ? character != '.' : !u_hasBinaryProperty(character, UCHAR_CASED))
			return false;
		after_letter = !after_letter;
	}
	return after_letter;
}

/* Up to three digits, or a day and a month such as "3.10". */
static bool
is_small_number(Bytes word)
{
	int digits = 0;

	for (size_t i = 0; i < word.size; i++)
	{
		digits = word.data[i] == '.' ? 0 : digits + 1;
		if (digits > MAX_ORDINAL_DIGITS || (digits > 0 && !u_isdigit(word.data[i])))
			return false;
	}
	return digits > 0;
}

/* `word` ends the text. */
static Bytes
word_before(Bytes text, Bytes word)
{
	return last_word(trim_end(slice(text, 0, text.size - word.size)));
}

static bool
is_ordinal(Bytes before, Bytes word, const char *language)
{
	return is_small_number(word) &&
		   (!*language || is_listed(ordinal_languages, string_bytes(language)) ||
			is_listed_in_any_case(" the am der den dem vom zum im ", word_before(before, word)));
}

/* "So do I", but not "W. I" or "Vladimir I". */
static bool
is_pronoun_i(Bytes before, Bytes word)
{
	return is_listed(" I ", word) &&
		   is_listed(" am and can did do have nor than was will ", word_before(before, word));
}

/* Whether a full stop between these two texts belongs to the word before it. */
static bool
stop_is_inside(Bytes before, Bytes after, const char *language)
{
	Bytes word = last_word(before);

	if (is_listed_in_any_case(leading_abbreviations, word))
		return true;
	if (is_listed_in_any_case(abbreviations_before_numbers, word))
		return u_isdigit(first_character(after));
	if (is_listed(openers, first_word(after)) || is_pronoun_i(before, word))
		return false;
	return is_initials(word) || is_listed_in_any_case(other_abbreviations, word) ||
		   is_ordinal(before, word, language);
}

/* Whether two texts are joined inside an address or code, as in "example.com/a?Page=2". */
static bool
is_inside_address(Bytes before, Bytes after)
{
	size_t start = before.size;

	if (before.data + before.size != after.data || !is_ascii(slice(after, 0, 1)))
		return false;
	while (start > 0 && before.size - start < MAX_ADDRESS_BYTES && before.data[start - 1] > ' ' &&
		   is_ascii(slice(before, start - 1, start)))
		start--;
	return start < before.size && (!u_isupper(first_character(after)) ||
								   memchr(before.data + start, '/', before.size - start));
}

/* `before` is the sentence so far and `after` the rest of the line, both trimmed. */
static bool
continues(Bytes before, Bytes after, const char *language)
{
	UChar32 last = last_character(before);

	/* A break that is left in a line only wraps it. */
	if (memchr(before.data + before.size, '\n', after.data - (before.data + before.size)) ||
		is_inside_address(before, after))
		return true;
	if (last == '.')
		return stop_is_inside(slice(before, 0, before.size - 1), after, language);

	/* "Why?" she asked. */
	return u_getIntPropertyValue(last, UCHAR_SENTENCE_BREAK) == U_SB_CLOSE &&
		   (u_islower(first_character(after)) || starts_with(after, ",") ||
			starts_with(after, "."));
}

/* French puts a space before a closing quotation mark. In German the same mark opens. */
static size_t
closing_quote_size(Bytes rest)
{
	size_t size = strlen("»");

	return starts_with(rest, "»") && !u_isalnum(first_character(slice(rest, size, rest.size)))
			   ? size
			   : 0;
}

/* How good a place to cut lies between two characters. */
static int
cut_merit(UChar32 before, UChar32 after)
{
	int kind = u_getIntPropertyValue(before, UCHAR_SENTENCE_BREAK);
	bool ends_clause = kind == U_SB_SCONTINUE || kind == U_SB_ATERM || before == ';';

	if (is_mark(after) || after == ZERO_WIDTH_JOINER || before == ZERO_WIDTH_JOINER)
		return 1;
	if (u_isUWhiteSpace(after))
		return ends_clause ? 4 : 3;

	/* Chinese and Japanese put no space after their commas. */
	return ends_clause && before >= u'、' ? 4 : 2;
}

size_t
sentence_middle(Bytes text)
{
	size_t best = 0;
	size_t best_score = 0;
	size_t position = 0;
	UChar32 before = text.size ? next_character(text, &position) : 0;

	while (position < text.size)
	{
		size_t cut = position;
		size_t shorter = LESSER(cut, text.size - cut);
		UChar32 after = next_character(text, &position);
		size_t score =
			shorter + (shorter < text.size / 3 ? 0 : cut_merit(before, after) * text.size);

		if (score > best_score)
		{
			best = cut;
			best_score = score;
		}
		before = after;
	}
	return best;
}

typedef struct Splitter
{
	Arena *arena;
	const char *language;
	UBreakIterator *breaks;
	Slices found;
} Splitter;

static void
add_slice(Splitter *splitter, Bytes sentence)
{
	Slices *found = &splitter->found;

	check_cancel();
	sentence = trim_end(trim_start(sentence));
	if (sentence.size == 0)
		return;
	found->items = arena_grow(splitter->arena, found->items, &found->capacity, found->count + 1,
							  sizeof(Bytes));
	found->items[found->count++] = sentence;
}

static void
add_in_parts(Splitter *splitter, Bytes sentence)
{
	while (sentence.size > MAX_SENTENCE_BYTES)
	{
		size_t window = MAX_SENTENCE_BYTES;

		U8_SET_CP_START((const uint8_t *) sentence.data, 0, window);

		size_t cut = sentence_middle(slice(sentence, 0, window));

		add_slice(splitter, slice(sentence, 0, cut));
		sentence = slice(sentence, cut, sentence.size);
	}
	add_slice(splitter, sentence);
}

/* Whether a sentence ends at a full stop that a small letter follows. */
static bool
ends_before_small_letter(Bytes before, Bytes after, const char *language)
{
	/* A writer who began with a capital is more likely to have used an abbreviation. */
	if (!u_islower(first_character(before)) && !is_listed(" i ", first_word(after)))
		return false;
	return u_isalpha(last_character(before)) && !stop_is_inside(before, after, language);
}

/* ICU never breaks before a small letter. That is wrong for writers who use no capitals. */
static void
add_sentence(Splitter *splitter, Bytes text)
{
	size_t start = 0;

	for (size_t at = 1; at + 1 < text.size; at++)
	{
		check_cancel_sometimes(at);
		if (text.data[at] != '.' || text.data[at + 1] != ' ')
			continue;

		Bytes after = trim_start(slice(text, at + 1, text.size));

		if (u_islower(first_character(after)) &&
			ends_before_small_letter(slice(text, start, at), after, splitter->language))
		{
			add_in_parts(splitter, slice(text, start, at + 1));
			start = text.size - after.size;
		}
	}
	add_in_parts(splitter, slice(text, start, text.size));
}

/* Skips the marks of lists, headings and quoted mail, which a model would drop or change. */
static Bytes
skip_bullets(Bytes line)
{
	for (size_t round = 1;; round++)
	{
		size_t size = 0;

		check_cancel_sometimes(round);
		line = trim_start(line);
		while (size < line.size && line.data[size] && strchr("-*+#>", line.data[size]))
			size++;
		if (size == 0 && starts_with(line, "•"))
			size = strlen("•");
		if (!u_isUWhiteSpace(first_character(slice(line, size, line.size))))
			return line;
		line = slice(line, size, line.size);
	}
}

static void
split_line(Splitter *splitter, Bytes line)
{
	size_t start = 0;

	line = trim_end(skip_bullets(line));
	breaks_start(splitter->breaks, line);
	for (int32_t end; (end = ubrk_next(splitter->breaks)) != UBRK_DONE;)
	{
		end += (int32_t) closing_quote_size(slice(line, end, line.size));

		Bytes sentence = trim_end(slice(line, start, end));
		Bytes rest = trim_start(slice(line, end, line.size));

		check_cancel();
		if (rest.size > 0 && continues(sentence, rest, splitter->language))
			continue;
		add_sentence(splitter, sentence);
		start = end;
	}
}

SentenceFinder
sentence_finder(const char *language, bool unwraps, Arena *arena)
{
	return (SentenceFinder){language, unwraps, breaks_open(UBRK_SENTENCE, language, arena)};
}

Slices
sentences_find(SentenceFinder finder, Bytes text, Arena *arena)
{
	Splitter splitter = {arena, finder.language, finder.breaks, {0}};

	while (text.size > 0)
	{
		check_cancel();
		split_line(&splitter, take_line(&text, finder.unwraps));
	}
	return splitter.found;
}
