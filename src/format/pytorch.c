#include "format/stored.h"

void
pytorch_list(OpenFile *file, TensorList *list, Arena *arena)
{
	(void) list;
	(void) arena;
	fail(FAULT_UNSUPPORTED, "%s cannot be read yet", file->name);
}
