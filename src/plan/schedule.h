// Runs a partition on the host, a node at a time, in memory planned ahead. The CPU and reference
// backends differ only in the steps that they choose.

#ifndef TAP_PLAN_SCHEDULE_H
#define TAP_PLAN_SCHEDULE_H

#include "plan/backend.h"

typedef struct tap_step tap_step;

struct tap_step {
    const tap_node *node;
    const char *kernel; // its name in profiles
    // The node's values have data, and not all its outputs are empty. NULL if there is nothing
    // to do, as for a view, whose outputs lie in its first input.
    tap_status (*run)(const tap_step *step, tap_environment *environment, void *workspace);
    const void *state;
    size_t workspace_bytes;
};

// Given a step that runs the reference evaluation, may put a better one in its place. It must do so
// for every move (ops/shaping/strided_copy.h), since an input of one may already lie in its output.
typedef tap_status tap_step_chooser(tap_backend *backend, tap_graph *graph, tap_step *step);

// `choose` may be NULL.
TAP_MUST_USE tap_status tap_schedule_create(tap_backend *backend, tap_graph *graph,
                                            tap_step_chooser *choose, tap_executable **executable);
TAP_MUST_USE tap_status tap_schedule_resize(tap_executable *executable, const tap_node *node);
TAP_MUST_USE tap_status tap_schedule_run(tap_executable *executable, void *scratch);

// A `refuses` for backends that run everything, and an `open` and `close` for those with no state.
const char *tap_refuse_nothing(tap_backend *backend, const tap_node *node);
TAP_MUST_USE tap_status tap_open_stateless(tap_environment *environment, tap_backend **backend);
void tap_close_stateless(tap_backend *backend);

#endif
