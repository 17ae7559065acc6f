/* Every backward step against finite differences, and the training products against plain loops. */
#include <math.h>

#include "base/random.h"
#include "check.h"
#include "emulated.h"
#include "train/backward.h"
#include "train/product.h"

#define PARAMETERS 4096
#define WIDTH 6
#define HIDDEN 10
#define ROWS 45

/* Inputs are gathered from parameters too, so one check covers both kinds of gradient. */
static float parameters[PARAMETERS];
static int used;
static Random random_numbers = {1};

static float *
take(int count)
{
	used += count;
	return parameters + used - count;
}

static Rows
input(Run *run, int count, int width)
{
	int *indexes = NEW(run->arena, int, count);

	for (int i = 0; i < count; i++)
		indexes[i] = i;
	return rows_gather(run, rows_over(take(count * width), count, width), indexes, count);
}

static Linear
new_linear(int outputs, int inputs)
{
	Matrix matrix = {MATRIX_FLOAT, outputs, inputs, .data = take(outputs * inputs), NULL};

	return (Linear){matrix, take(outputs)};
}

static Norm
new_norm(NormKind kind)
{
	const float *gain = take(WIDTH);

	return (Norm){kind, 0.5f, gain, kind == NORM_LAYER ? take(WIDTH) : NULL};
}

static Rows
gathers(Run *run)
{
	Rows x = rows_gather(run, input(run, 3, WIDTH), (int[]){2, 0, 2, 2}, 4);

	return rows_add_gathered(run, x, input(run, 2, WIDTH), (int[]){1, -1, 1, 0});
}

static Rows
linear_with_residual(Run *run)
{
	Linear layer = new_linear(WIDTH, HIDDEN);
	Rows x = input(run, 70, HIDDEN);

	return linear_add(run, &layer, x, input(run, 70, WIDTH));
}

static Rows
rectified(Run *run)
{
	Linear layer = new_linear(HIDDEN, WIDTH);

	return linear(run, &layer, input(run, 3, WIDTH), ACTIVATION_RELU);
}

static Rows
layer_norm(Run *run)
{
	Norm norm = new_norm(NORM_LAYER);

	return normalize(run, &norm, input(run, 70, WIDTH));
}

static Rows
rms_norm(Run *run)
{
	Norm norm = new_norm(NORM_RMS);

	return normalize(run, &norm, input(run, 5, WIDTH));
}

/* One layer over a long sequence and a short one. Its feed-forward block has no kink to cross. */
static Rows
one_layer(Run *run, bool decoder, int keep)
{
	const Attention sized = {.key_size = WIDTH / 2, .value_size = WIDTH / 2};
	Layer layer = {.self = sized, .cross = sized};
	Stack stack = {.shape = {.layers = 1,
							 .width = WIDTH,
							 .heads = 2,
							 .kv_heads = 2,
							 .head_size = WIDTH / 2,
							 .hidden = HIDDEN,
							 .post_norm = decoder,
							 .attention_scale = 0.6f,
							 .causal = decoder},
				   .layers = &layer};
	Sequence sequences[] = {{.rows = ROWS - 4, .keep = keep, .memory_count = 9},
							{.rows = 4, .memory_first = 6, .memory_count = 5}};
	Batch batch = {sequences, COUNT_OF(sequences), .memory = input(run, 11, WIDTH)};

	layer.self.norm = new_norm(NORM_LAYER);
	layer.self.input = new_linear(3 * WIDTH, WIDTH);
	layer.self.output = new_linear(WIDTH, WIDTH);
	if (decoder)
	{
		layer.cross.input = new_linear(WIDTH, WIDTH);
		layer.cross.key_value = new_linear(2 * WIDTH, WIDTH);
		layer.cross.output = new_linear(WIDTH, WIDTH);
	}
	layer.feed_forward.input = new_linear(HIDDEN, WIDTH);
	layer.feed_forward.output = new_linear(WIDTH, HIDDEN);
	return stack_run(run, &stack, input(run, ROWS, WIDTH), &batch);
}

static Rows
self_attention(Run *run)
{
	return one_layer(run, false, 0);
}

static Rows
causal_and_cross_attention(Run *run)
{
	return one_layer(run, true, 0);
}

static Rows
attention_of_last_rows(Run *run)
{
	return one_layer(run, true, 35);
}

/* A fixed random mix of the outputs. Under a tape it also runs the backward pass. */
static double
objective(Rows (*forward)(Run *run), Run run)
{
	ArenaMark mark = arena_mark(run.arena);
	Random mix = {2};
	double total = 0;

	used = 0;

	Rows out = forward(&run);

	rows_open_gradient(out);
	for (int row = 0; row < out.count; row++)
		for (int i = 0; i < out.width; i++)
		{
			float weight = (float) random_normal(&mix);

			total += (double) weight * row_at(out, row)[i];
			if (run.tape)
				out.gradient[row * out.stride + i] = weight;
		}
	if (run.tape)
		backward(&run);
	arena_release(run.arena, mark);
	return total;
}

static double
central_difference(Rows (*forward)(Run *run), Run run, int index)
{
	const float step = 0x1p-8f;
	float value = parameters[index];

	parameters[index] = value + step;

	double above = objective(forward, run);

	parameters[index] = value - step;

	double below = objective(forward, run);

	parameters[index] = value;
	return (above - below) / (2 * step);
}

static void
check_gradient(const char *name, Rows (*forward)(Run *run), Arena *arena)
{
	float *gradients = NEW_ZEROED(arena, float, PARAMETERS);
	Tape tape = {NULL, parameters, gradients, PARAMETERS, NULL};
	Run run = {.arena = arena, .threads = 1, .multiply = multiply_exactly};
	double worst = 0;

	objective(forward,
			  (Run){.arena = arena, .threads = 2, .tape = &tape, .multiply = multiply_exactly});
	for (int i = 0; i < used; i++)
	{
		double expected = central_difference(forward, run, i);
		double error = fabs(gradients[i] - expected) / (1 + fabs(expected));

		worst = error <= worst ? worst : error;
	}
	check(worst < 5e-3, "%s: %d gradients are within %.1e of finite differences", name, used,
		  worst);
}

static float *
filled(int count, float constant, Arena *arena)
{
	float *values = NEW(arena, float, count);

	for (int i = 0; i < count; i++)
		values[i] = constant != 0 ? constant : (float) random_normal(&random_numbers);
	return values;
}

/* The error's length over the product's. Constant sides give the largest sums that there can be. */
static double
product_error(Run *run, const int *size, int layout, float constant)
{
	int rows = size[0], columns = size[1], depth = size[2];
	const float *left = filled(rows * depth, constant, run->arena);
	const float *right = filled(depth * columns, -constant, run->arena);
	float *out = filled(rows * columns, 1, run->arena);
	double errors = 0, squares = 0;

	add_gradient_product(run, &(GradientProduct){rows,
												 columns,
												 depth,
												 {left, layout ? rows : depth, layout},
												 {right, columns, false},
												 out,
												 columns,
												 false});
	for (int row = 0; row < rows; row++)
		for (int column = 0; column < columns; column++)
		{
			double expected = 0;

			for (int k = 0; k < depth; k++)
				expected += (double) left[layout ? k * rows + row : row * depth + k] *
							right[k * columns + column];
			errors += pow(out[row * columns + column] - 1 - expected, 2);
			squares += expected * expected;
		}
	return sqrt(errors / squares);
}

static void
check_products(Arena *arena)
{
	static const int sizes[][3] = {
		{1, 1, 1}, {3, 17, 2}, {531, 33, 7}, {5, 530, 130}, {18, 9, 1031}};
	Run exact = {.arena = arena, .threads = 2, .multiply = multiply_exactly};
	Run rounded = {.arena = arena, .threads = 2, .multiply = multiply_rounded};

	for (int i = 0; i < COUNT_OF(sizes); i++)
		for (int layout = 0; layout < 2; layout++)
		{
			const int *size = sizes[i];
			double error = product_error(&rounded, size, layout, 0);

			check(product_error(&exact, size, layout, 0) < 1e-5 && error < 0.03 &&
					  product_error(&rounded, size, layout, 3) < 0.05 &&
					  isnan(product_error(&rounded, size, layout, NAN)),
				  "%s: a product of %d x %d x %d in layout %d is within %.3f in 8 bits",
				  kernels->name, size[0], size[1], size[2], layout, error);
		}
}

/* A wide layer is the one case in which the forward pass is coarse too. */
static void
check_wide_layer(Arena *arena)
{
	Tape tape = {0};
	Run exact = {.arena = arena, .threads = 1, .multiply = multiply_exactly};
	Run rounded = {.arena = arena, .threads = 2, .tape = &tape, .multiply = multiply_rounded};
	Linear layer = {{MATRIX_FLOAT, 300, 300, .data = filled(300 * 300, 0, arena)},
					filled(300, 9, arena)};
	Rows x = rows_over(filled(130 * 300, 0, arena), 130, 300);
	Rows ours = linear_add(&rounded, &layer, x, linear(&rounded, &layer, x, ACTIVATION_RELU));
	Rows theirs = linear_add(&exact, &layer, x, linear(&exact, &layer, x, ACTIVATION_RELU));
	double errors = 0, squares = 0;

	for (int i = 0; i < x.count * x.width; i++)
	{
		errors += pow(ours.data[i] - theirs.data[i], 2);
		squares += pow(theirs.data[i], 2);
	}
	check(sqrt(errors / squares) < 0.03, "a wide layer is within %.3f in 8 bits",
		  sqrt(errors / squares));
}

static void
check_kernels(void)
{
	Arena *arena = arena_create(NO_LIMIT);

	check_gradient("gather", gathers, arena);
	check_gradient("linear with a residual", linear_with_residual, arena);
	check_gradient("linear with ReLU", rectified, arena);
	check_gradient("layer norm", layer_norm, arena);
	check_gradient("RMS norm", rms_norm, arena);
	check_gradient("self-attention", self_attention, arena);
	check_gradient("causal and cross-attention", causal_and_cross_attention, arena);
	check_gradient("attention of the last rows", attention_of_last_rows, arena);
	check_products(arena);
	check_wide_layer(arena);
	arena_destroy(arena);
}

int
main(void)
{
	for (int i = 0; i < PARAMETERS; i++)
		parameters[i] = (float) (0.5 * random_normal(&random_numbers));
	with_each_kernels(check_kernels);
	return checks_done();
}
