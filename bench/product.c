/*
 * The rate of the matrix products on one core, beside the CPU's peak for 8-bit products.
 * The peak is that of the instructions the kernel uses, repeated in registers.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/random.h"
#include "kernel/kernels.h"

#define ROUNDS 5
#define PEAK_REPEATS 4000000

static double
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double) now.tv_sec + (double) now.tv_nsec * 1e-9;
}

static double
median(double *rates)
{
	qsort(rates, ROUNDS, sizeof(double), compare_doubles);
	return rates[ROUNDS / 2];
}

/* Runs 12 independent chains of the kernel's inner step, and returns its multiply-adds. */
static double
run_at_peak(void)
{
#if defined(__x86_64__)
	if (strcmp(kernels->name, "avx512") == 0)
	{
		for (int i = 0; i < PEAK_REPEATS; i++)
			__asm__ volatile(".irp r,0,1,2,3,4,5,6,7,8,9,10,11\n"
							 "vpdpbusd %zmm14, %zmm15, %zmm\\r\n"
							 ".endr");
		__asm__ volatile("vzeroupper");
		return 12.0 * 64 * PEAK_REPEATS;
	}
	if (strcmp(kernels->name, "avx2") == 0)
	{
		for (int i = 0; i < PEAK_REPEATS; i++)
			__asm__ volatile(".irp r,0,1,2,3,4,5,6,7,8,9,10,11\n"
							 "vpmaddubsw %ymm14, %ymm15, %ymm12\n"
							 "vpmaddubsw %ymm15, %ymm14, %ymm13\n"
							 "vpaddw %ymm12, %ymm13, %ymm12\n"
							 "vpaddw %ymm12, %ymm\\r, %ymm\\r\n"
							 ".endr");
		__asm__ volatile("vzeroupper");
		return 12.0 * 64 * PEAK_REPEATS;
	}
#endif
	return 0;
}

/* In G operations a second, two to a multiply-add. */
static double
peak_rate(void)
{
	double rates[ROUNDS];

	for (int round = 0; round < ROUNDS; round++)
	{
		double start = seconds();
		double work = run_at_peak();

		rates[round] = 2e-9 * work / (seconds() - start);
	}
	return median(rates);
}

static double
product_rate(const Matrix *matrix, const Product *product)
{
	double work = (double) product->rows * matrix->outputs * matrix->inputs;
	int repeats = (int) (1e9 / work / (product->rows < 4 ? 8 : 1)) + 1;
	double rates[ROUNDS];

	for (int round = 0; round < ROUNDS; round++)
	{
		double start = seconds();

		for (int i = 0; i < repeats; i++)
			matrix_multiply(matrix, product, 1);
		rates[round] = 2e-9 * work * repeats / (seconds() - start);
	}
	return median(rates);
}

int
main(int argument_count, char **arguments)
{
	static const MatrixFormat formats[] = {MATRIX_FLOAT, MATRIX_INT16, MATRIX_INT8};
	static const char *const names[] = {"float32", "int16", "int8"};
	static const int row_counts[] = {1, 4, 20, 128, 1024};
	int outputs = argument_count == 3 ? (int) strtol(arguments[1], NULL, 10) : 2048;
	int inputs = argument_count == 3 ? (int) strtol(arguments[2], NULL, 10) : 512;
	Arena *arena = arena_create(NO_LIMIT);
	size_t count = (size_t) GREATER(outputs, 1024) * inputs;
	float *numbers = NEW(arena, float, count);
	float *out = NEW(arena, float, (size_t) 1024 * outputs);
	Random random = {1};
	double peak = peak_rate(), at_128 = 0;

	for (size_t i = 0; i < count; i++)
		numbers[i] = (float) random_normal(&random);
	printf("%s, %d x %d weights, G operations/s at 1, 4, 20, 128 and 1024 rows\n", kernels->name,
		   outputs, inputs);
	for (int kind = 0; kind < COUNT_OF(formats); kind++)
	{
		MatrixFormat format = formats[kind];
		char *packed = NEW(arena, char, matrix_bytes(format, outputs, inputs));
		Matrix matrix = {format, outputs, inputs, .data = packed};

		matrix_pack(format, numbers, outputs, inputs, packed, arena);
		printf("%-8s", names[kind]);
		for (int i = 0; i < COUNT_OF(row_counts); i++)
		{
			double rate = product_rate(&matrix, &(Product){numbers, inputs, row_counts[i],
														   .out = out, .out_stride = outputs});

			printf(" %6.0f", rate);
			at_128 = row_counts[i] == 128 ? rate : at_128;
		}
		printf("\n");
	}
	if (peak > 0)
		printf("int8 at 128 rows: %.0f%% of the peak of %.0f (target 70%%)\n", 100 * at_128 / peak,
			   peak);
	arena_destroy(arena);
	return 0;
}
