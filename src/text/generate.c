/*
 * The scheduler. Requests wait in a queue, longest first, and join the batch as others leave it.
 * They are admitted by the cache they are likely to need, not the most they could; if the cache
 * runs out after all, the newest goes back to the queue and later starts afresh.
 */
#include "text/generate.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "text/step.h"

/* Past these, more rows in a pass no longer make the products faster. */
#define MAX_BEAM_ROWS 256
#define MAX_PROMPT_ROWS 512

/* First guesses at a completion's length, and at how many of their tokens beams do not share. */
#define USUAL_COMPLETION 64
#define USUAL_DIVERGENCE 10

typedef struct Entry
{
	GenerationRequest request; /* first, so that a job's request leads back to its entry */
	int index;
	int likely_tokens;
} Entry;

typedef struct Scheduler
{
	Decoder decoder;
	Entry **queue; /* [waiting], the next one last */
	int waiting;
	Job *jobs; /* [running], the oldest first */
	int running;
	int beam_rows; /* the most beams in a pass */

	int prefix; /* the last slot of what all prompts start with, and its length */
	int prefix_length;

	GenerationResult *results;
	Arena *lasting; /* for them, and for bookkeeping that grows with the requests */
} Scheduler;

int
generation_room(const LanguageModel *model, int input_count)
{
	/* The last new token is never read, but transformers counts a position for it. */
	int room = model->decoder.max_length - (model->encoder ? 1 : GREATER(input_count, 1));

	return GREATER(0, LESSER(room, MAX_NEW_TOKENS));
}

void
check_input(const LanguageModel *model, TokenIds input)
{
	const TokenStack *reader = language_reader(model);

	if (input.count > reader->max_length)
		fail(FAULT_LIMIT, "the input has %d tokens, but the model reads at most %d", input.count,
			 reader->max_length);
	if (input.count == 0 && (model->encoder || model->settings.start_token == NO_TOKEN))
		fail(FAULT_ARGUMENT, "the model needs at least one token of input");
	for (int i = 0; i < input.count; i++)
		if (input.ids[i] < 0 || input.ids[i] >= reader->tokens.count)
			fail(FAULT_ARGUMENT, "token id %d is outside the model's vocabulary of 0 to %d",
				 input.ids[i], reader->tokens.count - 1);
}

TokenIds
decoder_prompt(const LanguageModel *model, TokenIds input)
{
	return model->encoder || input.count == 0 ? (TokenIds){&model->settings.start_token, 1} : input;
}

static void
check_request(const LanguageModel *model, const GenerationRequest *request)
{
	int room = generation_room(model, request->input.count);
	int forced = request->settings->forced_first;

	check_input(model, request->input);
	if (request->beams < 1 || request->beams > MAX_BEAMS)
		fail(request->beams < 1 ? FAULT_ARGUMENT : FAULT_LIMIT,
			 "beams is %d, but must be from 1 to %d", request->beams, MAX_BEAMS);
	if (request->max_tokens < 1)
		fail(FAULT_ARGUMENT, "max_tokens is %d, but must be at least 1", request->max_tokens);
	if (request->max_tokens > room && (model->encoder || room == MAX_NEW_TOKENS))
		fail(FAULT_LIMIT, "max_tokens is %d, but the model writes at most %d", request->max_tokens,
			 room);
	if (request->max_tokens > room)
		fail_with_hint(
			FAULT_LIMIT, "Shorten the prompt or lower max_tokens.",
			"the prompt has %d tokens and max_tokens is %d, but the model holds %d in all",
			request->input.count, request->max_tokens, model->decoder.max_length);
	if (request->sampling.temperature > 0 && request->beams > 1)
		fail(FAULT_ARGUMENT, "beams cannot be combined with a temperature above 0");
	if (forced >= model->vocabulary.rows.count)
		fail(FAULT_ARGUMENT, "first_token, %d, is outside the model's vocabulary", forced);
}

static Entry
make_entry(const LanguageModel *model, GenerationRequest request, int index)
{
	if (!request.settings)
		request.settings = &model->settings;
	if (request.beams == 0)
		request.beams = request.sampling.temperature > 0 ? 1 : request.settings->beams;
	check_request(model, &request);

	/* Under one seed, different inputs still draw independently. */
	for (int i = 0; i < request.input.count; i++)
		request.sampling.seed =
			random_bits(&(Random){request.sampling.seed}) + (uint64_t) request.input.ids[i];
	return (Entry){request, index,
				   model->encoder ? request.input.count * 5 / 4 + 4 : USUAL_COMPLETION};
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Shortest first. Equal only if the results must be. */
static int
compare_entries(const void *left, const void *right)
{
	const GenerationRequest *a = left;
	const GenerationRequest *b = right;
	const int orders[] = {
		ORDER(a->input.count, b->input.count),
		a->input.count == b->input.count && a->input.count > 0
			? memcmp(a->input.ids, b->input.ids, a->input.count * sizeof(int))
			: 0,
		ORDER((uintptr_t) a->settings, (uintptr_t) b->settings),
		ORDER((uintptr_t) a->stop, (uintptr_t) b->stop),
		ORDER(a->beams, b->beams),
		ORDER(a->max_tokens, b->max_tokens),
		ORDER(a->sampling.temperature, b->sampling.temperature),
		ORDER(a->sampling.top_k, b->sampling.top_k),
		ORDER(a->sampling.top_p, b->sampling.top_p),
		ORDER(a->sampling.seed, b->sampling.seed),
	};

	for (int i = 0; i < COUNT_OF(orders); i++)
		if (orders[i] != 0)
			return orders[i];
	return 0;
}

static int
input_slots(const Scheduler *scheduler, const GenerationRequest *request)
{
	const LanguageModel *model = scheduler->decoder.model;

	return (model->encoder ? request->input.count : 0) +
		   decoder_prompt(model, request->input).count - scheduler->prefix_length;
}

/* What it will likely take beyond its input, once it has generated this many tokens. */
static int
likely_growth(const Entry *entry, int generated)
{
	const GenerationRequest *request = &entry->request;
	int tokens = LESSER(request->max_tokens, GREATER(entry->likely_tokens, generated * 5 / 4));

	return tokens - generated + (request->beams - 1) * LESSER(tokens - generated, USUAL_DIVERGENCE);
}

/* All that the prompts start with, as far as they can be cut there. */
static TokenIds
common_prefix(const Scheduler *scheduler)
{
	TokenIds prefix = scheduler->queue[0]->request.input;

	if (scheduler->decoder.model->encoder || scheduler->waiting == 1)
		return (TokenIds){0};
	prefix.count -= SHORTEST_PIECE;
	for (int i = 1; i < scheduler->waiting; i++)
		for (int at = 0; at < prefix.count; at++)
			if (scheduler->queue[i]->request.input.ids[at] != prefix.ids[at])
				prefix.count = at;
	return prefix.count < SHORTEST_PIECE ? (TokenIds){0} : prefix;
}

/* Gives a pass the rows that a quarter of the memory holds, and the cache what is left. */
static void
divide_memory(Scheduler *scheduler)
{
	Decoder *decoder = &scheduler->decoder;
	const LanguageModel *model = decoder->model;
	size_t memory = decoder->run->memory;
	int longest_input = scheduler->queue[scheduler->waiting - 1]->request.input.count;
	size_t slot_bytes = kv_slot_bytes(&model->decoder.stack);
	size_t most_slots = 0;
	int longest_output = 0;
	int widest = 0;

	for (int i = 0; i < scheduler->waiting; i++)
	{
		const GenerationRequest *request = &scheduler->queue[i]->request;

		most_slots += request->input.count + 1 + (size_t) request->beams * request->max_tokens;
		longest_output = GREATER(longest_output, request->max_tokens);
		widest = GREATER(widest, request->beams);
	}

	size_t row_bytes = GREATER(stack_row_bytes(&model->decoder.stack),
							   stack_row_bytes(&language_reader(model)->stack));
	size_t beam_bytes =
		row_bytes + CHOICE_BYTES + 3 * sizeof(int) * (size_t) (longest_input + longest_output);

	scheduler->beam_rows = (int) GREATER(1, LESSER(memory / 12 / beam_bytes, MAX_BEAM_ROWS));
	decoder->prompt_rows = (int) GREATER(1, LESSER(memory / 8 / row_bytes, MAX_PROMPT_ROWS));

	size_t pass_bytes =
		GREATER(scheduler->beam_rows, widest) * beam_bytes +
		GREATER(decoder->prompt_rows + 4 * SHORTEST_PIECE, model->encoder ? longest_input : 0) *
			row_bytes +
		choosing_bytes(&model->vocabulary, memory);
	size_t cache_bytes = memory - LESSER(memory, memory / 8 + pass_bytes);
	size_t least_slots = (size_t) longest_input + 1 + widest;

	/* If even the least does not fit, the arena says how much is needed. */
	int slots = (int) GREATER(least_slots,
							  LESSER(LESSER(most_slots, MAX_POSITIONS), cache_bytes / slot_bytes));

	decoder->cache = kv_cache_create(decoder->run->arena, &model->decoder.stack, slots);
	decoder->slots = slots_create(scheduler->lasting, slots);
}

static const Entry *
entry_of(const Job *job)
{
	return (const Entry *) job->search.request;
}

/* Starts waiting requests, as far as rows and slots allow and one encoder pass can read. */
static void
admit(Scheduler *scheduler)
{
	Decoder *decoder = &scheduler->decoder;
	int first = scheduler->running;
	int rows = scheduler->beam_rows;
	int slots = decoder->slots.available;
	int unread = 0;

	for (const Job *job = scheduler->jobs; job < scheduler->jobs + first; job++)
	{
		rows -= job->search.request->beams;
		unread += job->prompt.count - job->prompt_read;
		slots -= likely_growth(entry_of(job), job->search.generated);
	}
	while (scheduler->waiting > 0 && unread < decoder->prompt_rows)
	{
		const Entry *entry = scheduler->queue[scheduler->waiting - 1];

		rows -= entry->request.beams;
		slots -= likely_growth(entry, 0);
		unread += input_slots(scheduler, &entry->request);
		if (scheduler->running > 0 &&
			(rows < 0 || slots < unread ||
			 (scheduler->running > first && unread > decoder->prompt_rows)))
			break;
		scheduler->waiting--;
		scheduler->jobs[scheduler->running++] = (Job){
			.search = search_begin(&entry->request, slots_hold(&decoder->slots, scheduler->prefix)),
			.prompt = decoder_prompt(decoder->model, entry->request.input),
			.prompt_read = scheduler->prefix_length,
			.source = NO_SLOT,
		};
	}
	if (decoder->model->encoder && scheduler->running > first)
		encode_sources(decoder, scheduler->jobs + first, scheduler->running - first);
}

static void
end_job(Decoder *decoder, Job *job)
{
	search_end(&job->search, &decoder->slots);
	slots_release(&decoder->slots, job->source);
}

static void
make_room(Scheduler *scheduler)
{
	Decoder *decoder = &scheduler->decoder;

	while (step_slots(decoder, scheduler->jobs, scheduler->running) > decoder->slots.available)
	{
		Job *job = &scheduler->jobs[--scheduler->running];
		Entry *entry = (Entry *) entry_of(job);

		if (scheduler->running == 0)
			fail_with_hint(
				FAULT_LIMIT, "Raise transformer.work_mem, or lower max_tokens or beams.",
				"%zu MB of working memory is used up by an input of %d tokens and %d new "
				"ones",
				decoder->run->memory >> 20, entry->request.input.count, job->search.generated);
		entry->likely_tokens = GREATER(entry->likely_tokens, 2 * job->search.generated);
		scheduler->queue[scheduler->waiting++] = entry;
		end_job(decoder, job);
	}
}

static void
collect_finished(Scheduler *scheduler)
{
	int kept = 0;

	for (int i = 0; i < scheduler->running; i++)
	{
		Job *job = &scheduler->jobs[i];

		if (job->search.beam_count > 0)
		{
			memmove(&scheduler->jobs[kept++], job, sizeof(Job));
			continue;
		}
		scheduler->results[entry_of(job)->index] =
			search_result(&job->search, &scheduler->decoder.slots, scheduler->lasting);
		end_job(&scheduler->decoder, job);
	}
	scheduler->running = kept;
}

static void
run_queue(Scheduler *scheduler)
{
	TokenIds prefix = common_prefix(scheduler);

	divide_memory(scheduler);
	scheduler->jobs =
		NEW(scheduler->lasting, Job, LESSER(scheduler->waiting, scheduler->beam_rows));
	scheduler->prefix = read_prefix(&scheduler->decoder, prefix);
	scheduler->prefix_length = prefix.count;
	while (scheduler->waiting > 0 || scheduler->running > 0)
	{
		int before;

		do
		{
			check_cancel();
			before = scheduler->running;
			admit(scheduler);
		} while (scheduler->decoder.model->encoder && scheduler->running > before);
		make_room(scheduler);
		step(&scheduler->decoder, scheduler->jobs, scheduler->running);
		collect_finished(scheduler);
	}
}

void
generate(const LanguageModel *model, const GenerationRequest *requests, int count,
		 GenerationResult *results, Run *run)
{
	if (count == 0)
		return;

	Scheduler scheduler = {
		.decoder = {.model = model, .run = run},
		.results = results,
		.lasting = arena_nested(run->arena),
	};
	ArenaMark mark = arena_mark(run->arena);
	Entry *entries = NEW(scheduler.lasting, Entry, count);

	for (int i = 0; i < count; i++)
		entries[i] = make_entry(model, requests[i], i);
	qsort(entries, count, sizeof(Entry), compare_entries);

	/* Tables repeat themselves, so equal requests are answered once. */
	scheduler.queue = NEW(scheduler.lasting, Entry *, count);
	for (int i = 0; i < count; i++)
		if (i == 0 || compare_entries(&entries[i - 1], &entries[i]) != 0)
			scheduler.queue[scheduler.waiting++] = &entries[i];
	run_queue(&scheduler);
	for (int i = 1; i < count; i++)
		if (compare_entries(&entries[i - 1], &entries[i]) == 0)
			results[entries[i].index] = results[entries[i - 1].index];
	arena_release(run->arena, mark);
}
