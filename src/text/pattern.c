/* PCRE2, told to report every step so that an untrusted expression can be stopped. */
#include "text/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "text/unicode.h"

/* The published expressions need fewer than 50. */
#define STEPS_PER_BYTE 256
#define STEPS_BETWEEN_CANCEL_CHECKS 2048
#define MAX_HEAP_KILOBYTES 16384

/* To PCRE2 alone the first is white space. It sees the second instead, which is otherwise alike. */
#define MONGOLIAN_VOWEL_SEPARATOR "\u180E"
#define ZERO_WIDTH_SPACE "\u200B"

struct Matcher
{
	const pcre2_code *code;
	pcre2_match_data *match;
	pcre2_match_context *context;
	TextBuffer copy;
	Bytes text;
	size_t next;

	size_t last_position;
	size_t steps;
	size_t next_cancel_check;
};

static const char *
error_text(int error, Arena *arena)
{
	enum
	{
		SIZE = 128
	};
	char *text = NEW_ZEROED(arena, char, SIZE);

	pcre2_get_error_message(error, (PCRE2_UCHAR *) text, SIZE);
	return text;
}

static void
free_code(void *code)
{
	pcre2_code_free(code);
}

const Pattern *
pattern_compile(Bytes expression, bool literal, Arena *arena)
{
	uint32_t syntax =
		literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
	int error;
	size_t offset;
	pcre2_code *code =
		pcre2_compile((PCRE2_SPTR) expression.data, expression.size,
					  syntax | PCRE2_UTF | PCRE2_AUTO_CALLOUT, &error, &offset, NULL);

	if (!code)
		fail(FAULT_DATA, "the tokenizer has an invalid regular expression: %s, at byte %zu",
			 error_text(error, arena), offset);
	arena_defer(arena, free_code, code);

	/* Where this fails, PCRE2 interprets the expression. */
	pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
	return (const Pattern *) code;
}

/* Leaving by fail() is safe: all that PCRE2 has allocated hangs from the match data. */
static int
count_step(pcre2_callout_block *block, void *argument)
{
	Matcher *matcher = argument;
	size_t position = block->current_position;

	matcher->steps +=
		1 + (position > matcher->last_position ? position - matcher->last_position : 0);
	matcher->last_position = position;
	if (matcher->steps >= matcher->next_cancel_check)
	{
		check_cancel();
		if (matcher->steps > STEPS_PER_BYTE * matcher->text.size)
			fail(FAULT_LIMIT, "the tokenizer's regular expression takes too many steps");
		matcher->next_cancel_check = matcher->steps + STEPS_BETWEEN_CANCEL_CHECKS;
	}
	return 0;
}

static void
free_matcher(void *argument)
{
	Matcher *matcher = argument;

	pcre2_match_data_free(matcher->match);
	pcre2_match_context_free(matcher->context);
}

Matcher *
matcher_create(const Pattern *pattern, Arena *arena)
{
	Matcher *matcher = NEW(arena, Matcher, 1);

	*matcher = (Matcher){
		.code = (const pcre2_code *) pattern,
		.match = pcre2_match_data_create(1, NULL),
		.context = pcre2_match_context_create(NULL),
		.copy = {.arena = arena},
	};
	arena_defer(arena, free_matcher, matcher);
	if (!matcher->match || !matcher->context)
		fail(FAULT_MEMORY, "out of memory");
	pcre2_set_callout(matcher->context, count_step, matcher);
	pcre2_set_match_limit(matcher->context, UINT32_MAX);
	pcre2_set_heap_limit(matcher->context, MAX_HEAP_KILOBYTES);
	return matcher;
}

void
matcher_start(Matcher *matcher, Bytes text)
{
	matcher->copy.size = 0;
	append_replacing(&matcher->copy, text, MONGOLIAN_VOWEL_SEPARATOR, ZERO_WIDTH_SPACE);
	matcher->text = buffer_bytes(&matcher->copy);
	matcher->next = 0;
	matcher->last_position = 0;
	matcher->steps = 0;
	matcher->next_cancel_check = STEPS_BETWEEN_CANCEL_CHECKS;
}

bool
matcher_next(Matcher *matcher, size_t *start, size_t *end)
{
	int result = pcre2_match(matcher->code, (PCRE2_SPTR) matcher->text.data, matcher->text.size,
							 matcher->next, PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, matcher->match,
							 matcher->context);

	if (result == PCRE2_ERROR_NOMATCH)
		return false;
	if (result < 0)
		fail(FAULT_LIMIT, "the tokenizer's regular expression failed: %s",
			 error_text(result, matcher->copy.arena));
	*start = pcre2_get_ovector_pointer(matcher->match)[0];
	*end = pcre2_get_ovector_pointer(matcher->match)[1];

	/* \K inside an assertion can move either end. */
	if (*start < matcher->next || *end <= *start)
		fail(FAULT_DATA, "the tokenizer's regular expression matches backwards");
	matcher->next = *end;
	return true;
}
