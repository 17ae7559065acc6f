/* Kernels over one row of floats, for the instruction set that includes this. */

static void
activate(Activation activation, float *x, int count)
{
	for (int i = 0; i < count; i += LANES)
		store_some(x + i, count - i, activated(activation, load_some(x + i, count - i, 0)));
}

/* The sum of (a - shift) * (b - shift). Four running sums hide the latency of adding. */
INLINE float
sum_of_products(const float *a, const float *b, int count, float shift)
{
	Floats sums[4] = {0};
	int i = 0;

	for (; i + 4 * LANES <= count; i += 4 * LANES)
	{
		UNROLLED for (int part = 0; part < 4; part++)
		{
			int at = i + part * LANES;

			sums[part] += (load(a + at) - shift) * (load(b + at) - shift);
		}
	}
	for (; i < count; i += LANES)
		sums[0] += (load_some(a + i, count - i, shift) - shift) *
				   (load_some(b + i, count - i, shift) - shift);
	return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static float
dot(const float *a, const float *b, int count)
{
	return sum_of_products(a, b, count, 0);
}

/* Four at a time, the last repeated, which reads `a` a quarter as often. */
static void
dots(const float *a, const float *const *others, int other_count, int count, float *out)
{
	for (int first = 0; first < other_count; first += 4)
	{
		Floats sums[4][2] = {0};
		const float *b[4];
		int i = 0;

		UNROLLED for (int k = 0; k < 4; k++) b[k] = others[LESSER(first + k, other_count - 1)];
		for (; i + 2 * LANES <= count; i += 2 * LANES)
		{
			UNROLLED for (int k = 0; k < 4; k++)
			{
				sums[k][0] += load(a + i) * load(b[k] + i);
				sums[k][1] += load(a + i + LANES) * load(b[k] + i + LANES);
			}
		}
		for (; i < count; i += LANES)
		{
			UNROLLED for (int k = 0; k < 4; k++)
			{
				sums[k][0] += load_some(a + i, count - i, 0) * load_some(b[k] + i, count - i, 0);
			}
		}

		Floats totals[4];

		UNROLLED for (int k = 0; k < 4; k++) totals[k] = sums[k][0] + sums[k][1];
		totals[0] = reduce_four(SUM, totals);
		UNROLLED for (int k = 0; k < 4; k++) out[LESSER(first + k, other_count - 1)] = totals[0][k];
	}
}

INLINE void
normalize_around(const float *x, int count, float mean, float epsilon, const float *gain,
				 const float *bias, float *out)
{
	float scale = 1 / sqrtf(sum_of_products(x, x, count, mean) / (float) count + epsilon);

	for (int i = 0; i < count; i++)
		out[i] = (x[i] - mean) * scale * gain[i] + (bias ? bias[i] : 0);
}

static void
normalize_row(const float *x, int count, bool centred, float epsilon, const float *gain,
			  const float *bias, float *out)
{
	Floats total = {0};

	for (int i = 0; centred && i < count; i += LANES)
		total += load_some(x + i, count - i, 0);
	if (centred)
		normalize_around(x, count, sum_of_lanes(total) / (float) count, epsilon, gain, bias, out);
	else
		normalize_around(x, count, 0, epsilon, gain, bias, out);
}

static float
maximum(const float *x, int count)
{
	Floats most = splat(-INFINITY);

	for (int i = 0; i < count; i += LANES)
		most = larger(load_some(x + i, count - i, -INFINITY), most);
	return largest_lane(most);
}

static void
exponentiate(float *x, int count)
{
	for (int i = 0; i < count; i += LANES)
		store_some(x + i, count - i, exponential(load_some(x + i, count - i, 0)));
}

static float
sum_exponentials(const float *x, int count, float shift)
{
	Floats total = {0};

	for (int i = 0; i < count; i += LANES)
		total += exponential(load_some(x + i, count - i, -INFINITY) - shift);
	return sum_of_lanes(total);
}

/* A row's last vector stays in a register, because loading what a masked store wrote is slow. */
INLINE void
softmax_few(float *x, int rows, size_t stride, int count, float scale)
{
	int whole = (count - 1) / LANES * LANES;
	Floats last[4] = {0}, most[4] = {0}, totals[4] = {0};

	UNROLLED for (int row = 0; row < rows; row++)
	{
		most[row] = last[row] = load_some(x + row * stride + whole, count - whole, -INFINITY);
		for (int i = 0; i < whole; i += LANES)
			most[row] = larger(load(x + row * stride + i), most[row]);
	}

	Floats shifts = reduce_four(LARGEST, most);

	UNROLLED for (int row = 0; row < rows; row++)
	{
		totals[row] = last[row] = exponential((last[row] - shifts[row]) * scale);
		for (int i = 0; i < whole; i += LANES)
		{
			Floats weight = exponential((load(x + row * stride + i) - shifts[row]) * scale);

			totals[row] += weight;
			store(x + row * stride + i, weight);
		}
	}

	Floats shares = 1 / reduce_four(SUM, totals);

	UNROLLED for (int row = 0; row < rows; row++)
	{
		for (int i = 0; i < whole; i += LANES)
			store(x + row * stride + i, load(x + row * stride + i) * shares[row]);
		store_some(x + row * stride + whole, count - whole, last[row] * shares[row]);
	}
}

/* Up to four rows at a time, because each step of a short row waits for the one before. */
static void
softmax(float *x, int rows, size_t stride, int count, float scale)
{
	for (; rows > 0; rows -= 4, x += 4 * stride)
		UNROLLED for (int known = 1; known <= 4; known++)
		{
			if (LESSER(rows, 4) == known)
				softmax_few(x, known, stride, count, scale);
		}
}

INLINE uint32_t
bits_of(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof bits);
	return bits;
}

static void
to_bfloat16(const float *restrict x, int count, uint16_t *restrict out)
{
	for (int i = 0; i < count; i++)
		out[i] = (bits_of(x[i]) + 0x8000) >> 16;
}
