/*
 * OpenBLAS starts a pool of threads as it loads, unless the environment says otherwise, and
 * those threads would take the server's signals. So it is loaded by hand, on first use.
 */
#include "kernel/blas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"

#define LIBRARY "libopenblas.so.0"

static struct
{
	__typeof__(cblas_sgemm) *sgemm;
	__typeof__(cblas_sgemv) *sgemv;
	__typeof__(openblas_get_config) *config;
	char error[256];
} blas;

/* Runs as the program starts, because setenv is not safe once there are threads. */
__attribute__((constructor)) static void
forbid_threads(void)
{
	setenv("OPENBLAS_NUM_THREADS", "1", true);
}

static void
open_library(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	if (!library)
	{
		snprintf(blas.error, sizeof blas.error, "%s", dlerror());
		return;
	}
	blas.sgemm = dlsym(library, "cblas_sgemm");
	blas.sgemv = dlsym(library, "cblas_sgemv");
	blas.config = dlsym(library, "openblas_get_config");
	((__typeof__(openblas_set_num_threads) *) dlsym(library, "openblas_set_num_threads"))(1);
}

static void
require_library(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_library);
	if (!blas.sgemm)
		fail_with_hint(FAULT_UNSUPPORTED, "Install OpenBLAS (libopenblas0 on Debian and Ubuntu).",
					   "cannot load OpenBLAS: %s", blas.error);
}

void
blas_multiply(int rows, int columns, int depth, BlasOperand a, BlasOperand b, float keep,
			  float *out, size_t out_stride)
{
	require_library();

	/* sgemm would copy all of b to multiply it by one row. */
	if (rows == 1 && !a.transposed && b.transposed)
		blas.sgemv(CblasRowMajor, CblasNoTrans, columns, depth, 1, b.data, (int) b.stride, a.data,
				   1, keep, out, 1);
	else
		blas.sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
				   b.transposed ? CblasTrans : CblasNoTrans, rows, columns, depth, 1, a.data,
				   (int) a.stride, b.data, (int) b.stride, keep, out, (int) out_stride);
}

const char *
blas_description(void)
{
	require_library();
	return blas.config();
}
