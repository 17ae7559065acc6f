/* Turns a batch's sequences into the spans of rows that attention works on. */
#include "nn/layout.h"

static int
query_count(const Sequence *sequence, bool kept_only)
{
	return kept_only ? kept_rows(sequence) : sequence->rows;
}

/* Each query row attends to the rows at the same index of the sequences in its group. */
static Attendances
lay_out_groups(Arena *arena, const Batch *batch, const Layout *layout)
{
	Attendances groups = {NEW_ZEROED(arena, Attendance, layout->rows), layout->rows};

	for (int first = 0, members; first < layout->self.count; first += members)
	{
		const Attendance *self = &layout->self.items[first];
		int rows = self->span.query_count;

		for (members = 1; first + members < layout->self.count; members++)
			if (!batch->sequences[self[members].sequence].joins_group)
				break;
		for (int row = 0; row < rows; row++)
		{
			int *listed = NEW(arena, int, members);
			bool *ignored = NEW(arena, bool, members);

			for (int i = 0; i < members; i++)
			{
				listed[i] = self[i].span.query_first + row;
				ignored[i] = self[i].ignored && self[i].ignored[self[i].first_query + row];
				groups.items[listed[i]] = (Attendance){.span = {listed[i], 1, 0, members},
													   .listed = listed,
													   .ignored = ignored,
													   .sequence = self[i].sequence,
													   .first_query = self[i].first_query + row};
			}
		}
	}
	return groups;
}

static void
add_sequence(Layout *layout, const Sequence *sequence, Attendance self)
{
	Attendance cross = {
		.span = {self.span.query_first, self.span.query_count, sequence->memory_first,
				 sequence->memory_count},
		.listed = sequence->memory_slots,
		.sequence = self.sequence,
		.first_query = self.first_query,
	};

	layout->self.items[layout->self.count++] = self;
	layout->cross.items[layout->cross.count++] = cross;
	for (int row = self.first_query; row < sequence->rows; row++, layout->rows++)
	{
		layout->sources[layout->rows] = self.span.key_first + row;
		layout->positions[layout->rows] =
			sequence->positions ? sequence->positions[row] : sequence->past + row;
		layout->slots[layout->rows] = sequence->slots ? sequence->slots[sequence->past + row] : 0;
	}
}

Layout
layout_batch(Arena *arena, const Batch *batch, bool kept_only)
{
	bool grouped = false;
	int rows = 0;

	for (int i = 0; i < batch->count; i++)
	{
		rows += query_count(&batch->sequences[i], kept_only);
		grouped |= batch->sequences[i].joins_group;
	}

	Layout layout = {
		.sources = NEW(arena, int, rows),
		.positions = NEW(arena, int, rows),
		.slots = NEW(arena, int, rows),
		.self.items = NEW(arena, Attendance, batch->count),
		.cross.items = NEW(arena, Attendance, batch->count),
	};

	for (int i = 0, first = 0; i < batch->count; first += batch->sequences[i++].rows)
	{
		const Sequence *sequence = &batch->sequences[i];
		int queries = query_count(sequence, kept_only);

		if (queries > 0)
			add_sequence(&layout, sequence,
						 (Attendance){
							 .span = {layout.rows, queries, first, sequence->past + sequence->rows},
							 .listed = sequence->slots,
							 .positions = sequence->positions,
							 .ignored = sequence->ignored,
							 .sequence = i,
							 .first_query = sequence->rows - queries,
						 });
	}
	if (grouped)
		layout.group = lay_out_groups(arena, batch, &layout);
	return layout;
}
