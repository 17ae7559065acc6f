/* Turns jobs into one ragged batch for the decoder, and its result into their next steps. */
#include "text/step.h"

#include "text/draft.h"

/* Drafts fill a pass up to this many rows; beyond that it is no longer bound by memory. */
#define DRAFT_ROWS 4

typedef struct Pass
{
	Sequence *sequences;
	int sequence_count;
	int *ids;
	int row_count;
	Choice *choices;
	int choice_count;
} Pass;

void
encode_sources(Decoder *decoder, Job *jobs, int count)
{
	Run *run = decoder->run;
	ArenaMark mark = arena_mark(run->arena);
	Sequence *sequences = NEW(run->arena, Sequence, count);
	int rows = 0;

	for (int i = 0; i < count; i++)
	{
		sequences[i] = (Sequence){.rows = jobs[i].search.request->input.count};
		rows += sequences[i].rows;
	}

	int *ids = NEW(run->arena, int, rows);
	int *slots = NEW(run->arena, int, rows);

	for (int i = 0, row = 0; i < count; i++)
		for (int at = 0; at < sequences[i].rows; at++, row++)
		{
			ids[row] = jobs[i].search.request->input.ids[at];
			slots[row] = jobs[i].source = slots_extend(&decoder->slots, jobs[i].source, ids[row]);
		}

	Batch batch = {.sequences = sequences, .count = count};

	kv_cache_remember(run, decoder->cache,
					  token_stack_run(run, decoder->model->encoder, ids, &batch), slots);
	arena_release(run->arena, mark);
}

/* How many of the `left` rows of a prompt to read, if about `wanted` fit. */
static int
piece_rows(int left, int wanted)
{
	int rows = GREATER(wanted, SHORTEST_PIECE);

	return left - rows < SHORTEST_PIECE ? left : rows;
}

int
read_prefix(Decoder *decoder, TokenIds prefix)
{
	Run *run = decoder->run;
	int last = NO_SLOT;

	for (int past = 0; past < prefix.count;)
	{
		ArenaMark mark = arena_mark(run->arena);
		int rows = piece_rows(prefix.count - past, decoder->prompt_rows);
		int *path = NEW(run->arena, int, past + rows);
		Sequence sequence = {.rows = rows, .keep = -1, .past = past, .slots = path};
		Batch batch = {.sequences = &sequence, .count = 1, .cache = decoder->cache};

		for (int i = past; i < past + rows; i++)
			last = slots_extend(&decoder->slots, last, prefix.ids[i]);
		slots_trace(&decoder->slots, last, past + rows, path, NULL);
		token_stack_run(run, &decoder->model->decoder, prefix.ids + past, &batch);
		arena_release(run->arena, mark);
		past += rows;
	}
	return last;
}

static int
prompt_left(const Job *job)
{
	return job->prompt.count - job->prompt_read;
}

/* The rows of its prompt that a job reads now, out of what the pass has left for prompts. */
static int
take_prompt_rows(const Job *job, int *budget)
{
	int rows = piece_rows(prompt_left(job), *budget);

	*budget -= rows;
	return rows;
}

int
step_slots(const Decoder *decoder, const Job *jobs, int count)
{
	int budget = decoder->prompt_rows;
	int rows = 0;

	for (int i = 0; i < count; i++)
		rows += prompt_left(&jobs[i]) > 0 ? take_prompt_rows(&jobs[i], &budget)
										  : jobs[i].search.beam_count;
	return rows;
}

/* In float32 a row's result depends on its neighbours, so drafts could change the output. */
static int
spare_rows(const Decoder *decoder, int rows)
{
	if (decoder->model->vocabulary.projection.matrix.format == MATRIX_FLOAT)
		return 0;
	return GREATER(0, LESSER(DRAFT_ROWS, decoder->slots.available) - rows);
}

/* Extends a beam by `tokens`, of which the last `keep` are each followed by a choice. */
static void
add_sequence(Decoder *decoder, Pass *pass, const Job *job, Beam *beam, Sequence sequence,
			 const int *tokens)
{
	int length = sequence.past + sequence.rows;
	int *path = NEW(decoder->run->arena, int, length);
	int *history = NEW(decoder->run->arena, int, length);

	for (int i = 0; i < sequence.rows; i++)
	{
		pass->ids[pass->row_count++] = tokens[i];
		beam->read = slots_extend(&decoder->slots, beam->read, tokens[i]);
	}
	slots_trace(&decoder->slots, beam->read, length, path, history);
	for (int seen = length - sequence.keep + 1; seen <= length; seen++)
		pass->choices[pass->choice_count++] = (Choice){
			.request = job->search.request,
			.history = {history, seen},
			.generated = seen - job->prompt.count,
		};
	sequence.slots = path;
	pass->sequences[pass->sequence_count++] = sequence;
}

/* Fills tokens with the beam's own and then up to `most` guesses; returns how many guesses. */
static int
draft_for(Decoder *decoder, const Job *job, int past, int *tokens, int most)
{
	const Search *search = &job->search;
	const TokenStack *encoder = decoder->model->encoder;
	bool same_vocabulary = encoder && encoder->tokens.data == decoder->model->decoder.tokens.data;
	int *history = NEW(decoder->run->arena, int, past + 1);

	slots_trace(&decoder->slots, search->beams[0].read, past, NULL, history);
	history[past] = tokens[0];
	return draft_tokens((TokenIds){history, past + 1},
						same_vocabulary ? search->request->input : (TokenIds){0}, tokens + 1,
						LESSER(most, search->request->max_tokens - search->generated - 1));
}

static void
add_job(Decoder *decoder, Pass *pass, Job *job, int *prompt_budget, int *draft_budget)
{
	Search *search = &job->search;
	Sequence sequence = {0};

	if (decoder->model->encoder)
	{
		int *memory = NEW(decoder->run->arena, int, search->request->input.count);

		sequence.memory_count = search->request->input.count;
		sequence.memory_slots = memory;
		slots_trace(&decoder->slots, job->source, sequence.memory_count, memory, NULL);
	}
	if (prompt_left(job) > 0)
	{
		sequence.past = job->prompt_read;
		sequence.rows = take_prompt_rows(job, prompt_budget);
		job->prompt_read += sequence.rows;
		sequence.keep = prompt_left(job) > 0 ? -1 : 1;
		add_sequence(decoder, pass, job, search->beams, sequence, job->prompt.ids + sequence.past);
		return;
	}
	sequence.past = job->prompt.count + search->generated - 1;
	for (int i = 0; i < search->beam_count; i++)
	{
		int tokens[DRAFT_ROWS] = {search->beams[i].token};
		int drafted = search->request->beams == 1 && *draft_budget > 0
						  ? draft_for(decoder, job, sequence.past, tokens, *draft_budget)
						  : 0;

		*draft_budget -= drafted;
		sequence.rows = sequence.keep = 1 + drafted;
		add_sequence(decoder, pass, job, &search->beams[i], sequence, tokens);
	}
}

/* One step for each of the sequence's kept rows, for as long as the drafts were right. */
static void
advance_through_drafts(Decoder *decoder, Search *search, const Sequence *sequence,
					   const Choice *choices)
{
	Slots *slots = &decoder->slots;
	Beam *beam = &search->beams[0];
	int last = slots_hold(slots, beam->read);

	for (int i = 0; i < sequence->keep && search->beam_count > 0; i++)
	{
		int position = choices[i].history.count - 1;

		if (i > 0 && choices[i].history.ids[position] != beam->token)
			break;
		slots_release(slots, beam->read);
		beam->read = slots_hold(slots, sequence->slots[position]);
		search_advance(search, slots, &choices[i], decoder->run->arena);
	}
	slots_release(slots, last);
}

static void
advance_jobs(Decoder *decoder, const Pass *pass, Job *jobs, int count)
{
	const Sequence *sequence = pass->sequences;
	const Choice *choices = pass->choices;

	for (int i = 0; i < count; i++)
	{
		Search *search = &jobs[i].search;
		int beams = search->beam_count;

		if (sequence->keep > 1)
			advance_through_drafts(decoder, search, sequence, choices);
		else if (sequence->keep == 1)
			search_advance(search, &decoder->slots, choices, decoder->run->arena);
		choices += (size_t) beams * GREATER(sequence->keep, 0);
		sequence += beams;
	}
}

void
step(Decoder *decoder, Job *jobs, int count)
{
	Run *run = decoder->run;
	ArenaMark mark = arena_mark(run->arena);
	int rows = step_slots(decoder, jobs, count);
	int prompt_budget = decoder->prompt_rows;
	int draft_budget = spare_rows(decoder, rows);
	Pass pass = {
		.sequences = NEW(run->arena, Sequence, LESSER(rows, count * MAX_BEAMS)),
		.ids = NEW(run->arena, int, rows + draft_budget),
		.choices = NEW(run->arena, Choice, rows + draft_budget),
	};

	for (int i = 0; i < count; i++)
		add_job(decoder, &pass, &jobs[i], &prompt_budget, &draft_budget);

	Batch batch = {
		.sequences = pass.sequences, .count = pass.sequence_count, .cache = decoder->cache};
	Rows x = language_decode(run, decoder->model, pass.ids, &batch);

	choose_tokens(run, &decoder->model->vocabulary, x, pass.choices);
	advance_jobs(decoder, &pass, jobs, count);
	arena_release(run->arena, mark);
}
