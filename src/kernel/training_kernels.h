/* The kernels of training.h, for the instruction set that includes this. */
#include "kernel/training.h"

/* The averages of an idle unit decay for ever, and subnormal numbers are slow. */
#define NEGLIGIBLE 1e-30f

static void
add_floats(float *restrict total, const float *restrict more, int count)
{
	for (int i = 0; i < count; i++)
		total[i] += more[i];
}

static void
drain(float *total, float *more, int count)
{
	for (int i = 0; i < count; i += LANES)
	{
		store_some(total + i, count - i,
				   load_some(total + i, count - i, 0) + load_some(more + i, count - i, 0));
		store_some(more + i, count - i, splat(0));
	}
}

/* Some vectors of columns, whose sums stay in registers. */
INLINE void
relu_backward_columns(const float *y, float *dy, int rows, size_t stride, int vectors, int lanes,
					  float *out)
{
	Floats sums[4] = {0};

	for (size_t at = 0; at < rows * stride; at += stride)
		UNROLLED for (size_t v = 0; v < (size_t) vectors; v++)
		{
			Floats gradient = load_some(dy + at + v * LANES, lanes, 0);

			if (y)
			{
				gradient =
					(Floats) ((Ints) gradient & (load_some(y + at + v * LANES, lanes, 0) > 0));
				store_some(dy + at + v * LANES, lanes, gradient);
			}
			sums[v] += gradient;
		}
	UNROLLED for (size_t v = 0; v < (size_t) vectors; v++)
		store_some(out + v * LANES, lanes, sums[v]);
}

static void
relu_backward(const float *y, float *dy, int rows, int width, size_t stride, float *sums)
{
	int i = 0;

	for (; i + 4 * LANES <= width; i += 4 * LANES)
		relu_backward_columns(y ? y + i : NULL, dy + i, rows, stride, 4, LANES, sums + i);
	for (; i < width; i += LANES)
		relu_backward_columns(y ? y + i : NULL, dy + i, rows, stride, 1, width - i, sums + i);
}

/* With y = gain unit + bias and g = gain dy: dx = (g - mean(g) - unit mean(g unit)) / deviation. */
static void
norm_backward(const NormRow *original)
{
	const NormRow row = *original;
	float share = 1 / (float) row.width;
	Floats total = {0};
	Floats gained = {0};
	Floats aligned = {0};

	for (int i = 0; row.centred && i < row.width; i += LANES)
		total += load_some(row.x + i, row.width - i, 0);

	float mean = sum_of_lanes(total) * share;
	float inverse = 1 / sqrtf(sum_of_products(row.x, row.x, row.width, mean) * share + row.epsilon);

	for (int i = 0; i < row.width; i += LANES)
	{
		Floats g =
			load_some(row.gain + i, row.width - i, 0) * load_some(row.dy + i, row.width - i, 0);

		gained += g;
		aligned += g * (load_some(row.x + i, row.width - i, 0) - mean);
	}

	float shift = row.centred ? sum_of_lanes(gained) * share : 0;
	float stretch = sum_of_lanes(aligned) * inverse * share;

	for (int i = 0; i < row.width; i += LANES)
	{
		int left = row.width - i;
		Floats unit = (load_some(row.x + i, left, 0) - mean) * inverse;
		Floats dy = load_some(row.dy + i, left, 0);
		Floats dx = (load_some(row.gain + i, left, 0) * dy - shift - unit * stretch) * inverse;

		store_some(row.dx + i, left, load_some(row.dx + i, left, 0) + dx);
		store_some(row.gain_sums + i, left, load_some(row.gain_sums + i, left, 0) + dy * unit);
		store_some(row.bias_sums + i, left, load_some(row.bias_sums + i, left, 0) + dy);
	}
}

static void
softmax_backward(const float *restrict weights, float *restrict gradient, int count, float scale)
{
	float mean = dot(weights, gradient, count);

	for (int i = 0; i < count; i++)
		gradient[i] = weights[i] * (gradient[i] - mean) * scale;
}

static void
adamw(const AdamWPiece *original)
{
	const AdamWPiece piece = *original;
	float *restrict values = piece.values;
	float *restrict means = piece.means;
	float *restrict squares = piece.squares;
	float *restrict gradients = piece.gradients;

	for (int i = 0; i < piece.count; i++)
	{
		float gradient = gradients[i] * piece.gradient_scale;
		float mean = piece.mean_decay * means[i] + (1 - piece.mean_decay) * gradient;
		float square =
			piece.square_decay * squares[i] + (1 - piece.square_decay) * gradient * gradient;

		values[i] = piece.kept * values[i] -
					piece.rate * mean / (piece.correction * sqrtf(square) + piece.epsilon);
		means[i] = fabsf(mean) < NEGLIGIBLE ? 0 : mean;
		squares[i] = square < NEGLIGIBLE ? 0 : square;
		gradients[i] = 0;
	}
}

static const TrainingKernels training_kernels = {
	.add = add_floats,
	.drain = drain,
	.relu_backward = relu_backward,
	.norm_backward = norm_backward,
	.softmax_backward = softmax_backward,
	.round_strip = round_strip,
	.adamw = adamw,
};
