/* Looking up tensors and widening their elements. */
#include "format/source.h"

#include <stdlib.h>
#include <string.h>

size_t
dtype_size(Dtype dtype)
{
	return dtype == DTYPE_F32 ? 4 : 2;
}

size_t
tensor_elements(const TensorInfo *tensor)
{
	size_t count = 1;

	for (int axis = 0; axis < tensor->rank; axis++)
		count *= tensor->shape[axis];
	return count;
}

size_t
tensor_bytes(const TensorInfo *tensor)
{
	return tensor_elements(tensor) * dtype_size(tensor->dtype);
}

void
tensor_check(const TensorInfo *tensor)
{
	double elements = 1;

	if (strlen(tensor->name) > MAX_TENSOR_NAME)
		fail(FAULT_LIMIT, "the name of tensor \"%.60s...\" is longer than %d bytes", tensor->name,
			 MAX_TENSOR_NAME);
	if (tensor->rank > MAX_TENSOR_RANK)
		fail(FAULT_LIMIT, "tensor \"%s\" has more than %d axes", tensor->name, MAX_TENSOR_RANK);
	for (int axis = 0; axis < tensor->rank; axis++)
	{
		elements *= (double) GREATER(tensor->shape[axis], 1);
		if (tensor->shape[axis] < 0 || tensor->shape[axis] > INT32_MAX || elements > 0x1p36)
			fail(FAULT_DATA, "tensor \"%s\" has an impossible shape", tensor->name);
	}
}

int
tensor_compare_names(const void *a, const void *b)
{
	return strcmp(((const TensorInfo *) a)->name, ((const TensorInfo *) b)->name);
}

static int
compare_name(const void *name, const void *tensor)
{
	return strcmp(name, ((const TensorInfo *) tensor)->name);
}

const TensorInfo *
source_find(const Source *source, const char *name)
{
	if (source->tensor_count == 0)
		return NULL;
	return bsearch(name, source->tensors, source->tensor_count, sizeof(TensorInfo), compare_name);
}

typedef union FloatBits
{
	float value;
	uint32_t bits;
} FloatBits;

/* Multiplying by 2^112 moves the exponent's bias and normalises subnormals. */
static inline float
half_to_float(uint16_t half)
{
	FloatBits result = {.bits = (uint32_t) (half & 0x7fff) << 13};

	result.value *= 0x1p112f;
	result.bits |= (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
	result.bits |= (uint32_t) (half & 0x8000) << 16;
	return result.value;
}

typedef uint16_t Unaligned __attribute__((aligned(1), may_alias));

void
widen_to_float(Dtype dtype, const void *stored, size_t count, float *out)
{
	const Unaligned *halves = stored;

	if (dtype == DTYPE_F32)
		memcpy(out, stored, count * sizeof(float));
	else if (dtype == DTYPE_F16)
		for (size_t i = 0; i < count; i++)
			out[i] = half_to_float(halves[i]);
	else
		for (size_t i = 0; i < count; i++)
			out[i] = (FloatBits){.bits = (uint32_t) halves[i] << 16}.value;
}

/* The exponent lies in an element's last 16 bits, and is all ones in an infinity or a NaN. */
bool
all_finite(Dtype dtype, const void *stored, size_t count)
{
	const Unaligned *halves = stored;
	uint16_t exponent = dtype == DTYPE_F16 ? 0x7c00 : 0x7f80;
	uint16_t largest = 0;

	if (dtype == DTYPE_F32)
		for (size_t i = 0; i < count; i++)
			largest = GREATER(largest, (uint16_t) (halves[2 * i + 1] & exponent));
	else
		for (size_t i = 0; i < count; i++)
			largest = GREATER(largest, (uint16_t) (halves[i] & exponent));
	return largest != exponent;
}

void
source_read_floats(Source *source, const TensorInfo *tensor, size_t first, size_t count, float *out)
{
	size_t size = dtype_size(tensor->dtype);
	char piece[1 << 16];
	size_t step = sizeof piece / size;

	for (size_t done = 0; done < count; done += step)
	{
		size_t now = LESSER(step, count - done);

		check_cancel();
		source->read(source, tensor, (first + done) * size, now * size, piece);
		widen_to_float(tensor->dtype, piece, now, out + done);
	}
}
