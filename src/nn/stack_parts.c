/*
 * Takes a few sequences at a time through all the layers, so that their rows stay in the cache.
 * Each thread has its own parts, and neither waits for another nor passes it rows, which is slow
 * across chiplets.
 */
#include "nn/stack.h"

#include <string.h>

#include "kernel/pool.h"

/* Enough rows to hide the reading of the weights. */
#define PART_ROWS 144

/* Parts are used if no thread has more than this share of an even share of the rows. */
#define UNEVENNESS 1.12

typedef struct Part
{
	Batch batch;
	Rows x;
	int first_kept;
} Part;

typedef struct Parts
{
	const Run *run;
	const Stack *stack;
	Part *items;
	int count;
	Rows out;
} Parts;

/* Cuts between groups, as near to even shares of the rows as it can. */
static bool
divide(Parts *parts, Rows x, const Batch *batch, int *kept)
{
	int count = parts->count, threads = parts->run->threads, sequence = 0, row = 0;

	for (int i = 0, thread_start = 0; i < count; i++)
	{
		Part *part = &parts->items[i];
		int first_row = row, end = (int) ((int64_t) x.count * (i + 1) / count);

		*part = (Part){*batch, .first_kept = *kept};
		part->batch.sequences += sequence;
		for (part->batch.count = 0; sequence < batch->count; part->batch.count++, sequence++)
		{
			const Sequence *next = &batch->sequences[sequence];

			if (!next->joins_group && row + next->rows / 2 >= end)
				break;
			row += next->rows;
			*kept += kept_rows(next);
		}
		part->x = rows_range(x, first_row, row - first_row);
		if (i % (count / threads) == 0)
			thread_start = first_row;
		if (row - thread_start > UNEVENNESS * x.count / threads)
			return false;
	}
	return true;
}

static void
run_part(void *argument, int index, Arena *scratch)
{
	const Parts *parts = argument;
	const Part *part = &parts->items[index];
	Run run = {.arena = scratch, .threads = 1, .multiply = parts->run->multiply};

	if (part->x.count == 0)
		return;

	Rows kept = stack_run_together(&run, parts->stack, part->x, &part->batch);

	for (int row = 0; row < kept.count; row++)
		memcpy(row_at(parts->out, part->first_kept + row), row_at(kept, row),
			   kept.width * sizeof(float));
}

Rows
stack_run(Run *run, const Stack *stack, Rows x, const Batch *batch)
{
	/* A trainer rounds the weights anew for each part. */
	int fitting = run->multiply ? 1 : LESSER(CEIL_DIV(x.count, PART_ROWS), batch->count);
	int count = ROUND_UP(fitting, run->threads);
	int kept = 0;

	/* Each part would project all of a shared memory. */
	if (count <= 1 || x.count < run->threads * ROWS_WORTH_A_THREAD || run->tape || run->probe ||
		batch->memory.count > 0)
		return stack_run_together(run, stack, x, batch);

	Parts parts = {run, stack, NEW(run->arena, Part, count), .count = count};

	if (!divide(&parts, x, batch, &kept))
		return stack_run_together(run, stack, x, batch);
	parts.out = rows_new(run, kept, x.width);
	pool_run(run->threads, count, run_part, &parts);
	return parts.out;
}
