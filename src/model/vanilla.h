/* The classic price model: torch.nn.Transformer between a linear embedding and a linear head. */
#ifndef MODEL_VANILLA_H
#define MODEL_VANILLA_H

#include "model/model.h"

#define VANILLA_MAX_CONTEXT 4096
#define VANILLA_MAX_HORIZON 1024

extern const Family vanilla_family;

/* The config with every default written out, after checking it. It lives as long as the arena. */
json_t *vanilla_full_config(const json_t *config, Arena *arena);

#endif
