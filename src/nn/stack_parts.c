/*
 * Gives each thread its own sequences to take through all the layers. The threads then neither
 * wait for each other nor pass rows between their caches, which is slow across chiplets.
 */
#include "nn/stack.h"

#include <string.h>

#include "kernel/pool.h"

/* Parts are used if none has more than this share of an even part's rows. */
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
	Part items[MAX_THREADS];
	Rows out;
} Parts;

/* Cuts between groups, as near to even shares of the rows as it can. */
static bool
divide(Parts *parts, Rows x, const Batch *batch, int *kept)
{
	int count = parts->run->threads, sequence = 0, row = 0;

	for (int i = 0; i < count; i++)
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
		if (part->x.count == 0 || part->x.count > UNEVENNESS * x.count / count)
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
	Rows kept = stack_run_together(&run, parts->stack, part->x, &part->batch);

	for (int row = 0; row < kept.count; row++)
		memcpy(row_at(parts->out, part->first_kept + row), row_at(kept, row),
			   kept.width * sizeof(float));
}

Rows
stack_run(Run *run, const Stack *stack, Rows x, const Batch *batch)
{
	Parts parts;
	int kept = 0;

	parts.run = run;
	parts.stack = stack;

	/* Each part would project all of a shared memory. */
	if (run->threads == 1 || x.count < run->threads * ROWS_WORTH_A_THREAD || run->tape ||
		run->probe || batch->memory.count > 0 || !divide(&parts, x, batch, &kept))
		return stack_run_together(run, stack, x, batch);
	parts.out = rows_new(run, kept, x.width);
	pool_run(run->threads, run->threads, run_part, &parts);
	return parts.out;
}
