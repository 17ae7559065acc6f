/*
 * Preloaded into a benchmark, this hides the instructions that came after AVX2 from peers that have
 * no setting for it. Linux makes this process's CPUID trap, and the handler gives the answer.
 */
#ifdef __x86_64__

#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define FEATURES_LEAF 7

static long
allow_cpuid(int allowed)
{
	return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed);
}

static void
answer_cpuid(int number, siginfo_t *about, void *context)
{
	greg_t *registers = ((ucontext_t *) context)->uc_mcontext.gregs;
	unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;

	if (about->si_code != SI_KERNEL || memcmp((void *) registers[REG_RIP], "\x0f\xa2", 2) != 0)
	{
		signal(number, SIG_DFL);
		return;
	}
	allow_cpuid(1);
	__cpuid_count(leaf, part, a, b, c, d);
	allow_cpuid(0);
	if (leaf == FEATURES_LEAF)
	{
		a = c = d = 0;
		b &= part == 0 ? bit_AVX2 | bit_BMI | bit_BMI2 | bit_ADX | bit_SHA : 0;
	}
	registers[REG_RAX] = a;
	registers[REG_RBX] = b;
	registers[REG_RCX] = c;
	registers[REG_RDX] = d;
	registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void
start(void)
{
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO},
			  NULL);

	/* Programs that it starts, such as a compiler, have handlers of their own. */
	unsetenv("LD_PRELOAD");
	if (allow_cpuid(0) != 0)
		perror("ONNX Runtime is not held to AVX2, because CPUID cannot be trapped here");
}

#endif
