/* Safetensors: an 8-byte length, a JSON header of types, shapes and offsets, then the data. */
#include <stdlib.h>
#include <string.h>

#include "format/config.h"
#include "format/stored.h"

#define MAX_HEADER_BYTES (8 << 20)
#define COPY_BYTES ((size_t) 1 << 20)
#define METADATA "__metadata__"

static const char *const dtype_codes[] = {
	[DTYPE_F32] = "F32", [DTYPE_F16] = "F16", [DTYPE_BF16] = "BF16"};

/* Returns false for integers and booleans, which are buffers and not weights. */
static bool
parse_dtype(const char *code, TensorInfo *tensor)
{
	for (int dtype = 0; dtype < COUNT_OF(dtype_codes); dtype++)
		if (strcmp(code, dtype_codes[dtype]) == 0)
		{
			tensor->dtype = dtype;
			return true;
		}
	if (code[0] != 'I' && code[0] != 'U' && strcmp(code, "BOOL") != 0)
		refuse_dtype(tensor->name, code);
	return false;
}

static void
parse_shape(const json_t *shape, TensorInfo *tensor)
{
	tensor->rank = (int) json_array_size(shape);
	for (int axis = 0; axis < LESSER(tensor->rank, MAX_TENSOR_RANK); axis++)
	{
		const json_t *size = json_array_get(shape, axis);

		tensor->shape[axis] = json_is_integer(size) ? json_integer_value(size) : -1;
	}
	tensor_check(tensor);
}

static bool
parse_entry(json_t *entry, const OpenFile *file, StoredTensor *tensor)
{
	const char *code;
	json_t *shape;
	json_int_t start;
	json_int_t end;

	if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &code, "shape", &shape, "data_offsets",
					&start, &end) != 0 ||
		!json_is_array(shape) || start < 0 || end < start)
		fail(FAULT_DATA, "the header of %s has a damaged entry for tensor \"%s\"", file->name,
			 tensor->info.name);
	if (!parse_dtype(code, &tensor->info))
		return false;
	parse_shape(shape, &tensor->info);
	tensor->offset = start;
	tensor->span = end - start;
	if (tensor->span != tensor_bytes(&tensor->info))
		fail(FAULT_DATA, "tensor \"%s\" in %s has %zu bytes, but its shape and type need %zu",
			 tensor->info.name, file->name, (size_t) tensor->span, tensor_bytes(&tensor->info));
	return true;
}

static int
compare_places(const void *a, const void *b)
{
	const StoredTensor *x = a;
	const StoredTensor *y = b;

	if (x->offset != y->offset)
		return x->offset < y->offset ? -1 : 1;
	return (x->span > y->span) - (x->span < y->span);
}

static void
check_apart(StoredTensor *tensors, size_t count, const OpenFile *file)
{
	qsort(tensors, count, sizeof *tensors, compare_places);
	for (size_t i = 1; i < count; i++)
		if (tensors[i].offset < tensors[i - 1].offset + tensors[i - 1].span)
			fail(FAULT_DATA, "tensors \"%s\" and \"%s\" overlap in %s", tensors[i - 1].info.name,
				 tensors[i].info.name, file->name);
}

void
safetensors_list(OpenFile *file, TensorList *list, Arena *arena)
{
	uint64_t length;

	file_read(file, 0, sizeof length, &length);
	if (length > MAX_HEADER_BYTES)
		fail(FAULT_DATA, "%s is not a safetensors file, or its header is over %d MB", file->name,
			 MAX_HEADER_BYTES >> 20);

	json_t *header = config_parse(file_read_bytes(file, sizeof length, length, arena),
								  arena_printf(arena, "the header of %s", file->name), arena);
	uint64_t start = sizeof length + length;
	const Storage *data = file_storage(file, start, file->size - start, arena);
	size_t first = list->count;
	const char *name;
	json_t *entry;

	json_object_foreach(header, name, entry)
	{
		StoredTensor tensor = {.info.name = name, .storage = data};

		if (strcmp(name, METADATA) != 0 && parse_entry(entry, file, &tensor))
			tensor_list_add(list, &tensor, file, arena);
	}
	if (list->count > first)
		check_apart(list->items + first, list->count - first, file);
}

static void
append_json_string(TextBuffer *out, const char *text)
{
	buffer_append(out, "\"", 1);
	for (; *text; text++)
		if (*text == '"' || *text == '\\' || (unsigned char) *text < ' ')
			buffer_printf(out, "\\u%04x", *text);
		else
			buffer_append(out, text, 1);
	buffer_append(out, "\"", 1);
}

static void
write_header(const TensorInfo **tensors, int count, OpenFile *file, Arena *arena)
{
	TextBuffer header = {.arena = arena};
	size_t offset = 0;

	buffer_printf(&header, "{\"" METADATA "\":{\"format\":\"pt\"}");
	for (int i = 0; i < count; i++)
	{
		const TensorInfo *tensor = tensors[i];

		buffer_printf(&header, ",");
		append_json_string(&header, tensor->name);
		buffer_printf(&header, ":{\"dtype\":\"%s\",\"shape\":[", dtype_codes[tensor->dtype]);
		for (int axis = 0; axis < tensor->rank; axis++)
			buffer_printf(&header, "%s%d", axis ? "," : "", (int) tensor->shape[axis]);
		buffer_printf(&header, "],\"data_offsets\":[%zu,%zu]}", offset,
					  offset + tensor_bytes(tensor));
		offset += tensor_bytes(tensor);
	}
	buffer_printf(&header, "}%*s", (int) (7 - header.size % 8), "");

	uint64_t length = header.size;

	file_append(file, &length, sizeof length);
	file_append(file, header.data, header.size);
}

void
safetensors_write(Source *source, OpenFile *file, Arena *arena)
{
	const TensorInfo **tensors = NEW(arena, const TensorInfo *, source->tensor_count);
	char *piece = NEW(arena, char, COPY_BYTES);
	int count = 0;

	/* Wide elements first, so that every tensor is aligned for readers that map the file. */
	for (size_t width = 4; width >= 2; width /= 2)
		for (int i = 0; i < source->tensor_count; i++)
			if (dtype_size(source->tensors[i].dtype) == width)
				tensors[count++] = &source->tensors[i];
	write_header(tensors, count, file, arena);
	for (int i = 0; i < count; i++)
		for (size_t done = 0, total = tensor_bytes(tensors[i]); done < total; done += COPY_BYTES)
		{
			size_t size = LESSER(COPY_BYTES, total - done);

			source->read(source, tensors[i], done, size, piece);
			file_append(file, piece, size);
		}
}
