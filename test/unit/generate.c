/* Every text family and way of decoding, against what transformers gave for the fixtures. */
#include <math.h>

#include "base/random.h"
#include "check.h"
#include "fixture.h"
#include "text/attention_map.h"

#define AMPLE_MEMORY (64 << 20)

static Arena *arena;

typedef struct Fixture
{
	const char *name;
	Source *source;
	const json_t *expected;
} Fixture;

static Run
new_run(int threads, size_t memory)
{
	return (Run){.arena = arena, .threads = threads, .memory = memory};
}

static TokenIds
ids_of(const json_t *object, const char *key)
{
	const json_t *list = config_get(object, key);
	int *ids = NEW(arena, int, json_array_size(list));

	for (size_t i = 0; i < json_array_size(list); i++)
		ids[i] = (int) json_integer_value(json_array_get(list, i));
	return (TokenIds){ids, (int) json_array_size(list)};
}

static double
number_at(const json_t *object, const char *key, int index)
{
	return json_number_value(json_array_get(config_get(object, key), index));
}

static bool
same_ids(TokenIds a, TokenIds b)
{
	return a.count == b.count && memcmp(a.ids, b.ids, a.count * sizeof(int)) == 0;
}

static void
test_searches(const Fixture *fixture, const LanguageModel *model)
{
	const json_t *cases = config_get(fixture->expected, "searches");
	int count = (int) json_array_size(cases);
	GenerationRequest *requests = NEW(arena, GenerationRequest, count);
	GenerationResult *results = NEW(arena, GenerationResult, count);
	Run run = new_run(1, AMPLE_MEMORY);
	int equal = 0;

	for (int i = 0; i < count; i++)
	{
		const json_t *item = json_array_get(cases, i);
		GenerationSettings *settings = arena_copy(arena, &model->settings, 1, sizeof(*settings));

		generation_settings_read(settings, config_get(item, "settings"),
								 model->vocabulary.rows.count, arena);
		requests[i] = (GenerationRequest){
			.input = ids_of(item, "ids"),
			.settings = settings,
			.max_tokens = config_int(item, "max_tokens", REQUIRED, 1, INT_MAX),
		};
	}
	generate(model, requests, count, results, &run);
	for (int i = 0; i < count; i++)
		if (same_ids(results[i].output, ids_of(json_array_get(cases, i), "output")))
			equal++;
		else
			printf("# search %d differs\n", i);
	check(count > 0 && equal == count, "%s: %d of %d searches equal transformers'", fixture->name,
		  equal, count);
}

static void
test_logits(const Fixture *fixture, const LanguageModel *model)
{
	const json_t *item = json_array_get(config_get(fixture->expected, "first_steps"), 0);
	TokenIds best = ids_of(item, "best");
	Run run = new_run(1, AMPLE_MEMORY);
	BestTokens ours = likeliest_tokens(model, ids_of(item, "ids"), best.count, &run);
	bool close = ours.count == best.count;

	for (int i = 0; close && i < best.count; i++)
		close = ours.best[i].token == best.ids[i] &&
				fabs(ours.best[i].logit - number_at(item, "logits", i)) < 1e-4 &&
				fabs(expf(ours.best[i].logit - ours.log_total) -
					 number_at(item, "probabilities", i)) < 2e-5;
	check(close, "%s: the likeliest tokens, logits and probabilities", fixture->name);
}

/* Inputs of all lengths with a common start, some repeated, searched and sampled in every way. */
static GenerationRequest *
mixed_requests(int count)
{
	GenerationRequest *requests = NEW(arena, GenerationRequest, count);
	Random random = {1};

	for (int i = 0; i < count; i++)
	{
		int length = 24 + (int) random_below(&random, 50);
		int *ids = NEW(arena, int, length);

		for (int at = 0; at < length; at++)
			ids[at] = 4 + (at < 20 ? at : (int) random_below(&random, 180));
		requests[i] = (GenerationRequest){
			.input = {ids, i % 8 == 7 && i < count / 2 ? 1 + i / 2 : length},
			.beams = i % 3 == 0 ? 2 + i % 5 : 1,
			.max_tokens = 1 + (int) random_below(&random, 120),
			.sampling = {i % 3 == 1 ? 1.5 : 0, i % 2 ? 20 : 0, i % 4 ? 1 : 0.9, i},
		};
		if (i % 10 == 9)
			requests[i] = requests[i - 2];
	}
	return requests;
}

static void
test_independence(const Fixture *fixture, const LanguageModel *model)
{
	enum
	{
		COUNT = 48
	};
	GenerationRequest *requests = mixed_requests(COUNT);
	GenerationResult alone[COUNT], together[COUNT];
	Run runs[] = {new_run(1, AMPLE_MEMORY), new_run(3, AMPLE_MEMORY), new_run(1, 320 << 10)};
	int differences = 0;

	for (int i = 0; i < COUNT; i++)
		generate(model, &requests[i], 1, &alone[i], &runs[0]);

	/* The second half has no short inputs, so its prompts share their start. */
	for (int first = 0; first < COUNT; first += COUNT / 2)
		for (Run *run = runs; run < runs + COUNT_OF(runs); run++)
		{
			generate(model, requests + first, COUNT - first, together + first, run);
			for (int i = first; i < COUNT; i++)
				differences += !same_ids(alone[i].output, together[i].output);
		}
	check(differences == 0, "%s: the same alone, in a batch, on threads and short of memory (%d)",
		  fixture->name, differences);
}

/* Room is kept for short outputs, so these endless ones overflow the cache and start again. */
static void
test_restarts(const LanguageModel *model)
{
	GenerationSettings endless = model->settings;
	GenerationRequest *requests = mixed_requests(6);
	GenerationResult ample[6], scarce[6];
	Run runs[] = {new_run(1, AMPLE_MEMORY), new_run(1, 320 << 10)};
	bool same = true;

	endless.end_tokens.count = 0;
	for (int i = 0; i < COUNT_OF(ample); i++)
		requests[i] = (GenerationRequest){requests[i].input, &endless, .max_tokens = 400};
	generate(model, requests, COUNT_OF(ample), ample, &runs[0]);
	generate(model, requests, COUNT_OF(ample), scarce, &runs[1]);
	for (int i = 0; i < COUNT_OF(ample); i++)
		same &= same_ids(ample[i].output, scarce[i].output) && scarce[i].reached_limit &&
				scarce[i].output.count == 400;
	check(same, "requests that outgrow the cache together finish one after another");
}

/* What temperature, top_k and top_p make of the logits, which are sorted. */
static void
expected_chances(const BestTokens *tokens, Sampling sampling, double *chances)
{
	int count = sampling.top_k > 0 ? sampling.top_k : tokens->count;
	double total = 0;
	double kept = 0;
	int nucleus = 0;

	for (int i = 0; i < count; i++)
		total += exp(tokens->best[i].logit / sampling.temperature);
	for (; nucleus < count && kept < sampling.top_p * total; nucleus++)
		kept += exp(tokens->best[nucleus].logit / sampling.temperature);
	for (int i = 0; i < nucleus; i++)
		chances[tokens->best[i].token] = exp(tokens->best[i].logit / sampling.temperature) / kept;
}

static void
test_sampling(const LanguageModel *model, Sampling sampling)
{
	enum
	{
		DRAWS = 6000
	};
	int size = model->vocabulary.rows.count;
	TokenIds input = {(const int[]){50, 60}, 2};
	GenerationRequest *requests = NEW(arena, GenerationRequest, DRAWS);
	GenerationResult *results = NEW(arena, GenerationResult, DRAWS);
	double *chances = NEW_ZEROED(arena, double, size);
	int *drawn = NEW_ZEROED(arena, int, size);
	Run run = new_run(1, AMPLE_MEMORY);
	BestTokens all = likeliest_tokens(model, input, size, &run);
	double chi_square = 0;
	int possible = 0;

	expected_chances(&all, sampling, chances);
	for (sampling.seed = 0; sampling.seed < DRAWS; sampling.seed++)
		requests[sampling.seed] = (GenerationRequest){input, .max_tokens = 1, .sampling = sampling};
	generate(model, requests, DRAWS, results, &run);
	for (int i = 0; i < DRAWS; i++)
		drawn[results[i].output.ids[0]]++;
	for (int token = 0; token < size; token++)
		if (drawn[token] > 0 || chances[token] > 0)
		{
			chi_square += pow(drawn[token] - DRAWS * chances[token], 2) / (DRAWS * chances[token]);
			possible++;
		}
	check(possible > 1 && chi_square < possible + 5 * sqrt(2.0 * possible),
		  "temperature %g, top_k %d, top_p %g: chi-square %.1f over %d tokens",
		  sampling.temperature, sampling.top_k, sampling.top_p, chi_square, possible);
}

static void
test_texts(const Fixture *fixture, const LanguageModel *model, const Tokenizer *tokenizer)
{
	const json_t *item;
	size_t index;

	json_array_foreach(config_get(fixture->expected, "completions"), index, item)
	{
		const char *prompt = config_string(item, "prompt", NULL);
		const char *text = config_string(item, "text", NULL);
		Completion completion = {{.text = {prompt, strlen(prompt)}}, .max_tokens = 12};
		AttentionFilter filter = {model->encoder ? ATTENTION_ENCODER : ATTENTION_DECODER, 1, 2};
		Run run = new_run(1, AMPLE_MEMORY);
		AttentionMap map = text_attention(model, tokenizer, completion.prompt.text, filter, &run);
		const AttentionRow *last = &map.rows[map.count - 1];
		bool close = last->key_count == ids_of(item, "ids").count;

		for (int key = 0; close && key < last->key_count; key++)
			close = fabs(last->weights[key] - number_at(item, "last_query", key)) < 2e-5;
		check(close, "%s: attention in \"%s\"", fixture->name, prompt);

		/* transformers shows broken characters as U+FFFD, which here is the host's job. */
		if (strstr(text, "\xEF\xBF\xBD"))
			continue;
		complete_prompts(model, tokenizer, &completion, 1, &run, arena_nested(arena));
		check(completion.output.size == strlen(text) &&
				  memcmp(completion.output.data, text, strlen(text)) == 0,
			  "%s: \"%s\" goes on \"%.*s\"", fixture->name, prompt, (int) completion.output.size,
			  completion.output.data);
	}
}

static void
test_family(const char *name)
{
	const char *folder = arena_printf(arena, "test/fixtures/%s", name);
	json_t *expected = json_load_file(arena_printf(arena, "%s/expected.json", folder), 0, NULL);
	Fixture fixture = {name, checkpoint_open_folder(folder, arena), expected};
	PackedModel exact = pack_model(fixture.source, PRECISION_EXACT, arena);
	const LanguageModel *fast = pack_model(fixture.source, PRECISION_FAST, arena).model->language;

	test_searches(&fixture, exact.model->language);
	test_logits(&fixture, exact.model->language);
	test_texts(&fixture, exact.model->language, exact.tokenizer);
	test_independence(&fixture, fast);
	if (strcmp(name, "llama") == 0)
	{
		const Sampling samplings[] = {
			{3, 0, 1, 0}, {2, 5, 1, 0}, {2, 0, 0.7, 0}, {4, 40, 0.5, 0}, {4, 200, 0.9, 0}};

		for (int i = 0; i < COUNT_OF(samplings); i++)
			test_sampling(exact.model->language, samplings[i]);
		test_restarts(fast);
	}
	json_decref(expected);
}

int
main(void)
{
	static const char *const families[] = {"marian", "marian_two_vocabularies",
										   "t5",	 "flan_t5",
										   "bart",	 "m2m100",
										   "nllb",	 "gpt2",
										   "llama",	 "llama2",
										   "qwen2",	 "qwen3"};

	for (int i = 0; i < COUNT_OF(families); i++)
	{
		arena = arena_create(NO_LIMIT);
		test_family(families[i]);
		arena_destroy(arena);
	}
	return checks_done();
}
