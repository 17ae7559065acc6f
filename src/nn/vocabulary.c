/*
 * The output layer finds the best tokens a chunk of logits at a time, while they are in the
 * cache. The leaders are then computed again from the unrounded weights, which removes most
 * of the error that matters.
 */
#include "nn/vocabulary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/kernels.h"
#include "kernel/pool.h"

/* Sums are kept for each chunk, so that their order does not depend on the threads. */
#define CHUNK 256

/* How many runners-up are recomputed, in case rounding has put a winner among them. */
#define RUNNERS_UP 7
#define RECOMPUTED_LOGITS 64

/* A heap with the worst score on top. */
typedef struct Leaders
{
	TokenScore *scores;
	int count;
	int capacity;
} Leaders;

typedef struct ChunkSum
{
	float most;
	float sum; /* of exp(logit - most) */
} ChunkSum;

typedef struct Search
{
	const Vocabulary *vocabulary;
	Rows x;
	BestTokens *wanted;
	Division division;
	int chunks;
	Leaders *leaders; /* [rows, output_parts] */
	ChunkSum *sums;	  /* [rows, chunks] */
} Search;

static void
read_row(const Embedding *embedding, int id, float *out)
{
	size_t bytes = embedding->width * dtype_size(embedding->dtype);

	widen_to_float(embedding->dtype, (const char *) embedding->data + id * bytes, embedding->width,
				   out);
}

Rows
embed(Run *run, const Embedding *embedding, const int *ids, int count, float scale)
{
	Rows x = rows_new(run, count, embedding->width);

	for (int i = 0; i < count; i++)
	{
		float *row = row_at(x, i);

		read_row(embedding, ids[i], row);
		for (int j = 0; j < x.width; j++)
			row[j] *= scale;
	}
	return x;
}

static bool
is_worse(TokenScore a, TokenScore b)
{
	return a.logit < b.logit || (a.logit == b.logit && a.token > b.token);
}

static int
best_first(const void *a, const void *b)
{
	return is_worse(*(const TokenScore *) a, *(const TokenScore *) b) -
		   is_worse(*(const TokenScore *) b, *(const TokenScore *) a);
}

static void
offer(Leaders *leaders, TokenScore score)
{
	TokenScore *heap = leaders->scores;
	int at = 0;

	if (leaders->count < leaders->capacity)
		for (at = leaders->count++; at > 0 && is_worse(score, heap[(at - 1) / 2]);
			 at = (at - 1) / 2)
			heap[at] = heap[(at - 1) / 2];
	else if (is_worse(heap[0], score))
		for (int child; (child = 2 * at + 1) < leaders->count; at = child)
		{
			child += child + 1 < leaders->count && is_worse(heap[child + 1], heap[child]);
			if (!is_worse(heap[child], score))
				break;
			heap[at] = heap[child];
		}
	else
		return;
	heap[at] = score;
}

/* Tokens come in rising order, so one that only equals the worst leader stays out. */
static void
offer_all(Leaders *leaders, const float *logits, int first_token, int count)
{
	int i = 0;

	for (; i < count && leaders->count < leaders->capacity; i++)
		offer(leaders, (TokenScore){first_token + i, logits[i]});
	for (; i < count; i++)
		if (logits[i] > leaders->scores[0].logit)
			offer(leaders, (TokenScore){first_token + i, logits[i]});
}

static Leaders
new_leaders(const Vocabulary *vocabulary, int wanted, Arena *arena)
{
	bool rounded = vocabulary->projection.matrix.format != MATRIX_FLOAT;
	int capacity = LESSER(wanted + (rounded ? RUNNERS_UP : 0), vocabulary->rows.count);

	return (Leaders){NEW(arena, TokenScore, capacity), 0, capacity};
}

static void
recompute(const Vocabulary *vocabulary, const float *x, Leaders *leaders, Arena *scratch)
{
	const float *bias = vocabulary->projection.bias;
	float *weights = NEW(scratch, float, vocabulary->rows.width);

	for (int i = 0; i < leaders->count; i++)
	{
		TokenScore *score = &leaders->scores[i];

		if (vocabulary->projection.matrix.format != MATRIX_FLOAT)
		{
			read_row(&vocabulary->rows, score->token, weights);
			score->logit =
				kernels->dot(x, weights, vocabulary->rows.width) + (bias ? bias[score->token] : 0);
		}
		if (!isfinite(score->logit))
			fail(FAULT_DATA, "the model's weights give scores that are not finite");
	}
}

static void
search_share(void *argument, int index, Arena *scratch)
{
	const Search *search = argument;
	const Linear *projection = &search->vocabulary->projection;
	Share share = division_share(&search->division, index);
	int parts = search->division.output_parts;
	int end = share.first_output + share.outputs;
	Product product = {
		.x = row_at(search->x, share.first_row),
		.x_stride = search->x.stride,
		.rows = share.rows,
		.out_stride = CHUNK + WIDEST_VECTOR,
		.out = NEW(scratch, float, (size_t) share.rows *(CHUNK + WIDEST_VECTOR)),
	};
	const int32_t *rounded = matrix_prepare(&projection->matrix, &product, scratch);

	for (int first = share.first_output; first < end; first += CHUNK)
	{
		int count = LESSER(CHUNK, end - first);

		product.bias = projection->bias ? projection->bias + first : NULL;
		matrix_apply(&projection->matrix, &product, rounded, first, count);
		for (int i = 0; i < share.rows; i++)
		{
			size_t row = share.first_row + i;
			const float *logits = product.out + i * product.out_stride;
			Leaders *leaders = &search->leaders[row * parts + index % parts];
			float most = kernels->maximum(logits, count);

			if (leaders->count < leaders->capacity || most > leaders->scores[0].logit)
				offer_all(leaders, logits, first, count);
			if (search->wanted[row].normalize)
				search->sums[row * search->chunks + first / CHUNK] =
					(ChunkSum){most, kernels->sum_exponentials(logits, count, most)};
		}
		check_cancel();
	}
}

/* What the packed weights leave out of every logit of this row. */
static float
common_logit(const Vocabulary *vocabulary, const float *x)
{
	return vocabulary->centre ? kernels->dot(x, vocabulary->centre, vocabulary->rows.width) : 0;
}

static double
leaders_mass(const Leaders *leaders, double shift)
{
	double mass = 0;

	for (int i = 0; i < leaders->count; i++)
		mass += exp(leaders->scores[i].logit - shift);
	return mass;
}

static void
conclude_row(void *argument, int row, Arena *scratch)
{
	const Search *search = argument;
	BestTokens *wanted = &search->wanted[row];
	Leaders *leaders = &search->leaders[(size_t) row * search->division.output_parts];
	const ChunkSum *sums = search->sums + (size_t) row * search->chunks;
	double rest = 0;

	for (int part = 1; part < search->division.output_parts; part++)
		for (int i = 0; i < leaders[part].count; i++)
			offer(leaders, leaders[part].scores[i]);
	qsort(leaders->scores, leaders->count, sizeof(TokenScore), best_first);

	double shift = leaders->scores[0].logit;

	if (wanted->normalize)
	{
		for (int chunk = 0; chunk < search->chunks; chunk++)
			rest += sums[chunk].sum * expf(sums[chunk].most - (float) shift);
		rest = GREATER(rest - leaders_mass(leaders, shift), 0);
		shift += common_logit(search->vocabulary, row_at(search->x, row));
	}
	recompute(search->vocabulary, row_at(search->x, row), leaders, scratch);
	qsort(leaders->scores, leaders->count, sizeof(TokenScore), best_first);
	memcpy(wanted->best, leaders->scores, wanted->count * sizeof(TokenScore));
	if (wanted->normalize)
		wanted->log_total = (float) (shift + log(rest + leaders_mass(leaders, shift)));
}

void
vocabulary_best(Run *run, const Vocabulary *vocabulary, Rows x, BestTokens *wanted)
{
	ArenaMark mark = arena_mark(run->arena);
	Search search = {vocabulary, x, wanted,
					 matrix_divide(&vocabulary->projection.matrix, x.count, CHUNK, run->threads),
					 .chunks = CEIL_DIV(vocabulary->rows.count, CHUNK)};
	int parts = search.division.output_parts;

	search.sums = NEW(run->arena, ChunkSum, (size_t) x.count * search.chunks);
	search.leaders = NEW(run->arena, Leaders, (size_t) x.count * parts);
	for (int i = 0; i < x.count * parts; i++)
		search.leaders[i] = new_leaders(vocabulary, wanted[i / parts].count, run->arena);
	pool_run(run->threads, search.division.row_parts * parts, search_share, &search);
	pool_run(run->threads, x.count, conclude_row, &search);
	run_release(run, mark);
}

Rows
vocabulary_logits(Run *run, const Vocabulary *vocabulary, Rows x)
{
	Rows logits = linear(run, &vocabulary->projection, x, ACTIVATION_NONE);

	for (int row = 0; row < x.count; row++)
	{
		ArenaMark mark = arena_mark(run->arena);
		Leaders leaders = new_leaders(vocabulary, RECOMPUTED_LOGITS, run->arena);
		float common = common_logit(vocabulary, row_at(x, row));

		for (int i = 0; i < logits.width; i++)
			row_at(logits, row)[i] += common;
		offer_all(&leaders, row_at(logits, row), 0, logits.width);
		recompute(vocabulary, row_at(x, row), &leaders, run->arena);
		for (int i = 0; i < leaders.count; i++)
			row_at(logits, row)[leaders.scores[i].token] = leaders.scores[i].logit;
		run_release(run, mark);
	}
	return logits;
}
