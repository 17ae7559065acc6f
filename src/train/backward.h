/* Gradients of a recorded forward pass. They do not depend on the number of threads. */
#ifndef TRAIN_BACKWARD_H
#define TRAIN_BACKWARD_H

#include "nn/tape.h"

/*
 * Walks run->tape from its end, starting from the gradients set on the pass's output, and adds
 * to the tape's gradients. It empties the tape.
 */
void backward(Run *run);

#endif
