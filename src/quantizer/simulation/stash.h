// A list of tensors that a temporary file holds, so that they take memory only while in use.

#ifndef TAP_QUANTIZER_SIMULATION_STASH_H
#define TAP_QUANTIZER_SIMULATION_STASH_H

#include "os/spill.h"
#include "tensor/tensor.h"

// Starts zeroed.
typedef struct tap_stash {
    tap_spill *spill;
    tap_arena arena;
    tap_tensor *tensors;
    size_t count;
} tap_stash;

// Keeps a dense tensor's storage.
TAP_MUST_USE tap_status tap_stash_add(tap_stash *stash, const tap_tensor *tensor);
// Gives back the memory that reading `count` tensors from `first` took. They may be read again.
void tap_stash_rest(const tap_stash *stash, size_t first, size_t count);
// Leaves it empty.
void tap_stash_release(tap_stash *stash);

#endif
