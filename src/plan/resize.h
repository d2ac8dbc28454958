// Fits a plan to a decoder's next step without planning again.
//
// From one step to the next only the length of the key-value cache changes. That reaches the
// attention nodes, the sum of the mask and some shape arithmetic, and stops there. Those nodes are
// inferred again, and the rest of the plan stays as it is.

#ifndef TAP_PLAN_RESIZE_H
#define TAP_PLAN_RESIZE_H

#include "plan/partition.h"
#include "plan/specialize.h"

typedef struct tap_resizer tap_resizer;

// For a static stage, still in the planning arena, that has been compiled as the one `partition`.
// Gives NULL if its plan can never be resized.
TAP_MUST_USE tap_status tap_resizer_create(const tap_stage *stage, const tap_static_stage *planned,
                                           const tap_partition *partition, tap_arena *arena,
                                           tap_resizer **resizer);

// Fits the partition to the stage's current inputs, and gives the stage's `outputs` their new
// tensors. If more has changed than that allows, `*is_resized` is false and nothing is touched.
// After a failure the partition cannot run.
TAP_MUST_USE tap_status tap_resize(tap_resizer *resizer, tap_runtime *runtime,
                                   const tap_stage *stage, tap_value *const *outputs,
                                   bool *is_resized);

#endif
