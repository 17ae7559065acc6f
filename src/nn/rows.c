/* Allocating, viewing and gathering rows, and keeping the tape. */
#include "nn/rows.h"

#include <string.h>

#include "nn/tape.h"

Rows
rows_new(Run *run, int count, int width)
{
	size_t elements = (size_t) count * width;

	return (Rows){NEW(run->arena, float, elements),
				  run->tape ? NEW_ZEROED(run->arena, float, elements) : NULL, count, width, width};
}

Rows
rows_input(Run *run, int count, int width)
{
	return (Rows){NEW_ZEROED(run->arena, float, (size_t) count *width), NULL, count, width, width};
}

static Rows
moved(Rows rows, size_t elements)
{
	rows.data += elements;
	if (rows.gradient)
		rows.gradient += elements;
	return rows;
}

Rows
rows_range(Rows rows, int first, int count)
{
	rows.count = count;
	return moved(rows, first * rows.stride);
}

Rows
rows_columns(Rows rows, int first, int width)
{
	rows.width = width;
	return moved(rows, first);
}

Rows
rows_for_sum(Run *run, Rows addend)
{
	if (!run->tape)
		return addend;

	size_t elements = addend.count * addend.stride;
	Rows sum = addend;

	sum.data = NEW(run->arena, float, elements);
	if (!sum.gradient)
		sum.gradient = NEW_ZEROED(run->arena, float, elements);
	return sum;
}

static void
record_gather(Run *run, Rows source, const int *indexes, Rows out)
{
	if (!run->tape)
		return;
	if (!source.gradient)
		source.gradient = tape_gradient(run->tape, source.data);
	tape_record(run,
				(TapeStep){.kind = STEP_GATHER,
						   .in = source,
						   .out = out,
						   .indexes = arena_copy(run->arena, indexes, out.count, sizeof(int))});
}

Rows
rows_gather(Run *run, Rows source, const int *indexes, int count)
{
	Rows out = rows_new(run, count, source.width);

	for (int i = 0; i < count; i++)
		memcpy(row_at(out, i), row_at(source, indexes[i]), out.width * sizeof(float));
	record_gather(run, source, indexes, out);
	return out;
}

Rows
rows_add_gathered(Run *run, Rows x, Rows source, const int *indexes)
{
	Rows out = rows_for_sum(run, x);

	for (int i = 0; i < x.count; i++)
	{
		float *restrict sum = row_at(out, i);

		if (out.data != x.data)
			memcpy(sum, row_at(x, i), x.width * sizeof(float));
		if (indexes[i] < 0)
			continue;

		const float *added = row_at(source, indexes[i]);

		for (int j = 0; j < x.width; j++)
			sum[j] += added[j];
	}
	record_gather(run, source, indexes, out);
	return out;
}

void
run_release(Run *run, ArenaMark mark)
{
	if (!run->tape)
		arena_release(run->arena, mark);
}

void
tape_record(Run *run, TapeStep step)
{
	if (!run->tape)
		return;
	step.previous = run->tape->last;
	run->tape->last = arena_copy(run->arena, &step, 1, sizeof step);
}
