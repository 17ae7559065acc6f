/* The checks and plain storage that the readers of weight files share. */
#include "format/stored.h"

static void
read_from_file(const Storage *storage, uint64_t offset, size_t size, void *out)
{
	file_read(storage->container, storage->position + offset, size, out);
}

Storage *
file_storage(OpenFile *file, uint64_t position, uint64_t size, Arena *arena)
{
	Storage storage = {read_from_file, file, position, size};

	return arena_copy(arena, &storage, 1, sizeof storage);
}

void
tensor_list_add(TensorList *list, const StoredTensor *tensor, const OpenFile *file, Arena *arena)
{
	uint64_t size = tensor->storage->size;

	if (tensor->offset > size || tensor->span > size - tensor->offset)
		fail(FAULT_DATA, "%s is truncated: the data of tensor \"%s\" is incomplete", file->name,
			 tensor->info.name);
	if (list->count == MAX_TENSORS)
		fail(FAULT_LIMIT, "the checkpoint has more than %d tensors", MAX_TENSORS);
	list->items = arena_grow(arena, list->items, &list->capacity, list->count + 1, sizeof *tensor);
	list->items[list->count++] = *tensor;
}

void
refuse_dtype(const char *tensor, const char *dtype)
{
	fail_with_hint(FAULT_UNSUPPORTED, "Save the model in float32, float16 or bfloat16.",
				   "tensor \"%s\" has the unsupported type %s", tensor, dtype);
}
