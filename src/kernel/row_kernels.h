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

static void
normalize_row(const float *x, int count, bool centred, float epsilon, const float *gain,
			  const float *bias, float *out)
{
	Floats total = {0};

	for (int i = 0; centred && i < count; i += LANES)
		total += load_some(x + i, count - i, 0);

	float mean = sum_of_lanes(total) / (float) count;
	float scale = 1 / sqrtf(sum_of_products(x, x, count, mean) / (float) count + epsilon);

	for (int i = 0; i < count; i++)
		out[i] = (x[i] - mean) * scale * gain[i] + (bias ? bias[i] : 0);
}

static float
maximum(const float *x, int count)
{
	Floats most = splat(-INFINITY);

	for (int i = 0; i < count; i += LANES)
		most = larger(load_some(x + i, count - i, -INFINITY), most);
	return largest_lane(most);
}

static float
sum_exponentials(const float *x, int count, float shift)
{
	Floats total = {0};

	for (int i = 0; i < count; i += LANES)
		total += exponential(load_some(x + i, count - i, -INFINITY) - shift);
	return sum_of_lanes(total);
}

static void
softmax(float *x, int count, float scale)
{
	float most = maximum(x, count);
	Floats total = {0};

	for (int i = 0; i < count; i += LANES)
	{
		Floats weight = exponential((load_some(x + i, count - i, -INFINITY) - most) * scale);

		total += weight;
		store_some(x + i, count - i, weight);
	}

	float share = 1 / sum_of_lanes(total);

	for (int i = 0; i < count; i++)
		x[i] *= share;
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

/* A Walsh-Hadamard transform. The signs keep a constant offset from piling up in one output. */
INLINE void
rotate_block(const float *x, const float *factors, float *out)
{
	const uint64_t flips = 0x9e3779b97f4a7c15;
	Floats block[ROTATION / LANES];

	UNROLLED for (int v = 0; v < ROTATION / LANES; v++)
	{
		Floats signs = {0};

		UNROLLED for (int i = 0; i < LANES; i++) signs[i] = (flips >> (v * LANES + i)) & 1 ? -1 : 1;
		if (factors)
			signs *= load(factors + (size_t) v * LANES);
		block[v] = load(x + (size_t) v * LANES) * signs;
		UNROLLED for (int distance = 1; distance < LANES; distance *= 2)
		{
			UNROLLED for (int i = 0; i < LANES; i++) signs[i] = i & distance ? -1 : 1;
			block[v] = block[v] * signs + swap_lanes(block[v], distance);
		}
	}
	UNROLLED for (int distance = 1; distance < ROTATION / LANES; distance *= 2)
	{
		UNROLLED for (int v = 0; v < ROTATION / LANES; v++)
		{
			if (v & distance)
				continue;

			Floats first = block[v];

			block[v] = first + block[v + distance];
			block[v + distance] = first - block[v + distance];
		}
	}
	UNROLLED for (int v = 0; v < ROTATION / LANES; v++) store(out + (size_t) v * LANES, block[v]);
}

static void
rotate(const float *x, const float *factors, int count, float *out)
{
	int i = 0;

	for (; i + ROTATION <= count; i += ROTATION)
		if (factors)
			rotate_block(x + i, factors + i, out + i);
		else
			rotate_block(x + i, NULL, out + i);
	if (i < count)
	{
		float padded[ROTATION] = {0};

		for (int j = i; j < count; j++)
			padded[j - i] = x[j] * (factors ? factors[j] : 1);
		rotate_block(padded, NULL, out + i);
	}
}

static float
quantize_int8(const float *restrict rotated, int count, void *restrict out)
{
	uint32_t largest_bits = bits_of(1e-30f);
	float largest;

	/* Compared as integers, so that NaN wins. */
	for (int i = 0; i < count; i++)
		largest_bits = GREATER(largest_bits, bits_of(rotated[i]) & INT32_MAX);
	memcpy(&largest, &largest_bits, sizeof largest);

	float scale = 127 / largest;

	for (int i = 0; i < count; i++)
		((uint8_t *) out)[i] = bits_of(rotated[i] * scale + (ROUNDER + INT8_OFFSET));
	return largest / 127;
}

static float
quantize_int16(const float *restrict x, int count, void *restrict out)
{
	typedef uint16_t Short __attribute__((may_alias));
	float length = sqrtf(dot(x, x, count) + 1e-30f);
	float scale = INT16_LENGTH / length;

	for (int i = 0; i < count; i++)
		((Short *) out)[i] = bits_of(x[i] * scale + ROUNDER);
	return length / INT16_LENGTH;
}
