/*
 * A model as its authors publish it: config.json, weights in safetensors or PyTorch files,
 * whole or in shards, and tokenizer files. Every byte of them is untrusted.
 */
#ifndef FORMAT_CHECKPOINT_H
#define FORMAT_CHECKPOINT_H

#include "format/config.h"
#include "format/file.h"
#include "format/source.h"

#define CONFIG_FILE "config.json"
#define MAX_COMPANION_BYTES ((size_t) 64 << 20)

/* Files by name, wherever they come from. Only those that the model needs are asked for, once. */
typedef struct CheckpointFiles
{
	const char *origin; /* for messages, such as: folder "/x" */

	/* NULL if there is none. Names hold no slash. A file over `limit` bytes will be refused. */
	OpenFile *(*open)(struct CheckpointFiles *files, const char *name, size_t limit, Arena *arena);

	/* Optional: sees config.json before any large file is asked for, and may fail. */
	void (*check_config)(const json_t *config, Arena *arena);
} CheckpointFiles;

/* Reads the headers; tensors are read on demand. Integer tensors and masks are left out. */
Source *checkpoint_open(CheckpointFiles *files, Arena *arena);
Source *checkpoint_open_folder(const char *path, Arena *arena);

/* Writes model.safetensors and the source's files into a folder, which is made if absent. */
void checkpoint_write_folder(Source *source, const char *path, Arena *arena);

/* The small files that are kept with a model, ending with NULL. */
extern const char *const companion_files[];

#endif
