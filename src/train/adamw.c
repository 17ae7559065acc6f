/* Two passes over memory: one sums the gradient and measures it, the other does all the rest. */
#include "train/adamw.h"

#include <math.h>
#include <string.h>

#include "kernel/pool.h"
#include "kernel/training.h"
#include "series/wide.h"

#define MEAN_DECAY 0.9
#define SQUARE_DECAY 0.99
#define EPSILON 1e-8f

#define PIECE ((size_t) 1 << 15)

/* Part of one tensor: the work of one task. */
typedef struct ParameterPiece
{
	size_t first;
	int count;
	bool decays;
} ParameterPiece;

typedef struct Update
{
	const AdamW *optimizer;
	const AdamWStep *step;
	float *squares; /* [pieces]: of the summed gradient */
	float scale;	/* with clipping */
	float rate;		/* with the correction of the mean's bias */
	float correction;
} Update;

float *
zeroed_block(size_t count, Arena *arena)
{
	float *block = NEW(arena, float, count);

	for (size_t done = 0; done < count; done += PIECE)
	{
		check_cancel();
		memset(block + done, 0, LESSER(PIECE, count - done) * sizeof(float));
	}
	return block;
}

void
copy_block(float *to, const float *from, size_t count)
{
	for (size_t done = 0; done < count; done += PIECE)
	{
		check_cancel();
		memcpy(to + done, from + done, LESSER(PIECE, count - done) * sizeof(float));
	}
}

AdamW
adamw_create(float *values, const ParameterList *list, Arena *arena)
{
	ParameterPiece *pieces = NEW(arena, ParameterPiece, list->count + list->elements / PIECE);
	int count = 0;

	for (const Parameter *item = list->items; item < list->items + list->count; item++)
	{
		size_t size = tensor_elements(&item->tensor);

		for (size_t done = 0; done < size; done += PIECE)
			pieces[count++] =
				(ParameterPiece){item->offset + done, (int) LESSER(PIECE, size - done),
								 item->role == PARAMETER_MATRIX};
	}
	return (AdamW){
		.values = values,
		.mean = zeroed_block(list->elements, arena),
		.square = zeroed_block(list->elements, arena),
		.count = list->elements,
		.pieces = pieces,
		.piece_count = count,
	};
}

static void
sum_piece(void *argument, int index, Arena *scratch)
{
	const Update *update = argument;
	ParameterPiece piece = update->optimizer->pieces[index];
	float *total = update->step->gradients[0] + piece.first;

	(void) scratch;
	for (int block = 1; block < update->step->gradient_count; block++)
		kernels->training->drain(total, update->step->gradients[block] + piece.first, piece.count);
	update->squares[index] = kernels->dot(total, total, piece.count);
}

WIDELY static void
update_piece(void *argument, int index, Arena *scratch)
{
	const Update *update = argument;
	const AdamW *optimizer = update->optimizer;
	const AdamWStep *step = update->step;
	ParameterPiece piece = optimizer->pieces[index];

	(void) scratch;
	kernels->training->adamw(&(AdamWPiece){
		.values = optimizer->values + piece.first,
		.means = optimizer->mean + piece.first,
		.squares = optimizer->square + piece.first,
		.gradients = step->gradients[0] + piece.first,
		.count = piece.count,
		.gradient_scale = update->scale,
		.mean_decay = (float) MEAN_DECAY,
		.square_decay = (float) SQUARE_DECAY,
		.kept = (float) (piece.decays ? 1 - step->learning_rate * step->weight_decay : 1),
		.rate = update->rate,
		.correction = update->correction,
		.epsilon = EPSILON,
	});
	if (!optimizer->average)
		return;

	float *restrict average = optimizer->average + piece.first;
	const float *restrict values = optimizer->values + piece.first;
	float share = (float) step->newest_share;

	for (int i = 0; i < piece.count; i++)
		average[i] += share * (values[i] - average[i]);
}

bool
adamw_step(AdamW *optimizer, const AdamWStep *step, Arena *scratch)
{
	Update update = {optimizer, step, .squares = NEW(scratch, float, optimizer->piece_count)};
	double squares = 0;

	pool_run(step->threads, optimizer->piece_count, sum_piece, &update);
	for (int i = 0; i < optimizer->piece_count; i++)
		squares += update.squares[i];

	double norm = sqrt(squares) * step->scale;

	if (!isfinite(norm))
	{
		memset(step->gradients[0], 0, optimizer->count * sizeof(float));
		return false;
	}

	double steps = (double) ++optimizer->steps;

	update.scale = (float) (step->scale * (step->clip ? fmin(1, step->clip / (norm + 1e-6)) : 1));
	update.rate = (float) (step->learning_rate / (1 - pow(MEAN_DECAY, steps)));
	update.correction = (float) (1 / sqrt(1 - pow(SQUARE_DECAY, steps)));
	pool_run(step->threads, optimizer->piece_count, update_piece, &update);
	return true;
}
