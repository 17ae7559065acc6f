/* A model as named tensors and small files, wherever it is kept: a folder, rows or memory. */
#ifndef FORMAT_SOURCE_H
#define FORMAT_SOURCE_H

#include "base/arena.h"

#define MAX_TENSOR_RANK 8
#define MAX_TENSOR_NAME 500
#define MAX_TENSORS 50000

typedef enum Dtype
{
	DTYPE_F32,
	DTYPE_F16,
	DTYPE_BF16,
} Dtype;

/* Elements are row-major and little-endian. Whoever makes one has checked that sizes fit. */
typedef struct TensorInfo
{
	const char *name;
	Dtype dtype;
	int rank;
	int64_t shape[MAX_TENSOR_RANK];
} TensorInfo;

typedef struct Source Source;

/* Its functions may call the server, so use them on the main thread and outside attempt(). */
struct Source
{
	const TensorInfo *tensors; /* sorted by strcmp of their names */
	int tensor_count;
	const char *const *files; /* config.json, and generation and tokenizer files */
	int file_count;

	/* Copies bytes [offset, offset + size) of one of `tensors`. */
	void (*read)(Source *source, const TensorInfo *tensor, size_t offset, size_t size, void *out);

	/* A whole file, followed by a NUL that `size` leaves out; data is NULL if there is none. */
	Bytes (*file)(Source *source, const char *name, Arena *arena);
};

size_t dtype_size(Dtype dtype);
size_t tensor_elements(const TensorInfo *tensor);
size_t tensor_bytes(const TensorInfo *tensor);

/* Fails unless the name, the rank and each size are within limits, so that sizes fit. */
void tensor_check(const TensorInfo *tensor);

/* For qsort, on anything that starts with a TensorInfo. */
int tensor_compare_names(const void *a, const void *b);

/* NULL if there is none. */
const TensorInfo *source_find(const Source *source, const char *name);

/* `stored` need not be aligned. */
void widen_to_float(Dtype dtype, const void *stored, size_t count, float *out);
bool all_finite(Dtype dtype, const void *stored, size_t count);

/* Elements [first, first + count) as float32. */
void source_read_floats(Source *source, const TensorInfo *tensor, size_t first, size_t count,
						float *out);

#endif
