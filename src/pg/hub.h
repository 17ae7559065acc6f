/* The Hugging Face Hub, or a mirror of it, as a place to get checkpoints from. */
#ifndef PG_HUB_H
#define PG_HUB_H

void define_hub_settings(void);

#endif
