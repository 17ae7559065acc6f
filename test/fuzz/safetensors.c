/* Any bytes as model.safetensors. */
// seeds: test/fixtures/formats/safetensors*/*.safetensors
#include "../memory_files.h"
#include "fuzz.h"

static void
fuzz(Bytes input, Arena *arena)
{
	read_checkpoint_file("model.safetensors", input, arena);
}
