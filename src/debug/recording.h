// Keeps the tensors of one run, to be taken back by name.

#ifndef TAP_DEBUG_RECORDING_H
#define TAP_DEBUG_RECORDING_H

#include "base/map.h"
#include "tensor/tensor.h"

// Starts zeroed.
typedef struct tap_recording {
    tap_arena arena;
    tap_map by_name;
} tap_recording;

tap_observer tap_recording_observer(tap_recording *recording);
// The earliest plain tensor of that name not yet taken, or NULL. A Loop gives a name many times.
const tap_tensor *tap_recording_take(tap_recording *recording, const char *name);
// Leaves it empty, and ready for another run.
void tap_recording_clear(tap_recording *recording);

#endif
