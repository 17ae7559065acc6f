/* Finds a checkpoint's files, and presents the tensors in them as one Source. */
#include "format/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#include "format/stored.h"

#define MAX_CONFIG_BYTES ((size_t) 4 << 20)
#define MAX_WEIGHT_FILE_BYTES ((size_t) 64 << 30)
#define MAX_SHARDS 256
#define MAX_STRIDED_BYTES ((size_t) 2 << 30)

/* Views and compression let a small file describe far more data than it holds. */
#define MAX_EXPANSION 8

const char *const companion_files[] = {
	"generation_config.json",
	"tokenizer.json",
	"tokenizer_config.json",
	"special_tokens_map.json",
	"added_tokens.json",
	"chat_template.jinja",
	"vocab.json",
	"target_vocab.json",
	"merges.txt",
	"spiece.model",
	"sentencepiece.bpe.model",
	"tokenizer.model",
	"source.spm",
	"target.spm",
	NULL,
};

#define MAX_FILES COUNT_OF(companion_files)

typedef struct Checkpoint
{
	Source source;
	TensorList stored; /* in the order of source.tensors */
	uint64_t file_bytes;
	const char *file_names[MAX_FILES];
	const OpenFile *files[MAX_FILES];

	/* The span of the strided tensor that was read last. */
	const StoredTensor *buffered;
	const char *buffer;
	Arena *buffer_arena;
} Checkpoint;

typedef void (*Lister)(OpenFile *file, TensorList *list, Arena *arena);

static bool
ends_with(const char *text, const char *ending)
{
	size_t length = strlen(text);

	return length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}

static OpenFile *
open_file(CheckpointFiles *files, const char *name, size_t limit, Arena *arena)
{
	OpenFile *file = files->open(files, name, limit, arena);

	if (file && file->size > limit)
		fail(FAULT_LIMIT, "%s is larger than %zu MB", name, limit >> 20);
	if (file && file_starts_with(file, "version https://git-lfs"))
		fail_with_hint(FAULT_DATA, "Run \"git lfs pull\" in the repository, or use pull_model.",
					   "%s is a Git LFS pointer, not the file itself", name);
	return file;
}

/* Editors on Windows put a byte order mark before JSON. */
static Bytes
read_whole(const OpenFile *file, Arena *arena)
{
	size_t mark = ends_with(file->name, ".json") && file_starts_with(file, "\xEF\xBB\xBF") ? 3 : 0;

	return file_read_bytes(file, mark, file->size - mark, arena);
}

static Bytes
read_named_file(Source *source, const char *name, Arena *arena)
{
	const Checkpoint *checkpoint = (Checkpoint *) source;

	for (int i = 0; i < source->file_count; i++)
		if (strcmp(checkpoint->file_names[i], name) == 0)
			return read_whole(checkpoint->files[i], arena);
	return (Bytes){0};
}

static bool
add_file(Checkpoint *checkpoint, CheckpointFiles *files, const char *name, size_t limit,
		 Arena *arena)
{
	const OpenFile *file = open_file(files, name, limit, arena);

	if (!file)
		return false;
	checkpoint->file_names[checkpoint->source.file_count] = name;
	checkpoint->files[checkpoint->source.file_count++] = file;
	return true;
}

static void
buffer_span(Checkpoint *checkpoint, const StoredTensor *tensor)
{
	if (checkpoint->buffered == tensor)
		return;
	if (tensor->span > MAX_STRIDED_BYTES)
		fail_with_hint(FAULT_LIMIT, "Save it after .contiguous(), or as safetensors.",
					   "tensor \"%s\" is a strided view of more than %zu MB", tensor->info.name,
					   MAX_STRIDED_BYTES >> 20);
	checkpoint->buffered = NULL;
	arena_release(checkpoint->buffer_arena, (ArenaMark){0});

	char *buffer = NEW(checkpoint->buffer_arena, char, tensor->span);

	tensor->storage->read(tensor->storage, tensor->offset, tensor->span, buffer);
	checkpoint->buffer = buffer;
	checkpoint->buffered = tensor;
}

/* Where the element with this row-major index lies in the span, in elements. */
static size_t
strided_place(const StoredTensor *tensor, size_t index)
{
	size_t place = 0;

	for (int axis = tensor->info.rank - 1; axis >= 0; axis--)
	{
		place += index % tensor->info.shape[axis] * tensor->strides[axis];
		index /= tensor->info.shape[axis];
	}
	return place;
}

static void
read_strided(const StoredTensor *tensor, const char *span, size_t offset, size_t size, char *out)
{
	size_t width = dtype_size(tensor->info.dtype);

	for (size_t done = 0; done < size;)
	{
		size_t skip = (offset + done) % width;
		size_t count = LESSER(width - skip, size - done);
		size_t place = strided_place(tensor, (offset + done) / width);

		memcpy(out + done, span + place * width + skip, count);
		done += count;
	}
}

static void
read_tensor(Source *source, const TensorInfo *info, size_t offset, size_t size, void *out)
{
	Checkpoint *checkpoint = (Checkpoint *) source;
	const StoredTensor *tensor = &checkpoint->stored.items[info - source->tensors];

	if (!tensor->strides)
	{
		tensor->storage->read(tensor->storage, tensor->offset + offset, size, out);
		return;
	}
	buffer_span(checkpoint, tensor);
	read_strided(tensor, checkpoint->buffer, offset, size, out);
}

static bool
add_weights(Checkpoint *checkpoint, CheckpointFiles *files, const char *name, Lister list,
			Arena *arena)
{
	OpenFile *file = open_file(files, name, MAX_WEIGHT_FILE_BYTES, arena);

	if (!file)
		return false;
	list(file, &checkpoint->stored, arena);
	checkpoint->file_bytes += file->size;
	return true;
}

static bool
add_shards(Checkpoint *checkpoint, CheckpointFiles *files, const char *name, Lister list,
		   Arena *arena)
{
	const OpenFile *index =
		open_file(files, arena_printf(arena, "%s.index.json", name), MAX_CONFIG_BYTES, arena);

	if (!index)
		return false;

	json_t *map =
		config_get(config_parse(read_whole(index, arena), index->name, arena), "weight_map");
	const char *shards[MAX_SHARDS];
	int shard_count = 0;
	const char *tensor;
	json_t *value;

	if (json_object_size(map) == 0)
		fail(FAULT_DATA, "%s has no \"weight_map\"", index->name);
	json_object_foreach(map, tensor, value)
	{
		const char *shard = json_string_value(value);
		int known = 0;

		if (!shard || !shard[0] || shard[0] == '.' || strchr(shard, '/'))
			fail(FAULT_DATA, "%s does not give a plain file name for tensor \"%s\"", index->name,
				 tensor);
		while (known < shard_count && strcmp(shards[known], shard) != 0)
			known++;
		if (known < shard_count)
			continue;
		if (shard_count == MAX_SHARDS)
			fail(FAULT_LIMIT, "%s lists more than %d shards", index->name, MAX_SHARDS);
		shards[shard_count++] = shard;
		if (!add_weights(checkpoint, files, shard, list, arena))
			fail(FAULT_DATA, "%s lacks %s, which holds tensor \"%s\"", files->origin, shard,
				 tensor);
	}
	return true;
}

static void
find_weights(Checkpoint *checkpoint, CheckpointFiles *files, Arena *arena)
{
	static const struct
	{
		const char *name;
		Lister list;
	} formats[] = {{"model.safetensors", safetensors_list}, {"pytorch_model.bin", pytorch_list}};

	for (int i = 0; i < COUNT_OF(formats); i++)
		if (add_weights(checkpoint, files, formats[i].name, formats[i].list, arena) ||
			add_shards(checkpoint, files, formats[i].name, formats[i].list, arena))
			return;
	fail_with_hint(FAULT_DATA,
				   "They must be in model.safetensors or pytorch_model.bin, or in shards that "
				   "an .index.json file of that name lists.",
				   "%s has no weights", files->origin);
}

static bool
same_view(const StoredTensor *a, const StoredTensor *b)
{
	return a->storage == b->storage && a->offset == b->offset && !a->strides && !b->strides &&
		   a->info.dtype == b->info.dtype && a->info.rank == b->info.rank &&
		   memcmp(a->info.shape, b->info.shape, sizeof a->info.shape) == 0;
}

/*
 * PyTorch files repeat a tied embedding under up to four names. Keeping the first, as
 * safetensors files do, saves the copies and keeps an UPDATE from setting them apart.
 */
static bool
is_redundant(const StoredTensor *tensor, const StoredTensor *kept, size_t kept_count, bool tied)
{
	const char *name = tensor->info.name;

	check_cancel();
	if (ends_with(name, "coder.embed_tokens.weight") || (tied && !strcmp(name, "lm_head.weight")))
		for (size_t i = 0; i < kept_count; i++)
			if (same_view(tensor, &kept[i]))
				return true;

	/* GPT-2 saves its causal mask in floats. */
	return ends_with(name, ".attn.bias") || ends_with(name, ".attn.masked_bias");
}

static void
publish_tensors(Checkpoint *checkpoint, bool tied, Arena *arena)
{
	StoredTensor *stored = checkpoint->stored.items;
	TensorInfo *tensors = NEW(arena, TensorInfo, checkpoint->stored.count);
	uint64_t bytes = 0;
	size_t count = 0;

	for (size_t i = 0; i < checkpoint->stored.count; i++)
		if (!is_redundant(&stored[i], stored, count, tied))
			stored[count++] = stored[i];
	if (count == 0)
		fail(FAULT_DATA, "the checkpoint has no floating-point tensors");
	qsort(stored, count, sizeof *stored, tensor_compare_names);
	for (size_t i = 0; i < count; i++)
	{
		tensors[i] = stored[i].info;
		bytes += tensor_bytes(&tensors[i]);
		if (i > 0 && strcmp(tensors[i].name, tensors[i - 1].name) == 0)
			fail(FAULT_DATA, "the checkpoint has tensor \"%s\" twice", tensors[i].name);
		if (bytes / MAX_EXPANSION > checkpoint->file_bytes)
			fail(FAULT_LIMIT, "with tensor \"%s\", the checkpoint is over %d times its files' size",
				 tensors[i].name, MAX_EXPANSION);
	}
	checkpoint->source.tensors = tensors;
	checkpoint->source.tensor_count = (int) count;
}

Source *
checkpoint_open(CheckpointFiles *files, Arena *arena)
{
	Checkpoint *checkpoint = NEW_ZEROED(arena, Checkpoint, 1);

	checkpoint->source =
		(Source){.files = checkpoint->file_names, .read = read_tensor, .file = read_named_file};
	checkpoint->buffer_arena = arena_nested(arena);
	if (!add_file(checkpoint, files, CONFIG_FILE, MAX_CONFIG_BYTES, arena))
		fail(FAULT_DATA, "%s has no " CONFIG_FILE, files->origin);

	const json_t *config =
		config_parse(read_whole(checkpoint->files[0], arena), CONFIG_FILE, arena);

	if (files->check_config)
		files->check_config(config, arena);
	for (const char *const *name = companion_files; *name; name++)
		add_file(checkpoint, files, *name, MAX_COMPANION_BYTES, arena);
	find_weights(checkpoint, files, arena);
	publish_tensors(checkpoint, config_bool(config, "tie_word_embeddings", true), arena);
	return &checkpoint->source;
}
