/*
 * Paydays, month ends and holidays, for a model that reads only the series. They come back by the
 * calendar and not after a fixed number of steps, so the model would put them on the wrong day.
 */
#ifndef SERIES_OCCASIONS_H
#define SERIES_OCCASIONS_H

#include "base/arena.h"
#include "series/case.h"
#include "series/effect.h"

/*
 * Replaces the history with one of ordinary days, which is never constant, and drops the actuals of
 * the others. Returns [horizon] effects, or NULL, and no change, if the history shows none.
 */
const Effect *remove_occasions(ForecastCase *item, Arena *arena);

#endif
