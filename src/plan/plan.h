// One stage made static and compiled.

#ifndef TAP_PLAN_PLAN_H
#define TAP_PLAN_PLAN_H

#include "plan/slot.h"
#include "plan/specialize.h"

typedef struct tap_plan tap_plan;

// Plans for the tensors that the stage's inputs hold now.
TAP_MUST_USE tap_status tap_plan_create(tap_runtime *runtime, const tap_stage *stage,
                                        tap_plan **plan);
// Tries to fit the plan to those tensors instead; see plan/resize.h. After a failure it can only be
// freed.
TAP_MUST_USE tap_status tap_plan_resize(tap_plan *plan, tap_runtime *runtime,
                                        const tap_stage *stage, bool *is_resized);
void tap_plan_free(tap_plan *plan);
// The memory that keeping the plan costs.
size_t tap_plan_bytes(const tap_plan *plan);

// Runs on inputs with the plan's key, in any storage, and leaves the stage's outputs in `slots`.
TAP_MUST_USE tap_status tap_plan_run(tap_plan *plan, tap_runtime *runtime, const tap_stage *stage,
                                     tap_slot *slots);

#endif
