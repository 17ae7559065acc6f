/*
 * The files of torch.save: a pickled dictionary of tensors, each a view of a storage. Storages are
 * members of a zip archive or, before PyTorch 1.6, follow five pickles with a length before each.
 */
#include <stdlib.h>
#include <string.h>

#include "format/archive.h"
#include "format/pickle.h"

#define MAX_PICKLE_BYTES ((size_t) 8 << 20)
#define MAX_STORAGE_KEY 100

#define REBUILD_TENSOR "torch._utils._rebuild_tensor_v2"
#define REBUILD_PARAMETER "torch._utils._rebuild_parameter"

enum
{
	NOT_WEIGHTS = -1,
	UNSUPPORTED = -2,
};

typedef struct StorageType
{
	const char *global;
	int width;
	int dtype; /* a Dtype, or one of the above */
} StorageType;

static const StorageType storage_types[] = {
	{"torch.FloatStorage", 4, DTYPE_F32},	  {"torch.HalfStorage", 2, DTYPE_F16},
	{"torch.BFloat16Storage", 2, DTYPE_BF16}, {"torch.DoubleStorage", 8, UNSUPPORTED},
	{"torch.LongStorage", 8, NOT_WEIGHTS},	  {"torch.IntStorage", 4, NOT_WEIGHTS},
	{"torch.ShortStorage", 2, NOT_WEIGHTS},	  {"torch.CharStorage", 1, NOT_WEIGHTS},
	{"torch.ByteStorage", 1, NOT_WEIGHTS},	  {"torch.BoolStorage", 1, NOT_WEIGHTS},
};

typedef struct NamedStorage
{
	const char *key;
	const StorageType *type;
	int64_t elements;
	const Storage *storage; /* NULL until it has been located */
} NamedStorage;

typedef struct TorchFile
{
	OpenFile *file;
	Archive *archive; /* NULL in the older format */
	PickleReader reader;
	NamedStorage *storages; /* sorted by key */
	size_t storage_count;
} TorchFile;

static const StorageType *
find_storage_type(const char *global)
{
	for (int i = 0; i < COUNT_OF(storage_types); i++)
		if (strcmp(storage_types[i].global, global) == 0)
			return &storage_types[i];
	return NULL;
}

static void
check_global(const char *global, const char *name)
{
	if (!find_storage_type(global) && strcmp(global, "collections.OrderedDict") != 0 &&
		strcmp(global, REBUILD_TENSOR) != 0 && strcmp(global, REBUILD_PARAMETER) != 0)
		fail_with_hint(FAULT_UNSUPPORTED,
					   "Only plain tensors are read, and code is never run. Save the model's "
					   "state_dict(), or use safetensors.",
					   "%s refers to the Python object \"%s\"", name, global);
}

static _Noreturn void
damaged(const TorchFile *torch)
{
	fail(FAULT_DATA, "%s is damaged or is not a PyTorch state dictionary", torch->file->name);
}

static const PickleValue *
item(const TorchFile *torch, const PickleValue *list, size_t index, PickleKind kind)
{
	if (index >= list->count || list->items[index]->kind != kind)
		damaged(torch);
	return list->items[index];
}

/* A reference is ("storage", type, key, device, elements). */
static NamedStorage
parse_reference(const TorchFile *torch, const PickleValue *reference)
{
	NamedStorage storage = {
		.type = find_storage_type(item(torch, reference, 1, PICKLE_GLOBAL)->text),
		.key = item(torch, reference, 2, PICKLE_STRING)->text,
		.elements = item(torch, reference, 4, PICKLE_INTEGER)->integer,
	};

	/* A sixth item other than None makes it a view of a storage, as before PyTorch 0.4. */
	if (reference->count > 5)
		item(torch, reference, 5, PICKLE_OTHER);
	if (!storage.type || strnlen(storage.key, MAX_STORAGE_KEY) == MAX_STORAGE_KEY ||
		storage.elements < 0 || storage.elements > (int64_t) 1 << 40)
		damaged(torch);
	return storage;
}

static int
compare_keys(const void *a, const void *b)
{
	return strcmp(((const NamedStorage *) a)->key, ((const NamedStorage *) b)->key);
}

static void
collect_storages(TorchFile *torch)
{
	const PickleValue *references = &torch->reader.references;

	if (references->count > MAX_TENSORS)
		fail(FAULT_LIMIT, "the checkpoint has more than %d tensors", MAX_TENSORS);

	NamedStorage *storages = NEW(torch->reader.arena, NamedStorage, references->count);

	for (size_t i = 0; i < references->count; i++)
		storages[i] = parse_reference(torch, references->items[i]);
	qsort(storages, references->count, sizeof *storages, compare_keys);
	for (size_t i = 0; i < references->count; i++)
		if (i == 0 || compare_keys(&storages[i], &storages[torch->storage_count - 1]) != 0)
			storages[torch->storage_count++] = storages[i];
	torch->storages = storages;
}

static NamedStorage *
find_storage(const TorchFile *torch, const char *key)
{
	NamedStorage *storage = bsearch(&(NamedStorage){.key = key}, torch->storages,
									torch->storage_count, sizeof(NamedStorage), compare_keys);

	if (!storage)
		damaged(torch);
	return storage;
}

static const Storage *
locate_storage(const TorchFile *torch, const char *key, const char *tensor)
{
	NamedStorage *named = find_storage(torch, key);
	Arena *arena = torch->reader.arena;

	if (!named->storage && torch->archive)
		named->storage = archive_member(torch->archive, arena_printf(arena, "data/%s", key),
										arena_printf(arena, "tensor \"%s\"", tensor));
	if (!named->storage)
		fail(FAULT_DATA, "%s is truncated: the data of tensor \"%s\" is missing", torch->file->name,
			 tensor);
	return named->storage;
}

/* Sets the span, and the strides unless they are those of a row-major tensor. */
static void
parse_strides(const TorchFile *torch, const PickleValue *given, StoredTensor *tensor)
{
	const TensorInfo *info = &tensor->info;
	int64_t *strides = NEW(torch->reader.arena, int64_t, info->rank);
	int64_t row_major = 1;
	double last = 0;

	if (tensor_elements(info) == 0)
		return;
	for (int axis = info->rank - 1; axis >= 0; row_major *= info->shape[axis--])
	{
		strides[axis] = item(torch, given, axis, PICKLE_INTEGER)->integer;
		last += (double) (info->shape[axis] - 1) * (double) strides[axis];
		if (strides[axis] < 0 || last > 0x1p40)
			fail(FAULT_DATA, "tensor \"%s\" has impossible strides", info->name);
		if (info->shape[axis] > 1 && strides[axis] != row_major)
			tensor->strides = strides;
	}
	tensor->span = ((uint64_t) last + 1) * dtype_size(info->dtype);
}

/* The call's arguments are the storage, the offset in it, the shape and the strides. */
static void
add_tensor(const TorchFile *torch, const char *name, const PickleValue *call, TensorList *list)
{
	NamedStorage named = parse_reference(torch, item(torch, call, 0, PICKLE_REFERENCE));
	int64_t offset = item(torch, call, 1, PICKLE_INTEGER)->integer;
	const PickleValue *shape = item(torch, call, 2, PICKLE_SEQUENCE);

	if (named.type->dtype == NOT_WEIGHTS)
		return;
	if (named.type->dtype == UNSUPPORTED)
		refuse_dtype(name, "float64");

	StoredTensor tensor = {.info = {name, named.type->dtype, (int) shape->count, {0}}};

	for (int axis = 0; axis < LESSER(tensor.info.rank, MAX_TENSOR_RANK); axis++)
		tensor.info.shape[axis] = item(torch, shape, axis, PICKLE_INTEGER)->integer;
	tensor_check(&tensor.info);
	if (offset < 0 || offset > named.elements)
		fail(FAULT_DATA, "tensor \"%s\" starts outside its storage", name);
	tensor.offset = (uint64_t) offset * named.type->width;
	parse_strides(torch, item(torch, call, 3, PICKLE_SEQUENCE), &tensor);
	tensor.storage = locate_storage(torch, named.key, name);
	tensor_list_add(list, &tensor, torch->file, torch->reader.arena);
}

static bool
calls(const PickleValue *value, const char *function)
{
	return value->kind == PICKLE_CALL && strcmp(value->text, function) == 0;
}

static const PickleValue *
read_zipped(TorchFile *torch)
{
	Arena *arena = torch->reader.arena;
	const Storage *pickle = archive_member(torch->archive, "data.pkl", "the list of tensors");
	const Storage *order = archive_member(torch->archive, "byteorder", "the byte order");

	if (!pickle)
		damaged(torch);
	if (order && order->size != strlen("little"))
		fail(FAULT_UNSUPPORTED, "%s was saved on a big-endian machine", torch->file->name);
	if (pickle->size > MAX_PICKLE_BYTES)
		fail(FAULT_LIMIT, "the pickle in %s is larger than %zu MB", torch->file->name,
			 MAX_PICKLE_BYTES >> 20);

	char *bytes = NEW(arena, char, pickle->size);

	pickle->read(pickle, 0, pickle->size, bytes);
	torch->reader.input = (Bytes){bytes, pickle->size};

	const PickleValue *state = pickle_read(&torch->reader);

	collect_storages(torch);
	return state;
}

/* In a truncated file the last storages are short or absent; their tensors report it. */
static void
lay_out_storages(TorchFile *torch, const PickleValue *keys)
{
	OpenFile *file = torch->file;
	uint64_t position = torch->reader.position;

	for (size_t i = 0; i < keys->count && position + sizeof(int64_t) <= file->size; i++)
	{
		NamedStorage *named = find_storage(torch, item(torch, keys, i, PICKLE_STRING)->text);
		uint64_t size = (uint64_t) named->elements * named->type->width;
		int64_t elements;

		file_read(file, position, sizeof elements, &elements);
		if (elements != named->elements)
			damaged(torch);
		position += sizeof elements;
		named->storage =
			file_storage(file, position, LESSER(size, file->size - position), torch->reader.arena);
		position += size;
	}
}

/* The pickles are a magic number, a version, facts about the machine, the state and the keys. */
static const PickleValue *
read_legacy(TorchFile *torch)
{
	PickleReader *reader = &torch->reader;

	reader->input =
		file_read_bytes(torch->file, 0, LESSER(torch->file->size, MAX_PICKLE_BYTES), reader->arena);
	if (pickle_read(reader)->kind != PICKLE_OTHER || pickle_read(reader)->integer != 1001)
		damaged(torch);
	pickle_read(reader);

	const PickleValue *state = pickle_read(reader);

	collect_storages(torch);
	lay_out_storages(torch, pickle_read(reader));
	return state;
}

void
pytorch_list(OpenFile *file, TensorList *list, Arena *arena)
{
	TorchFile torch = {
		.file = file,
		.archive = file_starts_with(file, "PK") ? archive_open(file, arena) : NULL,
		.reader = {.name = file->name, .arena = arena, .check_global = check_global},
	};
	const PickleValue *state = torch.archive ? read_zipped(&torch) : read_legacy(&torch);

	if (state->kind != PICKLE_DICT)
		damaged(&torch);
	for (size_t i = 0; i < state->count; i += 2)
	{
		const PickleValue *value = state->items[i + 1];

		check_cancel();
		if (calls(value, REBUILD_PARAMETER))
			value = item(&torch, value, 0, PICKLE_CALL);
		if (calls(value, REBUILD_TENSOR))
			add_tensor(&torch, item(&torch, state, i, PICKLE_STRING)->text, value, list);
	}
}
