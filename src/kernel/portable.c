/* Kernels for any other CPU. They keep the promises of fast precision, but not its speed. */
#define KERNELS portable_kernels
#define KERNELS_NAME "portable"
#define LANES 4
#define REGISTERS 16
#define TILE_PANELS 1
#define INT8_OFFSET 0

#include "kernel/vector.h"

INLINE Floats
larger(Floats a, Floats b)
{
	Ints first = a > b;

	return (Floats) (((Ints) a & first) | ((Ints) b & ~first));
}

INLINE Floats
load_bfloat16(const uint16_t *from)
{
	return (Floats) ((Bits){from[0], from[1], from[2], from[3]} << 16);
}

/* The products of two groups, each cut into signed numbers of `bits` bits. */
INLINE Ints
dot_groups(Ints a, Ints w, int bits)
{
	Ints sum = {0};

	UNROLLED for (int shift = 0; shift < 32; shift += bits)
	{
		sum += ((Ints) ((Bits) a << shift) >> (32 - bits)) *
			   ((Ints) ((Bits) w << shift) >> (32 - bits));
	}
	return sum;
}

INLINE Ints
dot_int8(Ints sum, Ints x, Ints w)
{
	return sum + dot_groups(x, w, 8);
}

INLINE Ints
dot_int16(Ints sum, Ints x, Ints w)
{
	return sum + dot_groups(x, w, 16);
}

INLINE Ints
interleave(Ints a, Ints b, bool last)
{
	Shorts both = {0};

	UNROLLED for (int i = 0; i < 8; i++) both[i] = ((Shorts) (i % 2 ? b : a))[4 * last + i / 2];
	return (Ints) both;
}

#include "kernel/kernel_table.h"
