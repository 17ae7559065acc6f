/*
 * softmax(Q K^T * scale + bias) V. A few queries read their keys where they lie; many first
 * gather one head's keys into a matrix. The choice depends on the sequence alone, so a result
 * does not depend on the batch.
 */
#include "nn/attention.h"

#include <math.h>
#include <string.h>

#include "format/source.h"
#include "kernel/kernels.h"
#include "kernel/pool.h"
#include "nn/kv_cache.h"

#define QUERY_BLOCK 16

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
	if (input->unprojected)
		return (KeyRows){rows, attendance->span.key_count, false, 0, shape->width, shape->heads};
	return (KeyRows){
		.rows = rows,
		.count = attendance->span.key_count,
		.bfloat16 = input->cache && input->cache->bfloat16,
		.value_offset = (size_t) shape->kv_heads * shape->head_size,
		.head_size = shape->head_size,
		.heads_per_key = shape->heads / shape->kv_heads,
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

static void
add_relative_bias(const Visit *visit, int head, int query, float *restrict scores, int count)
{
	int reach = visit->job->input->stack->shape.relative_max_distance;
	const float *restrict bias = visit->job->bias + (size_t) head * (2 * reach + 1) + reach;
	const int *positions = visit->attendance->positions;
	int place = place_of(visit, query);
	int near_from = GREATER(place - reach, 0);
	int near_to = LESSER(place + reach + 1, count);

	for (int key = 0; positions && key < count; key++)
		scores[key] += bias[LESSER(GREATER(positions[key] - positions[place], -reach), reach)];
	if (positions)
		return;
	for (int key = 0; key < near_from; key++)
		scores[key] += bias[-reach];
	for (int key = near_from; key < near_to; key++)
		scores[key] += bias[key - place];
	for (int key = near_to; key < count; key++)
		scores[key] += bias[reach];
}

/*
 * Turns one query's scores into weights, with zeros from its last key up to `padded`. T5, which
 * alone has a bias, has a scale of 1.
 */
static void
weigh(const Visit *visit, int head, int query, float *scores, int padded)
{
	const AttentionJob *job = visit->job;
	const Attendance *attendance = visit->attendance;
	int count = visible_keys(visit, query);

	if (job->bias)
		add_relative_bias(visit, head, query, scores, count);
	for (int key = 0; attendance->ignored && key < count; key++)
		if (attendance->ignored[key])
			scores[key] = -0x1p120f; /* finite, so that ignoring every key weighs them equally */
	for (int key = count; key < padded; key++)
		scores[key] = -INFINITY;
	kernels->softmax(scores, padded, job->input->stack->shape.attention_scale);
	if (job->probe)
		job->probe->see(job->probe,
						&(AttentionRow){job->input->kind, job->input->layer, head,
										attendance->sequence, attendance->first_query + query,
										scores, count});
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
		for (int head = first_head; head < first_head + heads; head++)
		{
			float *weights = scores + (size_t) (head - first_head) * keys.count;

			weigh(visit, head, query, weights, keys.count);
			kernels->mix_values(&keys, weights, head, out + (size_t) head * keys.head_size);
		}
	}
}

/* keys_by_column: [head_size, stride], zero past the last key. values: [keys, head_size]. */
static void
gather_head(const KeyRows *keys, int kv_head, float *keys_by_column, size_t stride, float *values)
{
	Dtype dtype = keys->bfloat16 ? DTYPE_BF16 : DTYPE_F32;
	size_t size = keys->head_size;
	size_t element = dtype_size(dtype);

	/* The keys pass through `values` on their way to being transposed. */
	for (int key = 0; key < keys->count; key++)
		widen_to_float(dtype, (const char *) keys->rows[key] + kv_head * size * element, size,
					   values + key * size);
	kernels->transpose(values, keys->count, keys->head_size, size, keys_by_column, stride);
	for (int key = 0; key < keys->count; key++)
		widen_to_float(
			dtype, (const char *) keys->rows[key] + (keys->value_offset + kv_head * size) * element,
			size, values + key * size);
}

static void
attend_by_block(const Visit *visit, int first_head, int heads)
{
	const AttentionSpan *span = &visit->attendance->span;
	Rows queries = visit->job->input->queries;
	Rows out = visit->job->out;
	int size = visit->keys.head_size;
	size_t stride = ROUND_UP(span->key_count, WIDEST_VECTOR);
	float *keys = NEW_ZEROED(visit->scratch, float, size *stride);
	float *values = NEW(visit->scratch, float, size *stride);
	float *scores = NEW(visit->scratch, float, QUERY_BLOCK *stride);

	for (int head = first_head; head < first_head + heads; head++)
	{
		size_t column = (size_t) head * size;

		if (head == first_head || head % visit->keys.heads_per_key == 0)
			gather_head(&visit->keys, head / visit->keys.heads_per_key, keys, stride, values);
		for (int first = 0; first < span->query_count; first += QUERY_BLOCK)
		{
			int rows = LESSER(QUERY_BLOCK, span->query_count - first);
			int row = span->query_first + first;
			int seen = visible_keys(visit, first + rows - 1);
			int padded = ROUND_UP(seen, kernels->lanes);

			kernels->multiply_floats(&(FloatProduct){rows, padded, size,
													 row_at(queries, row) + column, queries.stride,
													 1, keys, stride, scores, stride, false});
			for (int i = 0; i < rows; i++)
				weigh(visit, head, first + i, scores + i * stride, padded);
			kernels->multiply_floats(&(FloatProduct){rows, size, seen, scores, stride, 1, values,
													 size, row_at(out, row) + column, out.stride,
													 false});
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
		.out = rows_new(run, input->queries.count, input->queries.width),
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
