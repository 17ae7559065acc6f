/*
 * How far fast precision is from exact on real text. Usage: perplexity FOLDER < lines
 * For an encoder-decoder, a line is a source, a tab and its target. Prints the tokens, both
 * perplexities, the mean divergence of fast from exact, and how often their best tokens agree.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../test/unit/fixture.h"
#include "text/scores.h"

typedef struct Example
{
	TokenIds source;
	TokenIds target; /* each but the first is predicted */
} Example;

typedef struct Tally
{
	int tokens;
	int agreements;
	double exact_loss;
	double fast_loss;
	double divergence;
} Tally;

static Example
read_example(PackedModel packed, const char *line, Arena *arena)
{
	const LanguageModel *model = packed.model->language;
	Bytes first = {line, strcspn(line, "\t\n")};
	TokenIds source = tokenizer_encode_input(packed.tokenizer, first, arena);

	if (!model->encoder)
		return (Example){.target = source};

	const char *rest = line + first.size + (line[first.size] == '\t');
	TokenIds answer =
		tokenizer_encode_input(packed.tokenizer, (Bytes){rest, strcspn(rest, "\t\n")}, arena);
	int *ids = NEW(arena, int, answer.count + 1);

	ids[0] = model->settings.start_token;
	memcpy(ids + 1, answer.ids, answer.count * sizeof(int));
	return (Example){source, {ids, answer.count + 1}};
}

/* Through the cache, whose rounding is part of fast precision. */
static Rows
logits_of(const LanguageModel *model, Example example, Run *run)
{
	int slot_count = example.source.count + example.target.count;
	int *slots = NEW(run->arena, int, slot_count);
	Sequence sequence = {.rows = example.target.count - 1,
						 .slots = slots + example.source.count,
						 .memory_count = example.source.count,
						 .memory_slots = slots};
	Batch batch = {.sequences = &sequence,
				   .count = 1,
				   .cache = kv_cache_create(run->arena, &model->decoder.stack, slot_count)};

	for (int i = 0; i < slot_count; i++)
		slots[i] = i;
	if (model->encoder)
		kv_cache_remember(run, batch.cache, language_encode(run, model, example.source), slots);
	return vocabulary_logits(run, &model->vocabulary,
							 language_decode(run, model, example.target.ids, &batch));
}

static void
compare(Tally *tally, Rows exact, Rows fast, TokenIds target)
{
	for (int row = 0; row < exact.count; row++, tally->tokens++)
	{
		const float *p = row_at(exact, row);
		const float *q = row_at(fast, row);
		float p_total = log_sum_exp(p, exact.width);
		float q_total = log_sum_exp(q, fast.width);
		TokenScore p_best, q_best;

		highest_scores(p, exact.width, &p_best, 1);
		highest_scores(q, fast.width, &q_best, 1);
		tally->agreements += p_best.token == q_best.token;
		tally->exact_loss += p_total - p[target.ids[row + 1]];
		tally->fast_loss += q_total - q[target.ids[row + 1]];
		for (int i = 0; i < exact.width; i++)
			tally->divergence += expf(p[i] - p_total) * ((p[i] - p_total) - (q[i] - q_total));
	}
}

static void
print_tally(const Tally *tally)
{
	printf("%d %.4f %.4f %.5f %.4f\n", tally->tokens, exp(tally->exact_loss / tally->tokens),
		   exp(tally->fast_loss / tally->tokens), tally->divergence / tally->tokens,
		   (double) tally->agreements / tally->tokens);
}

int
main(int count, char **arguments)
{
	if (count != 2)
		fail(FAULT_ARGUMENT, "usage: perplexity FOLDER < lines");

	Arena *arena = arena_create(NO_LIMIT);
	Source *source = checkpoint_open_folder(arguments[1], arena);
	PackedModel exact = pack_model(source, PRECISION_EXACT, arena);
	PackedModel fast = pack_model(source, PRECISION_FAST, arena);
	Run run = {.arena = arena, .threads = 1, .memory = NO_LIMIT};
	Tally tally = {0};
	char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0)
	{
		ArenaMark mark = arena_mark(arena);
		Example example = read_example(exact, line, arena);

		if (example.target.count > 1)
			compare(&tally, logits_of(exact.model->language, example, &run),
					logits_of(fast.model->language, example, &run), example.target);
		arena_release(arena, mark);
	}
	print_tally(&tally);
	free(line);
	arena_destroy(arena);
	return 0;
}
