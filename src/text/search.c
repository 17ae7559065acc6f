/* Beam search by transformers' rules. Greedy search and sampling are its case of one beam. */
#include "text/search.h"

#include <math.h>
#include <string.h>

Search
search_begin(const GenerationRequest *request, int read)
{
	return (Search){
		.request = request,
		.beams = {{read, NO_TOKEN, 0}},
		.beam_count = 1,
		.winner = {NO_SLOT, NO_TOKEN, 0},
	};
}

static TokenIds
new_tokens(const Slots *slots, Beam beam, int count, Arena *arena)
{
	int *ids = NEW(arena, int, count);

	if (count > 0)
	{
		slots_trace(slots, beam.read, count - 1, NULL, ids);
		ids[count - 1] = beam.token;
	}
	return (TokenIds){ids, count};
}

static bool
meets_stop_rule(const Search *search, const Slots *slots, Beam beam, int length, Arena *scratch)
{
	const StopRule *stop = search->request->stop;

	if (!stop)
		return false;

	ArenaMark mark = arena_mark(scratch);
	bool reached = stop->reached(stop, new_tokens(slots, beam, length, scratch), scratch);

	arena_release(scratch, mark);
	return reached;
}

static bool
is_finished(const Search *search, const Slots *slots, Beam beam, Arena *scratch)
{
	return search->generated == search->request->max_tokens ||
		   contains_token(search->request->settings->end_tokens, beam.token) ||
		   meets_stop_rule(search, slots, beam, search->generated, scratch);
}

static float
penalized(const Search *search, float score, int length)
{
	return score / (float) pow(length, search->request->settings->length_penalty);
}

static void
add_finished(Search *search, Slots *slots, Beam beam)
{
	float *scores = search->finished_scores;
	float score = penalized(search, beam.score, search->generated);
	int at = search->finished_count;

	if (at < search->request->beams)
		search->finished_count++;
	else if (score <= scores[--at])
		return;
	for (; at > 0 && scores[at - 1] < score; at--)
		scores[at] = scores[at - 1];
	scores[at] = score;
	if (at == 0)
	{
		slots_hold(slots, beam.read);
		slots_release(slots, search->winner.read);
		search->winner = beam;
		search->winner_length = search->generated;
	}
}

static bool
is_decided(const Search *search)
{
	const GenerationRequest *request = search->request;
	const GenerationSettings *settings = request->settings;

	if (search->finished_count == 0)
		return false;

	float leader = search->beams[0].score;
	int kindest = settings->length_penalty > 0 ? request->max_tokens : search->generated;

	/* Scores only fall, so here transformers would go on and still end with this winner. */
	if (penalized(search, leader, kindest) < search->finished_scores[0])
		return true;
	if (search->finished_count < request->beams)
		return false;
	if (settings->early_stopping == EARLY_STOPPING_ALWAYS)
		return true;
	return penalized(search, leader,
					 settings->early_stopping == EARLY_STOPPING_NEVER
						 ? kindest
						 : search->generated) <= search->finished_scores[request->beams - 1];
}

/* Merges the beams' sorted lists: the best continuation not yet taken. False if none is left. */
static bool
take_candidate(const Search *search, const Choice *choices, int *taken, Beam *candidate)
{
	int parent = -1;

	for (int i = 0; i < search->beam_count; i++)
	{
		if (taken[i] == choices[i].count)
			continue;

		TokenScore next = choices[i].tokens[taken[i]];
		float score = search->beams[i].score + (search->request->beams > 1 ? next.logit : 0);

		if (parent < 0 || score > candidate->score)
		{
			parent = i;
			*candidate = (Beam){search->beams[i].read, next.token, score};
		}
	}
	if (parent >= 0)
		taken[parent]++;
	return parent >= 0;
}

static void
release_beams(Search *search, Slots *slots)
{
	for (int i = 0; i < search->beam_count; i++)
		slots_release(slots, search->beams[i].read);
	search->beam_count = 0;
}

void
search_advance(Search *search, Slots *slots, const Choice *choices, Arena *scratch)
{
	int width = search->request->beams;
	int candidates = beam_candidates(search->request);
	int taken[MAX_BEAMS] = {0};
	Beam next[MAX_BEAMS];
	Beam candidate = {0};
	int count = 0;

	search->generated++;
	for (int rank = 0; rank < candidates && count < width; rank++)
	{
		if (!take_candidate(search, choices, taken, &candidate))
			break;
		if (!is_finished(search, slots, candidate, scratch))
		{
			slots_hold(slots, candidate.read);
			next[count++] = candidate;
		}
		else if (rank < width)
			add_finished(search, slots, candidate);
	}
	if (count == 0 && search->finished_count == 0)
		fail(FAULT_DATA, "the model's generation settings allow no token after %d new ones",
			 search->generated - 1);
	release_beams(search, slots);
	memcpy(search->beams, next, count * sizeof(Beam));
	search->beam_count = count;
	if (count > 0 && is_decided(search))
		release_beams(search, slots);
}

GenerationResult
search_result(const Search *search, const Slots *slots, Arena *arena)
{
	const GenerationSettings *settings = search->request->settings;
	int length = search->winner_length;
	bool ended = contains_token(settings->end_tokens, search->winner.token);
	bool by_choice = (ended && settings->forced_end == NO_TOKEN) ||
					 meets_stop_rule(search, slots, search->winner, length, arena);

	return (GenerationResult){
		.output = new_tokens(slots, search->winner, length, arena),
		.ended = ended,
		.reached_limit = length == search->request->max_tokens && !by_choice,
	};
}

void
search_end(Search *search, Slots *slots)
{
	release_beams(search, slots);
	slots_release(slots, search->winner.read);
	search->winner.read = NO_SLOT;
}
