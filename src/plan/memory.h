// Plans where tensors lie in one block of scratch memory, reusing the room of those that are dead.

#ifndef TAP_PLAN_MEMORY_H
#define TAP_PLAN_MEMORY_H

#include "base/arena.h"

// A tensor that is needed from step `first` to step `last`, both included.
typedef struct tap_lifetime {
    size_t bytes; // 0 for an entry that needs no room
    size_t first;
    size_t last;
    size_t offset; // the result
} tap_lifetime;

// Sets each offset, aligned for tensor data, and the size of the block. Every `last` is below
// `step_count`. Working memory comes from `arena`.
TAP_MUST_USE tap_status tap_plan_memory(tap_lifetime *lifetimes, size_t count, size_t step_count,
                                        tap_arena *arena, size_t *total);

#endif
