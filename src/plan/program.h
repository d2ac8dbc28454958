// A graph as one session runs it: stages, with dynamic nodes between them. Each body of an If,
// Loop or Scan is a program of its own.

#ifndef TAP_PLAN_PROGRAM_H
#define TAP_PLAN_PROGRAM_H

#include "plan/cache.h"

typedef struct tap_program tap_program;

// The graph's nodes must have their placement constraints. The program lives in the graph's arena
// and keeps the tensors of the current run in the graph's values. Release it even after a failure.
TAP_MUST_USE tap_status tap_program_create(tap_runtime *runtime, tap_plan_cache *cache,
                                           tap_graph *graph, tap_program **program);
// Accepts NULL. Release the cache first.
void tap_program_release(tap_program *program);
size_t tap_program_stage_count(const tap_program *program);

// Has the next runs compute an output straight into `tensor` if that is safe, which it is if
// `tensor` is an input that nothing reads but the node that updates it. Call this after setting the
// inputs. NULL withdraws the offer.
void tap_program_offer(tap_program *program, size_t output, const tap_tensor *tensor);

// The caller has set the tensor of each of the graph's inputs, which may be outputs of the last
// run. Afterwards the graph's outputs hold the results, dense, in whatever storage they were
// computed.
TAP_MUST_USE tap_status tap_program_run(tap_program *program, tap_extent extent);

#endif
