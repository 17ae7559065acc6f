/*
 * Each text becomes a chain of passages: sentences for the model, and between them what is
 * copied. The sentences of all texts are translated together, and the chains are then joined up.
 */
#include "text/translate.h"

#include <stdlib.h>

#include "text/generate.h"
#include "text/lines.h"
#include "text/protect.h"
#include "text/sentences.h"

/* Models saw few sentences that are longer, and start to leave clauses out. */
#define MAX_SENTENCE_TOKENS 200

/* A translation may be this much longer than its source before it counts as stuck in a loop. */
#define OUTPUT_TOKENS_PER_INPUT 3
#define OUTPUT_TOKENS_EXTRA 32

/* What a sentence needs in the run's arena while it waits in generate(), and afterwards. */
#define BYTES_PER_WAITING_SENTENCE 8192

typedef struct Passage
{
	struct Passage *next;
	Bytes source;
	Bytes result;
	bool cut_short;

	/* For the model, if there are any ids. */
	TokenIds input;
	int32_t language_token;
	KeptList kept;
} Passage;

typedef struct Job
{
	const Translator *translator;
	const TranslationOptions *options;
	SentenceFinder finder;
	Arena *notes;
	Arena *scratch; /* each use releases what it took */

	Passage **waiting;
	size_t waiting_count;
	size_t waiting_capacity;
} Job;

/* Where new passages go. */
typedef struct Chain
{
	Job *job;
	Passage *last;
	int32_t language_token;
	int token_limit;
} Chain;

static Passage *
add_copy(Chain *chain, Bytes text)
{
	if (text.size == 0)
		return NULL;

	Passage passage = {.next = chain->last->next, .source = text, .result = text};

	chain->last->next = arena_copy(chain->job->notes, &passage, 1, sizeof passage);
	return chain->last = chain->last->next;
}

/* The text is composed first, because tokenizer.json loses accents that are written apart. */
static TokenIds
model_input(const Chain *chain, Bytes sentence)
{
	const Job *job = chain->job;
	ArenaMark mark = arena_mark(job->scratch);
	TextBuffer text = {.arena = job->scratch};

	append_bytes(&text, string_bytes(job->options->direction.prefix));
	append_normalized(&text, job->options->split ? unwrapped(sentence, job->scratch) : sentence,
					  FORM_NFC);

	TokenIds input = tokenizer_encode_in_language(job->translator->tokenizer, buffer_bytes(&text),
												  chain->language_token, job->scratch);

	input.ids = arena_copy(job->notes, input.ids, input.count, sizeof(int));
	arena_release(job->scratch, mark);
	return input;
}

static KeptList
find_kept(const Job *job, Bytes sentence)
{
	ArenaMark mark = arena_mark(job->scratch);
	KeptList kept = protect_find(job->translator->tokenizer, sentence, job->scratch);

	kept.items = arena_copy(job->notes, kept.items, kept.count, sizeof(Kept));
	arena_release(job->scratch, mark);
	return kept;
}

static void
add_for_model(Chain *chain, Bytes sentence, TokenIds input, KeptList kept)
{
	Job *job = chain->job;
	Passage *passage = add_copy(chain, sentence);

	passage->input = input;
	passage->language_token = chain->language_token;
	passage->kept = kept;
	job->waiting = arena_grow(job->notes, job->waiting, &job->waiting_capacity,
							  job->waiting_count + 1, sizeof(Passage *));
	job->waiting[job->waiting_count++] = passage;
}

static Bytes
between(const char *start, const char *end)
{
	return (Bytes){start, end - start};
}

static const char *
end_of(Bytes text)
{
	return text.data + text.size;
}

static void add_sentence(Chain *chain, Bytes text, bool protect);

/* Translates the stretches between what is kept, each on its own. */
static void
add_around(Chain *chain, Bytes sentence, KeptList kept)
{
	const char *done = sentence.data;

	for (int i = 0; i < kept.count; i++)
	{
		add_sentence(chain, between(done, kept.items[i].text.data), false);
		add_copy(chain, kept.items[i].text);
		done = end_of(kept.items[i].text);
	}
	add_sentence(chain, between(done, end_of(sentence)), false);
}

/* An emoji at either end, or before a capital, is punctuation rather than a word. */
static const Kept *
find_break(Bytes sentence, KeptList kept)
{
	for (const Kept *item = kept.items; item < kept.items + kept.count; item++)
	{
		Bytes before = between(sentence.data, item->text.data);
		Bytes after = trim_start(between(end_of(item->text), end_of(sentence)));

		if (item->symbol &&
			(!has_letters(before) || !has_letters(after) || u_isupper(first_character(after))))
			return item;
	}
	return NULL;
}

static void
add_with_kept(Chain *chain, Bytes sentence, KeptList kept)
{
	const Job *job = chain->job;
	Bytes masked = protect_mask(job->translator->tokenizer, sentence, kept, job->notes);
	const Kept *symbol = masked.data ? find_break(sentence, kept) : NULL;
	bool has_words =
		has_letters(between(end_of(kept.items[kept.count - 1].text), end_of(sentence)));

	if (symbol)
	{
		add_sentence(chain, between(sentence.data, symbol->text.data), true);
		add_copy(chain, symbol->text);
		add_sentence(chain, between(end_of(symbol->text), end_of(sentence)), true);
		return;
	}
	for (int i = 0; i < kept.count; i++)
		has_words |= has_letters(
			between(i ? end_of(kept.items[i - 1].text) : sentence.data, kept.items[i].text.data));

	TokenIds input = masked.data && has_words ? model_input(chain, masked) : (TokenIds){0};

	if (input.count > 0 && input.count <= chain->token_limit)
		add_for_model(chain, sentence, input, kept);
	else
		add_around(chain, sentence, kept);
}

static void
add_words(Chain *chain, Bytes sentence, bool protect)
{
	const Job *job = chain->job;
	TokenIds input = model_input(chain, sentence);
	size_t cut = input.count > chain->token_limit ? sentence_middle(sentence) : 0;

	if (cut > 0)
	{
		add_sentence(chain, slice(sentence, 0, cut), protect);
		add_sentence(chain, slice(sentence, cut, sentence.size), protect);
		return;
	}

	KeptList kept = protect ? find_kept(job, sentence) : (KeptList){0};

	if (kept.count > 0)
		add_with_kept(chain, sentence, kept);
	else
		add_for_model(chain, sentence, input, kept);
}

static void
add_sentence(Chain *chain, Bytes text, bool protect)
{
	Bytes sentence = trim_end(trim_start(text));

	check_cancel();
	if (!has_letters(sentence))
	{
		add_copy(chain, text);
		return;
	}
	add_copy(chain, between(text.data, sentence.data));
	add_words(chain, sentence, protect);
	add_copy(chain, between(end_of(sentence), end_of(text)));
}

static int
model_limit(const Job *job)
{
	const Model *model = job->translator->model;
	int positions = model->language->encoder->max_length;

	/* T5 can read more than it was trained on, but loses much of it. */
	return LESSER(positions, config_int(model->config, "n_positions", positions, 1, MAX_POSITIONS));
}

/* A huge text need not be encoded to tell. */
static bool
fits_whole(const Chain *chain, Bytes text)
{
	enum
	{
		MOST_BYTES_PER_TOKEN = 64
	};
	ArenaMark mark = arena_mark(chain->job->notes);
	bool fits = text.size <= (size_t) chain->token_limit * MOST_BYTES_PER_TOKEN &&
				model_input(chain, text).count <= chain->token_limit;

	arena_release(chain->job->notes, mark);
	return fits;
}

static void
add_text(Job *job, Passage *head, Bytes text)
{
	const Direction *direction = &job->options->direction;
	Chain chain = {job, head, direction->language_token, model_limit(job)};

	check_text(text);

	const LanguageToken *target = tokenizer_take_language(job->translator->tokenizer, &text);

	if (target)
		text = trim_start(text);
	if (target && direction->text_may_choose)
		chain.language_token = target->id;
	else if (direction->needs_target)
		fail_without_target(job->translator, job->notes);

	if (!job->options->split && fits_whole(&chain, text))
	{
		add_sentence(&chain, text, true);
		return;
	}

	Slices sentences = sentences_find(job->finder, text, job->notes);
	const char *done = text.data;

	chain.token_limit = LESSER(chain.token_limit, MAX_SENTENCE_TOKENS);
	for (size_t i = 0; i < sentences.count; i++)
	{
		add_copy(&chain, between(done, sentences.items[i].data));
		add_sentence(&chain, sentences.items[i], true);
		done = end_of(sentences.items[i]);
	}
	add_copy(&chain, between(done, end_of(text)));
}

static GenerationRequest
request_for(const Job *job, TokenIds input)
{
	const TranslationOptions *options = job->options;
	int enough = OUTPUT_TOKENS_PER_INPUT * input.count + OUTPUT_TOKENS_EXTRA;
	int room = generation_room(job->translator->model->language, input.count);

	return (GenerationRequest){
		.input = input,
		.settings = &options->direction.settings,
		.beams = options->beams,
		.max_tokens = LESSER(room, options->max_tokens ? options->max_tokens : enough),
	};
}

/* The data is NULL if the model lost a stand-in. */
static Bytes
result_text(const Job *job, const GenerationResult *generated, KeptList kept)
{
	ArenaMark mark = arena_mark(job->scratch);
	TokenIds output = {generated->output.ids, generated->output.count - generated->ended};
	Bytes text = tokenizer_decode(job->translator->tokenizer, output, job->scratch);

	if (kept.count > 0)
		text = protect_restore(text, kept, job->scratch);
	if (text.data)
		text.data = arena_copy(job->notes, text.data, text.size, 1);
	arena_release(job->scratch, mark);
	return text;
}

/* Without its stand-ins a result is dropped, and the stretches around them wait their turn. */
static void
take_result(Job *job, Passage *passage, const GenerationResult *generated)
{
	passage->result = result_text(job, generated, passage->kept);
	passage->cut_short = generated->reached_limit;
	if (passage->result.data)
		return;

	Chain chain = {job, passage, passage->language_token, model_limit(job)};
	Passage failed = *passage;

	*passage = (Passage){.next = failed.next};
	add_around(&chain, failed.source, failed.kept);
}

static int
compare_inputs(const void *left, const void *right)
{
	TokenIds a = (*(Passage *const *) left)->input;
	TokenIds b = (*(Passage *const *) right)->input;

	return a.count != b.count ? a.count - b.count : memcmp(a.ids, b.ids, a.count * sizeof(int));
}

/* Equal sentences, which real tables are full of, are translated once. */
static void
translate_passages(Job *job, Passage **passages, int count, Run *run)
{
	ArenaMark mark = arena_mark(run->arena);
	GenerationRequest *requests = NEW(run->arena, GenerationRequest, count);
	GenerationResult *results = NEW(run->arena, GenerationResult, count);
	int *request_of = NEW(run->arena, int, count);
	int distinct = 0;

	qsort(passages, count, sizeof(Passage *), compare_inputs);
	for (int i = 0; i < count; i++)
	{
		if (i == 0 || compare_inputs(&passages[i - 1], &passages[i]) != 0)
			requests[distinct++] = request_for(job, passages[i]->input);
		request_of[i] = distinct - 1;
	}
	generate(job->translator->model->language, requests, distinct, results, run);
	for (int i = 0; i < count; i++)
		take_result(job, passages[i], &results[request_of[i]]);
	arena_release(run->arena, mark);
}

static void
translate_waiting(Job *job, Run *run)
{
	size_t most = GREATER(1, run->memory / 8 / BYTES_PER_WAITING_SENTENCE);

	for (size_t done = 0, count; done < job->waiting_count; done += count)
	{
		count = LESSER(most, job->waiting_count - done);

		/* The list may move meanwhile, but its old copy stays in the arena. */
		translate_passages(job, job->waiting + done, (int) count, run);
	}
}

/* Chinese has no space between sentences, but its translation needs one. */
static bool
needs_space(Bytes before, Bytes after)
{
	if (before.size == 0 || after.size == 0 || !is_valid_utf8(before))
		return false;

	int width = u_getIntPropertyValue(last_character(before), UCHAR_EAST_ASIAN_WIDTH);

	return width != U_EA_WIDE && width != U_EA_FULLWIDTH;
}

static void
join_passages(const Passage *head, bool rewrap, Translation *text, Arena *arena)
{
	TextBuffer joined = {.arena = arena};

	text->cut_short = false;
	for (const Passage *passage = head; passage; passage = passage->next)
	{
		const Passage *next = passage->next;

		check_cancel();
		if (rewrap && passage->input.count)
			append_rewrapped(&joined, passage->result, passage->source);
		else
			append_bytes(&joined, passage->result);
		if (passage->input.count && next && next->input.count &&
			needs_space(passage->result, next->result))
			append_bytes(&joined, string_bytes(" "));
		text->cut_short |= passage->cut_short;
	}
	text->result = buffer_bytes(&joined);
}

void
check_translation_options(const TranslationOptions *options)
{
	if (options->beams > MAX_BEAMS)
		fail(FAULT_LIMIT, "beams is %d, but the limit is %d", options->beams, MAX_BEAMS);
	if (options->max_tokens > MAX_NEW_TOKENS)
		fail(FAULT_LIMIT, "max_tokens is %d, but the limit is %d", options->max_tokens,
			 MAX_NEW_TOKENS);
}

void
translate_texts(const Translator *translator, const TranslationOptions *options, Translation *texts,
				int count, Run *run, Arena *notes)
{
	Job job = {
		.translator = translator,
		.options = options,
		.finder = sentence_finder(options->direction.source, options->split, notes),
		.notes = notes,
		.scratch = arena_nested(notes),
	};
	Passage *heads = NEW_ZEROED(notes, Passage, count);

	for (int i = 0; i < count; i++)
		add_text(&job, &heads[i], texts[i].source);
	translate_waiting(&job, run);
	for (int i = 0; i < count; i++)
		join_passages(&heads[i], options->split, &texts[i], notes);
}
