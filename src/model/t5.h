/* T5's two stacks, which Chronos-Bolt shares. */
#ifndef MODEL_T5_H
#define MODEL_T5_H

#include "model/weights.h"

/* The encoder's shape, or the decoder's. The caller may change it, as by setting single_rows. */
StackShape t5_shape(const json_t *config, bool decoder);

/* Under "encoder." or, if the shape is causal, "decoder.". `finely` asks for NARROW_FINELY. */
Stack t5_stack(Weights *weights, const StackShape *shape, bool finely);

#endif
