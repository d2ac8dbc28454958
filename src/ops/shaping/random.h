// Where random ops that have no seed of their own get their numbers.

#ifndef TAP_OPS_SHAPING_RANDOM_H
#define TAP_OPS_SHAPING_RANDOM_H

#include <stdint.h>

// Differs from call to call, and between processes.
uint64_t tap_fresh_seed(void);
// On this thread, such a node's numbers now depend only on `seed` and on its name. That lets a
// second run of a model draw the same ones, as the self-check needs.
void tap_seed_random_ops(uint64_t seed);

#endif
