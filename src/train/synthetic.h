/* Made-up series with the habits of real ones, on which the built-in forecaster is trained. */
#ifndef TRAIN_SYNTHETIC_H
#define TRAIN_SYNTHETIC_H

#include "base/arena.h"
#include "base/random.h"
#include "series/case.h"

/* A raw case with actuals. Its history may be constant. */
ForecastCase synthetic_case(Random *random, Arena *arena);

#endif
