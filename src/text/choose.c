/*
 * Most rules only ban a few tokens, so a short list of the best is enough and the logits are never
 * stored. Repetition penalties, long bans and sampling from the whole vocabulary need them all.
 */
#include "text/choose.h"

#include <string.h>

#include "kernel/pool.h"
#include "text/scores.h"

#define LONGEST_SHORT_LIST 96
#define MAX_LOGIT_ROWS 64

int
beam_candidates(const GenerationRequest *request)
{
	return GREATER(2, 1 + request->settings->end_tokens.count) * request->beams;
}

void
check_score(float score)
{
	if (!isfinite(score))
		fail(FAULT_DATA, "the model's scores for the next token are not finite");
}

/* How many of a row's best tokens can matter. */
static int
tokens_needed(const GenerationRequest *request, int vocabulary)
{
	int needed = 1;

	if (request->sampling.temperature > 0)
		needed = request->sampling.top_k > 0 ? request->sampling.top_k : vocabulary;
	else if (request->beams > 1)
		needed = request->stop ? beam_candidates(request)
							   : request->beams + request->settings->end_tokens.count;
	return LESSER(needed, vocabulary);
}

static int
forced_token(const Choice *choice)
{
	const GenerationSettings *settings = choice->request->settings;

	if (settings->forced_end != NO_TOKEN && choice->generated + 1 == choice->request->max_tokens)
		return settings->forced_end;
	return choice->history.count == 1 ? settings->forced_first : NO_TOKEN;
}

static bool
ends_with(TokenIds history, const int *ids, int count)
{
	return memcmp(history.ids + history.count - count, ids, count * sizeof(int)) == 0;
}

/* May list a token twice. */
static TokenIds
banned_tokens(const Choice *choice, Arena *arena)
{
	const GenerationSettings *settings = choice->request->settings;
	TokenIds history = choice->history;
	int ngram = settings->no_repeat_ngram;
	bool too_short = settings->min_new_tokens > 0 ? choice->generated < settings->min_new_tokens
												  : history.count < settings->min_length;
	int *ids =
		NEW(arena, int,
			settings->banned_count + settings->end_tokens.count + (ngram ? history.count : 0));
	int count = 0;

	for (int i = 0; ngram > 0 && i <= history.count - ngram; i++)
		if (ends_with(history, history.ids + i, ngram - 1))
			ids[count++] = history.ids[i + ngram - 1];
	for (int i = 0; i < settings->banned_count; i++)
	{
		TokenIds phrase = settings->banned[i];

		if (phrase.count <= history.count && ends_with(history, phrase.ids, phrase.count - 1))
			ids[count++] = phrase.ids[phrase.count - 1];
	}
	for (int i = 0; too_short && i < settings->end_tokens.count; i++)
		ids[count++] = settings->end_tokens.ids[i];
	return (TokenIds){ids, count};
}

/* Each step has a stream of its own, so that restarting or drafting cannot change a draw. */
static void
draw_one(Choice *choice, TokenScore *options, int count)
{
	const Sampling *sampling = &choice->request->sampling;
	Random seeded = {sampling->seed};
	Random stepped = {random_bits(&seeded) + (uint64_t) choice->generated};

	choice->count = LESSER(count, 1);
	if (count > 0)
		choice->tokens[0] =
			(TokenScore){draw_token(options, count, sampling, (Random){random_bits(&stepped)}), 0};
}

/* The probability that the model gives to these tokens together. */
static double
probability_of(Run *run, const Vocabulary *vocabulary, const float *x, TokenIds tokens,
			   float log_total)
{
	ArenaMark mark = arena_mark(run->arena);
	Rows weights = embed(run, &vocabulary->rows, tokens.ids, tokens.count, 1);
	const float *bias = vocabulary->projection.bias;
	double probability = 0;

	for (int i = 0; i < tokens.count; i++)
	{
		const float *row = row_at(weights, i);
		double logit = bias ? bias[tokens.ids[i]] : 0;

		for (int column = 0; column < weights.width; column++)
			logit += row[column] * x[column];
		if (!contains_token((TokenIds){tokens.ids, i}, tokens.ids[i]))
			probability += exp(logit - log_total);
	}
	arena_release(run->arena, mark);
	return probability;
}

/* Returns false if the bans leave too little probability to renormalise by subtraction. */
static bool
choose_from_short_list(Run *run, const Vocabulary *vocabulary, const float *x, Choice *choice,
					   const BestTokens *list, TokenIds banned)
{
	const GenerationRequest *request = choice->request;
	int needed = tokens_needed(request, vocabulary->rows.count);
	float log_total = list->normalize ? list->log_total : 0;

	check_score(list->best[0].logit + log_total);
	if (list->normalize && request->settings->renormalize && banned.count > 0)
	{
		double lost = probability_of(run, vocabulary, x, banned, log_total);

		if (!(lost < 0.5))
			return false;
		log_total += (float) log1p(-lost);
	}
	choice->count = 0;
	for (int i = 0; i < list->count && choice->count < needed; i++)
		if (list->best[i].logit > -INFINITY && !contains_token(banned, list->best[i].token))
			choice->tokens[choice->count++] =
				(TokenScore){list->best[i].token, list->best[i].logit - log_total};
	if (request->sampling.temperature > 0)
		draw_one(choice, choice->tokens, choice->count);
	return true;
}

static void
normalize_scores(float *scores, int count)
{
	float log_total = log_sum_exp(scores, count);

	for (int i = 0; log_total > -INFINITY && i < count; i++)
		scores[i] -= log_total;
}

/* Each token is penalised once, however often it has occurred. */
static void
penalize_repeats(float *scores, TokenIds history, float penalty, Arena *scratch)
{
	float *before = NEW(scratch, float, history.count);

	for (int i = 0; i < history.count; i++)
		before[i] = scores[history.ids[i]];
	for (int i = 0; i < history.count; i++)
		scores[history.ids[i]] = before[i] < 0 ? before[i] * penalty : before[i] / penalty;
}

static void
draw_from_logits(Choice *choice, const float *scores, int size, Arena *scratch)
{
	int needed = tokens_needed(choice->request, size);
	TokenScore *options = NEW(scratch, TokenScore, needed);
	int count = 0;

	if (needed < size)
		count = highest_scores(scores, size, options, needed);
	else
		for (int token = 0; token < size; token++)
			if (scores[token] > -INFINITY)
				options[count++] = (TokenScore){token, scores[token]};
	draw_one(choice, options, count);
}

typedef struct LogitWork
{
	Rows logits;
	const int *rows; /* the choice that each row of logits is for */
	Choice *choices;
} LogitWork;

/* As in transformers, beam search applies the rules to log-probabilities and the others to logits.
 */
static void
choose_from_logits(void *argument, int index, Arena *scratch)
{
	const LogitWork *work = argument;
	Choice *choice = &work->choices[work->rows[index]];
	const GenerationRequest *request = choice->request;
	float *scores = row_at(work->logits, index);
	int size = work->logits.width;
	TokenIds banned = banned_tokens(choice, scratch);
	int finite = 0;

	check_cancel();
	for (int i = 0; i < size; i++)
		finite += fabsf(scores[i]) < INFINITY;
	check_score(finite == size ? 0 : NAN);
	if (request->beams > 1)
		normalize_scores(scores, size);
	penalize_repeats(scores, choice->history, request->settings->repetition_penalty, scratch);
	for (int i = 0; i < banned.count; i++)
		scores[banned.ids[i]] = -INFINITY;
	if (request->beams > 1 && request->settings->renormalize)
		normalize_scores(scores, size);
	if (request->sampling.temperature > 0)
		draw_from_logits(choice, scores, size, scratch);
	else
		choice->count = highest_scores(scores, size, choice->tokens, tokens_needed(request, size));
}

static int
logit_rows(const Vocabulary *vocabulary, size_t memory)
{
	size_t fitting = memory / 16 / (vocabulary->rows.count * sizeof(float));

	return (int) GREATER(1, LESSER(fitting, MAX_LOGIT_ROWS));
}

size_t
choosing_bytes(const Vocabulary *vocabulary, size_t memory)
{
	return (size_t) logit_rows(vocabulary, memory) * vocabulary->rows.count * sizeof(float);
}

static void
choose_rows_from_logits(Run *run, const Vocabulary *vocabulary, Rows x, Choice *choices,
						const int *rows, int count)
{
	int at_once = logit_rows(vocabulary, run->memory);

	for (int first = 0; first < count; first += at_once)
	{
		ArenaMark mark = arena_mark(run->arena);
		Rows part = rows_gather(run, x, rows + first, LESSER(at_once, count - first));
		LogitWork work = {vocabulary_logits(run, vocabulary, part), rows + first, choices};

		pool_run(run->threads, part.count, choose_from_logits, &work);
		arena_release(run->arena, mark);
	}
}

void
choose_tokens(Run *run, const Vocabulary *vocabulary, Rows x, Choice *choices)
{
	Arena *arena = run->arena;
	int size = vocabulary->rows.count;
	BestTokens *lists = NEW(arena, BestTokens, x.count);
	TokenIds *bans = NEW(arena, TokenIds, x.count);
	int *short_rows = NEW(arena, int, x.count);
	int *full_rows = NEW(arena, int, x.count);
	int short_count = 0;
	int full_count = 0;

	for (int row = 0; row < x.count; row++)
	{
		Choice *choice = &choices[row];
		const GenerationRequest *request = choice->request;
		TokenIds banned = bans[row] = banned_tokens(choice, arena);
		int listed = LESSER(tokens_needed(request, size) + banned.count, size);
		bool is_short = listed <= LONGEST_SHORT_LIST && request->settings->repetition_penalty == 1;

		choice->tokens = NEW(arena, TokenScore, is_short ? listed : beam_candidates(request));
		choice->tokens[0] = (TokenScore){forced_token(choice), 0};
		choice->count = 1;
		if (choice->tokens[0].token != NO_TOKEN)
			continue;
		if (is_short)
		{
			lists[short_count] = (BestTokens){listed, request->beams > 1, choice->tokens, 0};
			short_rows[short_count++] = row;
		}
		else
			full_rows[full_count++] = row;
	}
	if (short_count > 0)
		vocabulary_best(run, vocabulary, rows_gather(run, x, short_rows, short_count), lists);
	for (int i = 0; i < short_count; i++)
	{
		int row = short_rows[i];

		if (!choose_from_short_list(run, vocabulary, row_at(x, row), &choices[row], &lists[i],
									bans[row]))
			full_rows[full_count++] = row;
	}
	choose_rows_from_logits(run, vocabulary, x, choices, full_rows, full_count);
}
