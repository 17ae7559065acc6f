/* Prompts in, new text out. */
#include "text/completion.h"

#include <string.h>
#include <unicode/utf8.h>

#include "text/chat.h"
#include "text/choose.h"
#include "text/scores.h"

/* How a completion's tokens become its text, and where that ends. */
typedef struct Reading
{
	StopRule rule;
	const Tokenizer *tokenizer;
	bool continues; /* the output goes on from the prompt, so a leading space counts */
	const Bytes *stops;
	int stop_count;
} Reading;

TokenIds
prompt_tokens(const LanguageModel *model, const Tokenizer *tokenizer, Prompt prompt, Arena *arena)
{
	size_t size = prompt.text.size + prompt.system.size;

	if (size > MAX_PROMPT_BYTES)
		fail(FAULT_LIMIT,
			 "the prompt has %zu bytes, but the limit is %d bytes, and the model reads at most %d "
			 "tokens",
			 size, MAX_PROMPT_BYTES, language_reader(model)->max_length);
	if (prompt.system.data && !prompt.chat)
		fail(FAULT_ARGUMENT, "a system prompt needs chat => true");

	TokenIds input = prompt.chat ? chat_encode(tokenizer, prompt.system, prompt.text, arena)
								 : tokenizer_encode_input(tokenizer, prompt.text, arena);

	check_input(model, input);
	return input;
}

static Bytes
output_text(const Reading *reading, TokenIds output, Arena *arena)
{
	TextBuffer text = {.arena = arena};

	if (!reading->continues)
		return tokenizer_decode(reading->tokenizer, output, arena);
	buffer_append(&text, "", 0);
	for (int i = 0; i < output.count; i++)
	{
		Bytes piece = tokenizer_token_bytes(reading->tokenizer, output.ids[i]);

		if (piece.size > 0)
			buffer_append(&text, piece.data, piece.size);
	}
	return (Bytes){text.data, text.size};
}

static size_t
size_before_stop(const Reading *reading, Bytes text)
{
	size_t size = text.size;

	for (int i = 0; i < reading->stop_count && text.size > 0; i++)
	{
		const char *found =
			memmem(text.data, text.size, reading->stops[i].data, reading->stops[i].size);

		if (found)
			size = LESSER(size, (size_t) (found - text.data));
	}
	return size;
}

static bool
holds_stop(const StopRule *rule, TokenIds output, Arena *scratch)
{
	const Reading *reading = (const Reading *) rule;
	Bytes text = output_text(reading, output, scratch);

	return size_before_stop(reading, text) < text.size;
}

static void
check_stops(const Completion *item)
{
	for (int i = 0; i < item->stop_count; i++)
	{
		if (item->stops[i].size == 0)
			fail(FAULT_ARGUMENT, "a stop string cannot be empty or NULL");
		if (item->stops[i].size > MAX_STOP_BYTES)
			fail(FAULT_LIMIT, "a stop string has %zu bytes, but the limit is %d",
				 item->stops[i].size, MAX_STOP_BYTES);
	}
}

/* The model's settings, with the token that ends the assistant's turn among the end tokens. */
static const GenerationSettings *
chat_settings(const LanguageModel *model, const Tokenizer *tokenizer, Arena *arena)
{
	TokenIds ends = model->settings.end_tokens;
	int end = chat_end_token(tokenizer);

	if (end == NO_TOKEN || end >= model->vocabulary.rows.count || contains_token(ends, end))
		return &model->settings;

	GenerationSettings *settings = arena_copy(arena, &model->settings, 1, sizeof(*settings));
	int *ids = NEW(arena, int, ends.count + 1);

	for (int i = 0; i < ends.count; i++)
		ids[i] = ends.ids[i];
	ids[ends.count] = end;
	settings->end_tokens = (TokenIds){ids, ends.count + 1};
	return settings;
}

/* Leaves out a last character whose remaining bytes were never generated. */
static Bytes
without_partial_character(Bytes text)
{
	const uint8_t *bytes = (const uint8_t *) text.data;

	U8_TRUNCATE_IF_INCOMPLETE(bytes, 0, text.size);
	return text;
}

void
complete_prompts(const LanguageModel *model, const Tokenizer *tokenizer, Completion *items,
				 int count, Run *run, Arena *arena)
{
	GenerationRequest *requests = NEW(arena, GenerationRequest, count);
	GenerationResult *results = NEW(arena, GenerationResult, count);
	Reading *readings = NEW(arena, Reading, count);
	const GenerationSettings *for_chat = NULL;

	for (int i = 0; i < count; i++)
	{
		const Completion *item = &items[i];
		TokenIds input = prompt_tokens(model, tokenizer, item->prompt, arena);
		bool continues = !model->encoder && !item->prompt.chat && item->prompt.text.size > 0;

		check_cancel();
		check_stops(item);
		if (item->prompt.chat && !for_chat)
			for_chat = chat_settings(model, tokenizer, arena);
		readings[i] = (Reading){{holds_stop}, tokenizer, continues, item->stops, item->stop_count};
		requests[i] = (GenerationRequest){
			.input = input,
			.settings = item->prompt.chat ? for_chat : NULL,
			.beams = item->beams,
			.max_tokens = item->max_tokens,
			.sampling = item->sampling,
			.stop = item->stop_count > 0 ? &readings[i].rule : NULL,
		};
	}
	generate(model, requests, count, results, run);
	for (int i = 0; i < count; i++)
	{
		Bytes text = output_text(&readings[i], results[i].output, arena);

		text.size = size_before_stop(&readings[i], text);
		items[i].output = without_partial_character(text);
	}
}

BestTokens
likeliest_tokens(const LanguageModel *model, TokenIds input, int k, Run *run)
{
	Rows last = language_read(run, model, input, decoder_prompt(model, input), 1);
	Rows logits = vocabulary_logits(run, &model->vocabulary, last);
	BestTokens likeliest = {
		.count = LESSER(k, logits.width),
		.best = NEW(run->arena, TokenScore, LESSER(k, logits.width)),
		.log_total = log_sum_exp(logits.data, logits.width),
	};

	check_score(likeliest.log_total);
	likeliest.count = highest_scores(logits.data, logits.width, likeliest.best, likeliest.count);
	return likeliest;
}
