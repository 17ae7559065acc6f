/* What the readers of weight files hand to checkpoint.c: where each tensor's elements lie. */
#ifndef FORMAT_STORED_H
#define FORMAT_STORED_H

#include "format/file.h"
#include "format/source.h"

/* A run of bytes in a file or in a member of an archive. */
typedef struct Storage
{
	void (*read)(const struct Storage *storage, uint64_t offset, size_t size, void *out);
	void *container;
	uint64_t position; /* within the container */
	uint64_t size;
} Storage;

typedef struct StoredTensor
{
	TensorInfo info;
	const Storage *storage;
	uint64_t offset;		/* of its first element, in bytes */
	const int64_t *strides; /* in elements; NULL if it is row-major */
	uint64_t span;			/* bytes from its first element to the end of its last */
} StoredTensor;

typedef struct TensorList
{
	StoredTensor *items;
	size_t count;
	size_t capacity;
} TensorList;

Storage *file_storage(OpenFile *file, uint64_t position, uint64_t size, Arena *arena);

/* Adds a tensor whose shape has passed tensor_check(), if it lies within its storage. */
void tensor_list_add(TensorList *list, const StoredTensor *tensor, const OpenFile *file,
					 Arena *arena);

_Noreturn void refuse_dtype(const char *tensor, const char *dtype);

void safetensors_list(OpenFile *file, TensorList *list, Arena *arena);
void safetensors_write(Source *source, OpenFile *file, Arena *arena);
void pytorch_list(OpenFile *file, TensorList *list, Arena *arena);

#endif
