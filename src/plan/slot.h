// The memory of a value that outlives the stage that computes it. A zeroed slot is empty.

#ifndef TAP_PLAN_SLOT_H
#define TAP_PLAN_SLOT_H

#include "base/buffer.h"
#include "graph/graph.h"

typedef struct tap_slot {
    tap_buffer buffer;
    tap_buffer spare;
    // The caller's, used instead by a value that is just like it; or NULL.
    const tap_tensor *offered;
} tap_slot;

// Gives a value, whose type and storage are set, room in the slot.
TAP_MUST_USE tap_status tap_slot_claim(tap_slot *slot, tap_value *value);
// Makes `value` a plain copy of `source`, held in the slot. `source` may be the value's own tensor.
TAP_MUST_USE tap_status tap_slot_fill(tap_slot *slot, tap_value *value, const tap_tensor *source);
// If one of the graph's inputs lies in the slot, as a KV cache that is fed back does, switches to
// the spare buffer so that the input is not overwritten.
void tap_slot_protect(tap_slot *slot, const tap_graph *graph);
void tap_slot_release(tap_slot *slot);

#endif
