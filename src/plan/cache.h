// The plans of one session, kept least-recently-used under limits on count and bytes.
//
// A key is the type and shape of each input of a stage, and a private, plain copy of the keyed
// ones' values. It holds no address, and is the same whatever storage the inputs arrive in.

#ifndef TAP_PLAN_CACHE_H
#define TAP_PLAN_CACHE_H

#include "plan/plan.h"

// Keyed values larger than this in all are not compared: the stage is planned on every run.
enum { TAP_LARGEST_KEY_BYTES = 64 << 10 };

// One stage's plans, most recently used first. Starts zeroed.
typedef struct tap_plan_shelf {
    struct tap_cache_entry *first;
} tap_plan_shelf;

// Starts zeroed.
typedef struct tap_plan_cache {
    struct tap_cache_entry *newest;
    struct tap_cache_entry *oldest;
    tap_plan *unkept; // the latest plan that was not worth keeping
    tap_buffer key;
    size_t count;
    size_t bytes;
    uint64_t built;
    uint64_t hits;
    uint64_t evicted;
} tap_plan_cache;

// Finds or makes the plan for the stage's current inputs. It is valid until the next call.
TAP_MUST_USE tap_status tap_plan_cache_get(tap_plan_cache *cache, tap_plan_shelf *shelf,
                                           tap_runtime *runtime, const tap_stage *stage,
                                           tap_plan **plan);
// Frees every plan, and keeps the counters.
void tap_plan_cache_clear(tap_plan_cache *cache);
// Call this while the shelves and backends still exist.
void tap_plan_cache_release(tap_plan_cache *cache);

#endif
