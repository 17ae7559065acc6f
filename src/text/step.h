/* One pass of the decoder over the requests in progress, whatever stage each is at. */
#ifndef TEXT_STEP_H
#define TEXT_STEP_H

#include "text/search.h"

/* A prompt is cut only into pieces this long or longer, which give the same bits as the whole. */
#define SHORTEST_PIECE (FEW_QUERIES + 1)

typedef struct Decoder
{
	const LanguageModel *model;
	Run *run;
	KvCache *cache;
	Slots slots;
	int prompt_rows; /* the most tokens of prompts or sources that one pass reads */
} Decoder;

typedef struct Job
{
	Search search;
	TokenIds prompt; /* what the decoder reads before it chooses */
	int prompt_read;
	int source; /* the last slot of the encoded input, or NO_SLOT */
} Job;

/* Encodes the jobs' inputs into the cache, which must have a slot for each token. */
void encode_sources(Decoder *decoder, Job *jobs, int count);

/* Reads tokens into the cache for prompts to start from, and returns their last slot. */
int read_prefix(Decoder *decoder, TokenIds prefix);

/* The slots that step() needs to be available. */
int step_slots(const Decoder *decoder, const Job *jobs, int count);

/* Reads more of each prompt, and advances every search whose prompt has been read. */
void step(Decoder *decoder, Job *jobs, int count);

#endif
