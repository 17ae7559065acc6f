/* Any bytes as pytorch_model.bin. The older format has no checksums, so it reaches the pickles. */
// seeds: test/fixtures/formats/legacy/*.bin test/fixtures/formats/zip*/*.bin
// seeds: test/fixtures/formats/deflated/*.bin test/fixtures/formats/expanded/*.bin
#include "../memory_files.h"
#include "fuzz.h"

static void
fuzz(Bytes input, Arena *arena)
{
	read_checkpoint_file("pytorch_model.bin", input, arena);
}
