/* Heads of a known rank get the size that holds it, and give what the whole ones do in float32. */
#include "check.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "fixture.h"
#include "train/state.h"

enum
{
	WIDTH = 64,
	SIZE = 48,
	ROWS = 30
};

static const StackNames names = {
	.layers = "",
	.self = {"a.", NULL, "a.q.", "a.k.", "a.v.", .output = "a.o."},
	.cross = {"b.", NULL, "b.q.", "b.k.", "b.v.", .output = "b.o."},
	.feed_forward_norm = "f.",
	.feed_forward_input = "f.i.",
	.feed_forward_output = "f.o.",
};

static Arena *arena;
static Random numbers = {1};

static void
draw(float *values, size_t count, double scale)
{
	for (size_t i = 0; i < count; i++)
		values[i] = (float) (scale * random_normal(&numbers));
}

/* Makes every row of a head a mix of `rank` rows. The first head has one fewer. */
static void
lower_rank(float *rows, int heads, int rank)
{
	float basis[SIZE][WIDTH], mix[SIZE][SIZE];

	for (int head = 0; head < heads; head++, rows += (size_t) SIZE * WIDTH)
	{
		draw(basis[0], (size_t) SIZE * WIDTH, 1 / sqrt(WIDTH));
		draw(mix[0], (size_t) SIZE * SIZE, 1 / sqrt(SIZE));
		kernels->multiply_floats(&(FloatProduct){SIZE, WIDTH, GREATER(rank - (head == 0), 0),
												 mix[0], SIZE, 1, basis[0], WIDTH, rows, WIDTH,
												 false});
	}
}

static Source *
checkpoint_of(const StackShape *shape, int key_rank, int value_rank)
{
	ParameterList *list = NEW(arena, ParameterList, 1);

	weights_stack(weights_trainable((Bytes){0}, NULL, list, arena), shape, &names);

	float *block = NEW(arena, float, list->elements);

	draw(block, list->elements, 1 / sqrt(WIDTH));
	for (const Parameter *item = list->items; item < list->items + list->count; item++)
	{
		for (int i = 0; item->role == PARAMETER_GAIN && i < WIDTH; i++)
			block[item->offset + i] += 1;
		if (strstr(item->tensor.name, ".k.") && key_rank < SIZE)
			lower_rank(block + item->offset, shape->heads, key_rank);
		if (strstr(item->tensor.name, ".v.") && value_rank < SIZE)
			lower_rank(block + item->offset, shape->heads, value_rank);
	}

	AdamW *holder = arena_copy(arena, &(AdamW){.values = block}, 1, sizeof(AdamW));

	return state_source((Bytes){0}, list, holder, false, arena);
}

static Stack
packed_stack(Source *source, const StackShape *shape, Precision precision)
{
	MemorySink packed = {{write_to_memory}, {.arena = arena}};

	weights_stack(weights_packing(source, precision, &packed.sink, arena), shape, &names);
	return weights_stack(weights_packed((Bytes){packed.buffer.data, packed.buffer.size}, arena),
						 shape, &names);
}

/* Long and short sequences take different kernels, and single rows take the shortcuts. */
static double
worst_difference(const Stack stacks[2], int rows)
{
	static float x[ROWS][WIDTH], memory[ROWS][WIDTH];
	Run run = {.arena = arena, .threads = 1};
	Batch batch = {&(Sequence){rows, .memory_count = ROWS}, 1,
				   .memory = rows_over(memory[0], ROWS, WIDTH), .single_rows = rows == 1};
	Rows out[2];
	double worst = 0;

	draw(x[0], (size_t) ROWS * WIDTH, 1);
	draw(memory[0], (size_t) ROWS * WIDTH, 1);
	for (int i = 0; i < 2; i++)
		out[i] = stack_run(&run, &stacks[i],
						   rows_over(arena_copy(arena, x, 1, sizeof x), rows, WIDTH), &batch);
	for (int at = 0; at < rows * WIDTH; at++)
		worst = isnan(out[0].data[at]) ? INFINITY
									   : fmax(worst, fabsf(out[0].data[at] - out[1].data[at]));
	return worst;
}

static void
test_ranks(int heads, int key_rank, int value_rank, int key_size, int value_size)
{
	StackShape shape = {1,
						WIDTH,
						heads,
						heads,
						SIZE,
						WIDTH,
						ACTIVATION_RELU,
						.norm = NORM_RMS,
						.attention_scale = 0.3f,
						.single_rows = true,
						.thin_heads = true};
	Source *source = checkpoint_of(&shape, key_rank, value_rank);
	const Stack stacks[] = {packed_stack(source, &shape, PRECISION_FAST),
							packed_stack(source, &shape, PRECISION_EXACT)};
	const Layer *thin = stacks[0].layers, *whole = stacks[1].layers;
	double worst = fmax(fmax(worst_difference(stacks, 1), worst_difference(stacks, 3)),
						worst_difference(stacks, ROWS));

	check(thin->self.key_size == key_size && thin->cross.key_size == key_size &&
			  thin->self.value_size == value_size && thin->cross.value_size == value_size &&
			  whole->self.key_size == SIZE && whole->self.value_size == SIZE && worst < 0.005,
		  "%d heads of ranks %d and %d have sizes %d and %d, and are within %.2g", heads, key_rank,
		  value_rank, thin->self.key_size, thin->self.value_size, worst);
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);
	test_ranks(2, 8, 16, 8, 16);
	test_ranks(2, 9, 17, 16, 32);
	test_ranks(3, 20, 5, 32, 16);
	test_ranks(2, 20, SIZE, 24, SIZE);
	test_ranks(2, SIZE, 3, SIZE, 16);
	test_ranks(2, 0, 0, 8, 16);
	arena_destroy(arena);
	return checks_done();
}
