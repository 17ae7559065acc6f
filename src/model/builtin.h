/* The default forecaster: a small encoder-decoder that blends the guides of series/guides.h. */
#ifndef MODEL_BUILTIN_H
#define MODEL_BUILTIN_H

#include "model/model.h"

/* Raise this when the briefing or the blend changes meaning: older weights no longer fit them. */
#define BUILTIN_RECIPE 1

extern const Family builtin_family;

#endif
