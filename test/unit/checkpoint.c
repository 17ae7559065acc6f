/* Checkpoint files of every format, whole and damaged. tools/checkpoint_fixtures.py wrote them. */
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdlib.h>

#include "../memory_files.h"
#include "check.h"

#define FORMATS "test/fixtures/formats/"
#define SAFETENSORS "model.safetensors"
#define PYTORCH "pytorch_model.bin"

static Arena *arena;

/* No aliases of the embedding, no integers and no mask. */
static const char *const expected_tensors =
	"bfloat16:2[3,7] empty:0[0,3] float16:1[5] offset.late:0[2,5] offset.soon:0[10] "
	"parameter:0[300] permuted:1[2,3,4] scalar:0[] shared.weight:0[6,4] spaced:0[4,3] "
	"transposed:0[5,7] ";

static const char *
list_tensors(const Source *source)
{
	TextBuffer text = {.arena = arena};

	for (const TensorInfo *tensor = source->tensors;
		 tensor < source->tensors + source->tensor_count; tensor++)
	{
		buffer_printf(&text, "%s:%d[", tensor->name, tensor->dtype);
		for (int axis = 0; axis < tensor->rank; axis++)
			buffer_printf(&text, "%s%d", axis ? "," : "", (int) tensor->shape[axis]);
		buffer_printf(&text, "] ");
	}
	return text.data;
}

/* Reads each tensor's second half before its first. */
static int
count_wrong_elements(Source *source)
{
	int wrong = 0;

	for (int i = 0; i < source->tensor_count; i++)
	{
		const TensorInfo *tensor = &source->tensors[i];
		size_t count = tensor_elements(tensor);
		float *values = NEW(arena, float, count);

		source_read_floats(source, tensor, count / 2, count - count / 2, values + count / 2);
		source_read_floats(source, tensor, 0, count / 2, values);
		for (size_t at = 0; at < count; at++)
			wrong += values[at] != (float) ((int) (at % 17) - 8) / 4;
	}
	return wrong;
}

static Source *
check_folder(const char *path)
{
	Source *source = checkpoint_open_folder(path, arena);

	check(strcmp(list_tensors(source), expected_tensors) == 0, "%s has its tensors", path);
	check(count_wrong_elements(source) == 0, "%s has their elements", path);
	return source;
}

static int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void) status, (void) kind, (void) place;
	return remove(path);
}

static void
test_formats(void)
{
	static const char *const folders[] = {"safetensors", "safetensors_shards", "zip",
										  "zip_shards",	 "deflated",		   "legacy"};
	char written[] = "/tmp/transformer-test-XXXXXX";

	for (int i = 0; i < COUNT_OF(folders); i++)
		check_folder(arena_printf(arena, FORMATS "%s", folders[i]));
	checkpoint_write_folder(checkpoint_open_folder(FORMATS "legacy", arena), mkdtemp(written),
							arena);
	check_folder(written);
	nftw(written, remove_entry, 1, FTW_DEPTH);
}

typedef struct NamedBytes
{
	const char *name;
	Bytes content;
} NamedBytes;

static void
read_named(void *argument)
{
	const NamedBytes *file = argument;

	read_checkpoint_file(file->name, file->content, arena);
}

static void
check_refused(const char *name, Bytes content, FaultKind kind, const char *part)
{
	check_fails(read_named, &(NamedBytes){name, content}, kind, part);
}

static Bytes
fixture(const char *folder, const char *name)
{
	const char *path = arena_printf(arena, FORMATS "%s/%s", folder, name);
	const OpenFile *file = file_adopt(open(path, O_RDONLY), path, arena);

	return file_read_bytes(file, 0, file->size, arena);
}

static Bytes
text_bytes(const char *text)
{
	return (Bytes){text, strlen(text)};
}

/* A safetensors file with 16 bytes of data. Its header has ' for ". */
static Bytes
with_header(const char *header)
{
	TextBuffer file = {.arena = arena};

	buffer_append(&file, &(uint64_t){strlen(header)}, sizeof(uint64_t));
	for (; *header; header++)
		buffer_append(&file, *header == '\'' ? "\"" : header, 1);
	buffer_append(&file, (char[16]){0}, 16);
	return (Bytes){file.data, file.size};
}

static void
test_bad_headers(void)
{
	static const struct
	{
		const char *entry;
		FaultKind kind;
		const char *message;
	} cases[] = {
		{"'F32','shape':[5],'data_offsets':[0,20]", FAULT_DATA, "tensor \"w\" is incomplete"},
		{"'F32','shape':[3],'data_offsets':[0,16]", FAULT_DATA, "has 16 bytes, but its shape"},
		{"'F32','shape':[4],'data_offsets':[16,0]", FAULT_DATA, "damaged entry for tensor \"w\""},
		{"'F32','shape':[-4,-1],'data_offsets':[0,16]", FAULT_DATA, "impossible shape"},
		{"'F32','shape':[1073741824,1073741824,4],'data_offsets':[0,0]", FAULT_DATA, "impossible"},
		{"'F32','shape':[1,1,1,1,1,1,1,1,4],'data_offsets':[0,16]", FAULT_LIMIT, "than 8 axes"},
		{"'F64','shape':[2],'data_offsets':[0,16]", FAULT_UNSUPPORTED, "unsupported type F64"},
		{"'I64','shape':[2],'data_offsets':[0,16]", FAULT_DATA, "no floating-point tensors"},
		{"'F32','shape':[4],'data_offsets':[0,16]},'v':{'dtype':'F16','shape':[1],"
		 "'data_offsets':[2,4]",
		 FAULT_DATA, "tensors \"w\" and \"v\" overlap"},
	};

	for (int i = 0; i < COUNT_OF(cases); i++)
		check_refused(SAFETENSORS,
					  with_header(arena_printf(arena, "{'w':{'dtype':%s}}", cases[i].entry)),
					  cases[i].kind, cases[i].message);
}

static void
test_bad_files(void)
{
	Bytes pointer = text_bytes("version https://git-lfs.github.com/spec/v1\noid sha256:00\n");
	Bytes page = text_bytes("<!DOCTYPE html><title>Not found</title>");
	Bytes zip = fixture("zip", PYTORCH);
	const float pair[] = {1.75f, 2};

	check_refused(SAFETENSORS, pointer, FAULT_DATA, "is a Git LFS pointer");
	check_refused(PYTORCH, pointer, FAULT_DATA, "is a Git LFS pointer");
	check_refused(SAFETENSORS, page, FAULT_DATA, "is not a safetensors file");
	check_refused(PYTORCH, page, FAULT_DATA, "is not a PyTorch checkpoint");
	check_refused("other.bin", page, FAULT_DATA, "has no weights");
	check_refused(PYTORCH, fixture("code", PYTORCH), FAULT_UNSUPPORTED, "__builtin__.print");
	check_refused(PYTORCH, fixture("float64", PYTORCH), FAULT_UNSUPPORTED, "type float64");
	check_refused(PYTORCH, fixture("expanded", PYTORCH), FAULT_LIMIT, "over 8 times");
	check_refused(SAFETENSORS ".index.json", text_bytes("{\"weight_map\": {\"w\": \"../x\"}}"),
				  FAULT_DATA, "plain file name for tensor \"w\"");
	check_refused(SAFETENSORS ".index.json", text_bytes("{\"weight_map\": {\"w\": \"x\"}}"),
				  FAULT_DATA, "lacks x, which holds tensor \"w\"");

	/* The first float32 storage that holds these is the embedding's. */
	*(char *) memmem(zip.data, zip.size, pair, sizeof pair) ^= 1;
	check_refused(PYTORCH, zip, FAULT_DATA, "could not read tensor \"shared.weight\"");
}

/* Only the integer buffers at the end of a file may be cut off unnoticed. */
static void
test_truncation(const char *folder, const char *name)
{
	Bytes whole = fixture(folder, name);
	int accepted = 0;

	for (size_t size = 0; size + 100 < whole.size; size += 7)
	{
		ArenaMark mark = arena_mark(arena);
		Fault fault;

		accepted += attempt(read_named, &(NamedBytes){name, {whole.data, size}}, &fault) ||
					fault.kind != FAULT_DATA;
		arena_release(arena, mark);
	}
	check(accepted == 0, "%s is refused wherever it is cut", folder);
}

int
main(void)
{
	arena = arena_create(NO_LIMIT);
	test_formats();
	test_bad_headers();
	test_bad_files();
	test_truncation("safetensors", SAFETENSORS);
	test_truncation("zip", PYTORCH);
	test_truncation("legacy", PYTORCH);
	check(config_number(
			  config_parse(text_bytes("{\"most\": 1000000000000000019884624838656}"), "x", arena),
			  "most", 0, 0, INFINITY) == 1e30,
		  "an integer beyond 64 bits is a number");
	check(all_finite(DTYPE_F32, (float[]){0, -3.4e38f}, 2), "the largest floats are finite");
	check(!all_finite(DTYPE_F32, (float[]){0, NAN}, 2) &&
			  !all_finite(DTYPE_F16, (uint16_t[]){0, 0xfc00}, 2) &&
			  !all_finite(DTYPE_BF16, (uint16_t[]){0, 0x7f80}, 2),
		  "NaN and infinity are not, in any type");
	arena_destroy(arena);
	return checks_done();
}
