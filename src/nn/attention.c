/*
 * softmax(Q K^T * scale + bias) V. A few queries read their keys where they lie; many first
 * gather one head's keys into a matrix. The choice depends on the sequence alone, so a result
 * does not depend on the batch.
 */
#include "nn/attention.h"

#include "kernel/kernels.h"
#include "kernel/pool.h"
#include "nn/kv_cache.h"

/* Multiply-adds below which waking another thread costs more than it saves. */
#define WORK_WORTH_A_THREAD (48 << 10)

typedef struct AttentionJob
{
	const AttentionInput *input;
	Rows out;
	Probe *probe;
	bool causal;
	const float *bias;
	int attendances_per_task;
	int head_parts;
} AttentionJob;

/* One attendance, with its keys found. */
typedef struct Visit
{
	const AttentionJob *job;
	const Attendance *attendance;
	KeyRows keys;
	Arena *scratch;
} Visit;

static KeyRows
find_keys(const AttentionInput *input, const Attendance *attendance, Arena *scratch)
{
	const StackShape *shape = &input->stack->shape;
	const void **rows = NEW(scratch, const void *, attendance->span.key_count);

	for (int key = 0; key < attendance->span.key_count; key++)
	{
		int at = attendance->listed ? attendance->listed[key] : attendance->span.key_first + key;

		rows[key] = input->cache ? kv_cache_row(input->cache, at, input->layer)
								 : row_at(input->keys_values, at);
	}
	return (KeyRows){
		.rows = rows,
		.count = attendance->span.key_count,
		.bfloat16 = input->cache && input->cache->bfloat16,
		.value_offset = input->unprojected ? 0 : (size_t) shape->kv_heads * input->key_size,
		.key_size = input->key_size,
		.value_size = input->value_size,
		.heads_per_key = input->unprojected ? shape->heads : shape->heads / shape->kv_heads,
	};
}

/* A query's own place among the keys, in self-attention. */
static int
place_of(const Visit *visit, int query)
{
	return visit->attendance->span.key_count - visit->attendance->span.query_count + query;
}

static int
visible_keys(const Visit *visit, int query)
{
	return visit->job->causal ? place_of(visit, query) + 1 : visit->attendance->span.key_count;
}

/* The head's bias at no distance. T5, which alone has one, has a scale of 1. */
static const float *
bias_of(const Visit *visit, int head, int reach)
{
	return visit->job->bias ? visit->job->bias + (size_t) head * (2 * reach + 1) + reach : NULL;
}

static void
add_bias_by_place(const Visit *visit, int head, int query, float *restrict scores, int count)
{
	int reach = relative_reach(&visit->job->input->stack->shape);
	const float *restrict bias = bias_of(visit, head, reach);
	int place = place_of(visit, query);
	int near_from = GREATER(place - reach, 0);
	int near_to = LESSER(place + reach + 1, count);

	for (int key = 0; key < near_from; key++)
		scores[key] += bias[-reach];
	for (int key = near_from; key < near_to; key++)
		scores[key] += bias[key - place];
	for (int key = near_to; key < count; key++)
		scores[key] += bias[reach];
}

/* Some queries' scores or weights: that of query first + i for a key is data[key * step + i]. */
typedef struct Scores
{
	float *data;
	size_t step;
	int head;
	int first;
	int queries;
	int keys;
} Scores;

/* What a sequence with gaps needs: a bias by position, or keys ignored. */
static void
mind_gaps(const Visit *visit, Scores scores)
{
	int reach = relative_reach(&visit->job->input->stack->shape);
	const float *bias = bias_of(visit, scores.head, reach);
	const int *positions = visit->attendance->positions;
	const bool *ignored = visit->attendance->ignored;

	for (int key = 0; bias && positions && key < scores.keys; key++)
		for (int i = 0; i < scores.queries; i++)
		{
			int distance = positions[key] - positions[place_of(visit, scores.first + i)];

			scores.data[key * scores.step + i] += bias[LESSER(GREATER(distance, -reach), reach)];
		}

	/* Finite, so that ignoring every key weighs them equally. */
	for (int key = 0; ignored && key < scores.keys; key++)
		for (int i = 0; ignored[key] && i < scores.queries; i++)
			scores.data[key * scores.step + i] = -0x1p120f;
}

static void
show_weights(const Visit *visit, Scores weights)
{
	const AttentionJob *job = visit->job;

	for (int i = 0; job->probe && i < weights.queries; i++)
	{
		ArenaMark mark = arena_mark(visit->scratch);
		int count = visible_keys(visit, weights.first + i);
		float *row = NEW(visit->scratch, float, count);

		kernels->transpose(weights.data + i, count, 1, weights.step, row, count);
		job->probe->see(job->probe,
						&(AttentionRow){job->input->kind, job->input->layer, weights.head,
										visit->attendance->sequence,
										visit->attendance->first_query + weights.first + i, row,
										count});
		arena_release(visit->scratch, mark);
	}
}

static void
attend_by_query(const Visit *visit, int first_head, int heads)
{
	const AttentionSpan *span = &visit->attendance->span;
	KeyRows keys = visit->keys;
	float *scores = NEW(visit->scratch, float, (size_t) heads *keys.count);

	for (int query = 0; query < span->query_count; query++)
	{
		int row = span->query_first + query;
		float *out = row_at(visit->job->out, row);

		keys.count = visible_keys(visit, query);
		kernels->score_keys(&keys, row_at(visit->job->input->queries, row), first_head, heads,
							scores);
		for (int i = 0; i < heads; i++)
		{
			float *own = scores + (size_t) i * keys.count;

			if (visit->job->bias && !visit->attendance->positions)
				add_bias_by_place(visit, first_head + i, query, own, keys.count);
			mind_gaps(visit, (Scores){own, 1, first_head + i, query, 1, keys.count});
		}
		kernels->softmax(scores, heads, keys.count, keys.count,
						 visit->job->input->stack->shape.attention_scale);
		for (int head = first_head; head < first_head + heads; head++)
		{
			float *weights = scores + (size_t) (head - first_head) * keys.count;

			show_weights(visit, (Scores){weights, 1, head, query, 1, keys.count});
			kernels->mix_values(&keys, weights, head, out + (size_t) head * keys.value_size);
		}
	}
}

static void
attend_by_block(const Visit *visit, int first_head, int heads)
{
	const AttentionJob *job = visit->job;
	const Stack *stack = job->input->stack;
	const AttentionSpan *span = &visit->attendance->span;
	size_t size = visit->keys.key_size, value_size = visit->keys.value_size;
	QueryBlock block = {
		.key_size = visit->keys.key_size,
		.value_size = visit->keys.value_size,
		.rounded = is_8_bit(stack_format(stack)),
		.scale = stack->shape.attention_scale,
		.causal = job->causal,
		.reach = relative_reach(&stack->shape),
		.keys = NEW(visit->scratch, float, size * span->key_count),
		.values = NEW(visit->scratch, float, value_size * span->key_count),
		.turned = NEW_ZEROED(visit->scratch, float, size *QUERY_BLOCK),
		.scores = NEW(visit->scratch, float, (size_t) (span->key_count + 1) * QUERY_BLOCK),
	};

	for (int head = first_head; head < first_head + heads; head++)
	{
		block.bias = visit->attendance->positions ? NULL : bias_of(visit, head, block.reach);
		if (head == first_head || head % visit->keys.heads_per_key == 0)
			kernels->gather_head(&visit->keys, head / visit->keys.heads_per_key, &block);
		for (int first = 0; first < span->query_count; first += QUERY_BLOCK)
		{
			int row = span->query_first + first;

			block.query_count = LESSER(QUERY_BLOCK, span->query_count - first);
			block.first_place = place_of(visit, first);
			block.key_count = visible_keys(visit, first + block.query_count - 1);

			Scores scores = {block.scores, QUERY_BLOCK,		  head,
							 first,		   block.query_count, block.key_count};

			kernels->score_block(&block, row_at(job->input->queries, row) + head * size,
								 job->input->queries.stride);
			mind_gaps(visit, scores);
			kernels->weigh_block(&block);
			show_weights(visit, scores);
			kernels->mix_block(&block, row_at(job->out, row) + head * value_size, job->out.stride);
			check_cancel();
		}
	}
}

static void
attend_share(void *argument, int index, Arena *scratch)
{
	const AttentionJob *job = argument;
	const AttentionInput *input = job->input;
	int part = index % job->head_parts;
	int first_head = input->stack->shape.heads * part / job->head_parts;
	int heads = input->stack->shape.heads * (part + 1) / job->head_parts - first_head;
	int first = index / job->head_parts * job->attendances_per_task;

	for (int i = first; i < LESSER(first + job->attendances_per_task, input->count); i++)
	{
		const Attendance *attendance = &input->attendances[i];
		ArenaMark mark = arena_mark(scratch);
		Visit visit = {job, attendance, find_keys(input, attendance, scratch), scratch};

		if (attendance->span.query_count <= FEW_QUERIES)
			attend_by_query(&visit, first_head, heads);
		else
			attend_by_block(&visit, first_head, heads);
		arena_release(scratch, mark);
	}
}

static void
record_attention(Run *run, const AttentionJob *job)
{
	const AttentionInput *input = job->input;
	AttentionSpan *spans = NEW(run->arena, AttentionSpan, input->count);
	int width = input->queries.width;

	for (int i = 0; i < input->count; i++)
		spans[i] = input->attendances[i].span;
	tape_record(run, (TapeStep){.kind = STEP_ATTENTION,
								.in = input->queries,
								.out = job->out,
								.attention = {rows_columns(input->keys_values, 0, width),
											  rows_columns(input->keys_values, width, width), spans,
											  input->count, input->stack->shape.heads,
											  input->stack->shape.attention_scale, job->causal}});
}

Rows
attend(Run *run, const AttentionInput *input)
{
	bool self = input->kind == ATTENTION_ENCODER || input->kind == ATTENTION_DECODER;
	size_t work = 0;

	for (int i = 0; i < input->count; i++)
		work += (size_t) input->attendances[i].span.query_count *
				input->attendances[i].span.key_count * input->queries.width;

	int threads = run->probe || work < WORK_WORTH_A_THREAD ? 1 : run->threads;
	AttentionJob job = {
		.input = input,
		.out = rows_new(run, input->queries.count, input->stack->shape.heads * input->value_size),
		.probe = run->probe,
		.causal = self && input->stack->shape.causal,
		.bias = self ? input->stack->relative_bias : NULL,
		.attendances_per_task = GREATER(CEIL_DIV(input->count, 4 * threads), 1),
		.head_parts = input->count < 4 * threads ? LESSER(threads, input->stack->shape.heads) : 1,
	};

	pool_run(threads, CEIL_DIV(input->count, job.attendances_per_task) * job.head_parts,
			 attend_share, &job);
	if (run->tape)
		record_attention(run, &job);
	return job.out;
}
