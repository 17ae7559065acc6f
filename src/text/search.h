/* One request's hypotheses, and how each step's choices move them on. */
#ifndef TEXT_SEARCH_H
#define TEXT_SEARCH_H

#include "text/choose.h"
#include "text/slots.h"

typedef struct Beam
{
	int read;  /* the last slot of what the decoder has read, on which the beam has a hold */
	int token; /* what follows, not yet read */
	float score;
} Beam;

typedef struct Search
{
	const GenerationRequest *request; /* with its settings and beams filled in */
	int generated;					  /* each beam's new tokens, the unread one included */
	Beam beams[MAX_BEAMS];			  /* best first */
	int beam_count;					  /* 0 once the search is over */

	/* Of the finished hypotheses only the best is kept; the others' scores decide when to stop. */
	Beam winner;
	int winner_length;
	float finished_scores[MAX_BEAMS]; /* best first */
	int finished_count;
} Search;

/* Takes over the caller's hold on `read`. */
Search search_begin(const GenerationRequest *request, int read);

/* Once the decoder has read each beam's token, takes one step by choices[beam]. */
void search_advance(Search *search, Slots *slots, const Choice *choices, Arena *scratch);

GenerationResult search_result(const Search *search, const Slots *slots, Arena *arena);

/* Lets go of all its slots. */
void search_end(Search *search, Slots *slots);

#endif
