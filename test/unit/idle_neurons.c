/* Which neurons the packing of a sparse pair leaves out, and the result against a plain loop. */
#include "check.h"

#include <math.h>

#include "base/random.h"
#include "fixture.h"

enum
{
	WIDTH = 24,
	NEURONS = 300,
	ROWS = 50
};

static float in[NEURONS][WIDTH], in_bias[NEURONS], out[WIDTH][NEURONS], out_bias[WIDTH];
static float x[ROWS][WIDTH];
static Arena *arena;

static const TensorInfo tensors[] = {
	{"in.bias", DTYPE_F32, 1, {NEURONS}},
	{"in.weight", DTYPE_F32, 2, {NEURONS, WIDTH}},
	{"out.bias", DTYPE_F32, 1, {WIDTH}},
	{"out.weight", DTYPE_F32, 2, {WIDTH, NEURONS}},
};

static void
read_tensor(Source *source, const TensorInfo *tensor, size_t offset, size_t size, void *to)
{
	const void *data[] = {in_bias, in, out_bias, out};

	memcpy(to, (const char *) data[tensor - source->tensors] + offset, size);
}

/* All neurons but every third have these factors on their weights in, bias and weights out. */
static void
draw_weights(double in_factor, double bias_factor, double out_factor)
{
	Random random = {1};

	for (int neuron = 0; neuron < NEURONS; neuron++)
	{
		bool plain = neuron % 3 == 0;

		in_bias[neuron] = (float) ((1 + random_uniform(&random)) * (plain ? -2 : bias_factor));
		for (int i = 0; i < WIDTH; i++)
		{
			in[neuron][i] = (float) (random_normal(&random) * (plain ? 1 : in_factor));
			out[i][neuron] = (float) (random_normal(&random) * (plain ? 1 : out_factor));
			x[neuron % ROWS][i] = (float) random_normal(&random);
			out_bias[i] = (float) random_normal(&random);
		}
	}
}

/* The error's length over the result's. */
static double
error_of(Rows ours)
{
	double errors = 0, squares = 0;

	for (int row = 0; row < ROWS; row++)
		for (int output = 0; output < WIDTH; output++)
		{
			double sum = out_bias[output];

			for (int neuron = 0; neuron < NEURONS; neuron++)
			{
				double value = in_bias[neuron];

				for (int i = 0; i < WIDTH; i++)
					value += (double) in[neuron][i] * x[row][i];
				sum += fmax(value, 0) * out[output][neuron];
			}
			errors += pow(row_at(ours, row)[output] - sum, 2);
			squares += sum * sum;
		}
	return sqrt(errors / squares);
}

static void
test_keeps(int neurons, const char *what)
{
	const LinearSpec specs[] = {{"in.", NEURONS, WIDTH, true, MATRIX_INT16},
								{"out.", WIDTH, NEURONS, true, MATRIX_SPARSE}};
	Source source = {tensors, COUNT_OF(tensors), .read = read_tensor};
	MemorySink packed = {{write_to_memory}, {.arena = arena}};
	Run run = {.arena = arena, .threads = 2};
	Linear first, second;

	weights_pair(weights_packing(&source, PRECISION_FAST, &packed.sink, arena), specs, &first,
				 &second);
	weights_pair(weights_packed((Bytes){packed.buffer.data, packed.buffer.size}, arena), specs,
				 &first, &second);

	Rows hidden = linear(&run, &first, rows_over(x[0], ROWS, WIDTH), ACTIVATION_RELU);
	double error = error_of(linear(&run, &second, hidden, ACTIVATION_NONE));

	check(first.matrix.outputs == ROUND_UP(neurons, WIDEST_TILE) && error < 0.02,
		  "%s: %d neurons, within %.2g", what, first.matrix.outputs, error);
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);
	draw_weights(1, -1, 1);
	test_keeps(NEURONS, "neurons of one size stay");
	draw_weights(0.02, -0.02, 0.02);
	test_keeps(NEURONS / 3, "decayed neurons go");
	draw_weights(0, 0, 0);
	test_keeps(NEURONS / 3, "neurons of zeros go");
	draw_weights(1e-6, -1e-6, 1e6);
	test_keeps(NEURONS, "large weights out make up for small ones in");
	draw_weights(1e6, -1e6, 1e-6);
	test_keeps(NEURONS, "large weights in make up for small ones out");
	draw_weights(0, 1, 1);
	test_keeps(NEURONS, "a bias alone keeps a neuron");
	draw_weights(1, -1, 1);
	out[0][0] = 1e6f;
	test_keeps(NEURONS, "one huge neuron does not make the others idle");
	arena_destroy(arena);
	return checks_done();
}
