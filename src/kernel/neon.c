/* Kernels for 64-bit Arm with the dot-product instructions. */
#if defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)

#include <arm_neon.h>

#define KERNELS neon_kernels
#define KERNELS_NAME "neon"
#define LANES 4
#define REGISTERS 32
#define TILE_PANELS 1
#define INT8_OFFSET 0

#include "kernel/vector.h"

INLINE Floats
larger(Floats a, Floats b)
{
	return vbslq_f32(vcgtq_f32(a, b), a, b);
}

INLINE Floats
load_bfloat16(const uint16_t *from)
{
	return (Floats) vshll_n_u16(vld1_u16(from), 16);
}

INLINE Ints
dot_int8(Ints sum, Ints x, Ints w)
{
	return vdotq_s32(sum, (int8x16_t) x, (int8x16_t) w);
}

INLINE Ints
dot_int16(Ints sum, Ints x, Ints w)
{
	int32x4_t low = vmull_s16(vget_low_s16((int16x8_t) x), vget_low_s16((int16x8_t) w));

	return sum + vpaddq_s32(low, vmull_high_s16((int16x8_t) x, (int16x8_t) w));
}

INLINE Ints
interleave(Ints a, Ints b, bool last)
{
	return (Ints) (last ? vzip2q_s16((int16x8_t) a, (int16x8_t) b)
						: vzip1q_s16((int16x8_t) a, (int16x8_t) b));
}

#include "kernel/kernel_table.h"

#endif
