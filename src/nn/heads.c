/* Norms, rotations and scales that apply head by head. */
#include "nn/heads.h"

#include <math.h>

#include "kernel/kernels.h"
#include "kernel/pool.h"

#define TURNED_ROWS_A_TASK 32

void
normalize_heads(const StackShape *shape, const Norm *norm, Rows x)
{
	for (int row = 0; norm->kind != NORM_NONE && row < x.count; row++)
		for (float *head = row_at(x, row); head < row_at(x, row) + x.width;
			 head += shape->head_size)
			kernels->normalize(head, shape->head_size, false, norm->epsilon, norm->gain, NULL,
							   head);
}

Rows
rotary_angles(Run *run, const StackShape *shape, const Layout *layout)
{
	Rows angles = rows_input(run, layout->rows, shape->head_size);
	int half = shape->head_size / 2;

	for (int row = 0; row < angles.count; row++)
		for (int i = 0; i < half; i++)
		{
			float angle = (float) layout->positions[row] * shape->rotary_frequencies[i];

			row_at(angles, row)[i] = cosf(angle);
			row_at(angles, row)[half + i] = sinf(angle);
		}
	return angles;
}

typedef struct Turning
{
	Rows x;
	int head_size;
	Rows angles;
	const int *indexes;
	int task_rows;
} Turning;

static void
turn_head(float *restrict low, float *restrict high, const float *restrict angle, int half)
{
	for (int i = 0; i < half; i++)
	{
		float turned = low[i] * angle[i] - high[i] * angle[half + i];

		high[i] = high[i] * angle[i] + low[i] * angle[half + i];
		low[i] = turned;
	}
}

static void
turn_some(void *argument, int task, Arena *scratch)
{
	const Turning *job = argument;
	int half = job->head_size / 2;
	bool shared = job->angles.width == job->head_size;
	int end = LESSER((task + 1) * job->task_rows, job->x.count);

	(void) scratch;
	for (int row = task * job->task_rows; row < end; row++)
		for (int at = 0; job->indexes[row] >= 0 && at < job->x.width; at += job->head_size)
			turn_head(row_at(job->x, row) + at, row_at(job->x, row) + at + half,
					  row_at(job->angles, job->indexes[row]) + (shared ? 0 : at), half);
}

void
turn_heads(Run *run, Rows x, int head_size, Rows angles, const int *indexes)
{
	Turning job = {x, head_size, angles, indexes,
				   rows_a_task(x.count, TURNED_ROWS_A_TASK, run->threads)};

	pool_run(run->threads, CEIL_DIV(x.count, job.task_rows), turn_some, &job);
}

static void
scale_queries(Rows queries, const float *gains, const Attendance *who, int keys, float reference,
			  int head_size)
{
	int seen = keys;

	for (int key = 0; who->ignored && key < keys; key++)
		seen -= who->ignored[key];

	float factor = logf((float) GREATER(seen, 1)) / logf(reference);

	for (int row = 0; row < who->span.query_count; row++)
	{
		float *query = row_at(queries, who->span.query_first + row);

		for (int head = 0; head * head_size < queries.width; head++, query += head_size)
			for (int i = 0; i < head_size; i++)
				query[i] *= factor * gains[head];
	}
}

/* The kept rows are the future, which does not count. */
void
scale_by_length(Rows queries, const float *gains, const StackShape *shape, const Batch *batch,
				const Layout *layout)
{
	for (const Attendance *who = layout->self.items; who < layout->self.items + layout->self.count;
		 who++)
		scale_queries(queries, gains, who,
					  who->span.key_count - batch->sequences[who->sequence].keep,
					  shape->length_reference, shape->head_size);
}

void
scale_by_group_size(Rows queries, const float *gains, const StackShape *shape, const Layout *layout)
{
	for (int i = 0; i < layout->group.count; i++)
		scale_queries(queries, gains, &layout->group.items[i],
					  layout->group.items[i].span.key_count, shape->group_length_reference,
					  shape->head_size);
}

/* Adds one row's reading of each head's signal, turned back by its distance from the present. */
static void
add_reading(const StackShape *shape, Rows signal, const float *row, int distance, float *sums)
{
	int half = shape->head_size / 2;
	float size =
		sqrtf(kernels->dot(row, row, shape->width) / (float) shape->width + shape->epsilon);
	float clock[2][MAX_HEAD_SIZE / 2];

	for (int i = 0; i < half; i++)
	{
		clock[0][i] = cosf((float) distance * shape->phase_frequencies[i]);
		clock[1][i] = sinf((float) distance * shape->phase_frequencies[i]);
	}
	for (int head = 0; head < shape->heads; head++, sums += shape->head_size)
	{
		float reading = kernels->dot(row, row_at(signal, head), shape->width) / size;

		for (int i = 0; i < half; i++)
		{
			sums[i] += reading * clock[0][i];
			sums[half + i] += reading * clock[1][i];
		}
	}
}

/* The direction of 1 + sum / count, for each pair; a pair of frequency 0 is not turned. */
static void
to_directions(const StackShape *shape, int count, float *sums)
{
	int half = shape->head_size / 2;

	for (int head = 0; head < shape->heads; head++, sums += shape->head_size)
		for (int i = 0; i < half; i++)
		{
			float real = 1 + sums[i] / (float) count;
			float imaginary = sums[half + i] / (float) count;
			float length = hypotf(real, imaginary);
			bool turned = length > 0 && shape->phase_frequencies[i] != 0;

			sums[i] = turned ? real / length : 1;
			sums[half + i] = turned ? imaginary / length : 0;
		}
}

Rows
series_phases(Run *run, const StackShape *shape, Rows signal, Rows x, const Batch *batch)
{
	Rows phases = rows_input(run, batch->count, shape->heads * shape->head_size);

	for (int i = 0, first = 0; i < batch->count; first += batch->sequences[i++].rows)
	{
		const Sequence *sequence = &batch->sequences[i];
		int end = sequence->history_first + sequence->history_rows;
		int count = 0;

		for (int row = sequence->history_first; row < end; row++)
			if (!sequence->ignored || !sequence->ignored[row])
			{
				add_reading(shape, signal, row_at(x, first + row), end - row, row_at(phases, i));
				count++;
			}
		to_directions(shape, GREATER(count, 1), row_at(phases, i));
		check_cancel();
	}
	return phases;
}

const int *
phase_owners(Arena *arena, const Batch *batch, const Layout *layout)
{
	int *owners = NEW(arena, int, layout->rows);

	for (int row = 0; row < layout->rows; row++)
	{
		const Attendance *who = &layout->group.items[row];

		owners[row] =
			who->first_query < batch->sequences[who->sequence].history_first ? -1 : who->sequence;
	}
	return owners;
}
