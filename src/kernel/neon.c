/* Kernels for 64-bit Arm with the dot-product instructions. */
#if defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)

#include <arm_neon.h>

#define KERNELS neon_kernels
#define KERNELS_NAME "neon"
#define LANES 4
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
dot_int8(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1)
{
	sum = vdotq_s32(sum, (int8x16_t) a0, (int8x16_t) w0);
	return vdotq_s32(sum, (int8x16_t) a1, (int8x16_t) w1);
}

INLINE Ints
dot_int16(Ints sum, Ints a0, Ints w0, Ints a1, Ints w1)
{
	int32x4_t low = vmull_s16(vget_low_s16((int16x8_t) a0), vget_low_s16((int16x8_t) w0));
	int32x4_t high = vmull_high_s16((int16x8_t) a0, (int16x8_t) w0);

	low = vmlal_s16(low, vget_low_s16((int16x8_t) a1), vget_low_s16((int16x8_t) w1));
	high = vmlal_high_s16(high, (int16x8_t) a1, (int16x8_t) w1);
	return sum + vpaddq_s32(low, high);
}

#include "kernel/kernel_table.h"

#endif
