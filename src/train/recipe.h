/* What to train and how: a user's config, checked and completed with defaults. */
#ifndef TRAIN_RECIPE_H
#define TRAIN_RECIPE_H

#include "train/trainer.h"

#define MAX_BATCH_SIZE 4096

typedef struct Recipe
{
	Source *base; /* NULL for a fresh classic model */
	Bytes config; /* the model's config.json */
	int horizon;
	int context;   /* the most history in a training case */
	int max_steps; /* 0 for no limit */
	int batch_size;
	double learning_rate;
} Recipe;

/* `asked` is the text of a JSON object. An unknown or unfitting key fails. */
Recipe recipe_read(Bytes asked, Source *base, int horizon, Arena *arena);

/* A trainer at the recipe's starting point, with its weight decay and clipping. */
Trainer *recipe_start(const Recipe *recipe, uint64_t seed, TrainerOptions options, Arena *arena);

#endif
