/* Chooses the kernels for the CPU that we find ourselves on. */
#include "kernel/kernels.h"

#include <stdlib.h>
#include <string.h>
#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

extern const Kernels avx512_kernels, avx2_kernels, neon_kernels, portable_kernels;

const Kernels *kernels;
static const Kernels *usable[4];

__attribute__((constructor)) static void
choose_kernels(void)
{
	const char *wanted = getenv("TRANSFORMER_KERNELS");
	int count = 0;

#if defined(__x86_64__)
	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
		__builtin_cpu_supports("avx512vl"))
		usable[count++] = &avx512_kernels;
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
		usable[count++] = &avx2_kernels;
#elif defined(__aarch64__)
	if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
		usable[count++] = &neon_kernels;
#endif
	usable[count++] = &portable_kernels;

	kernels = usable[0];
	for (int i = 0; wanted && i < count; i++)
		if (strcmp(wanted, usable[i]->name) == 0)
			kernels = usable[i];
}

const char *
kernels_name(void)
{
	return kernels->name;
}

const Kernels *const *
usable_kernels(void)
{
	return usable;
}
