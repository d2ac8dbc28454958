// Inputs for a model that is given none.

#ifndef TAP_IO_RANDOM_INPUT_H
#define TAP_IO_RANDOM_INPUT_H

#include "tensor/tensor.h"

// Seeded data for an input. Unknown dimensions become 1. Integers are 0 or 1, so that they are
// valid as ids and masks; a short list of them, which may hold lengths, is all ones.
TAP_MUST_USE tap_status tap_random_input(const tap_port *port, uint64_t seed, tap_arena *arena,
                                         tap_tensor *tensor);

#endif
