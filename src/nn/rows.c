/* Allocating, viewing and gathering rows, and keeping the tape. */
#include "nn/rows.h"

#include <string.h>

#include "nn/tape.h"

static Rows
with_gradient(Run *run, Rows rows)
{
	size_t elements = rows.count * rows.stride;

	if (!run->tape || rows.gradient)
		return rows;
	rows.gradient = NEW(run->arena, float, elements);
	rows.unwritten = NEW(run->arena, Unwritten, 1);
	*rows.unwritten = (Unwritten){rows.gradient, elements};
	return rows;
}

Rows
rows_new(Run *run, int count, int width)
{
	return with_gradient(run,
						 rows_over(NEW(run->arena, float, (size_t) count *width), count, width));
}

void
rows_open_gradient(Rows rows)
{
	if (!rows.unwritten)
		return;
	memset(rows.unwritten->gradient, 0, rows.unwritten->elements * sizeof(float));
	rows.unwritten->elements = 0;
}

bool
rows_claim_gradient(Rows rows)
{
	bool whole = rows.unwritten && rows.unwritten->elements == (size_t) rows.count * rows.width;

	if (whole)
		rows.unwritten->elements = 0;
	rows_open_gradient(rows);
	return whole;
}

Rows
rows_input(Run *run, int count, int width)
{
	return rows_over(NEW_ZEROED(run->arena, float, (size_t) count *width), count, width);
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

	addend.data = NEW(run->arena, float, addend.count *addend.stride);
	return with_gradient(run, addend);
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
