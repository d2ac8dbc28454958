#include "backends/cpu/routine.h"

bool tap_is_tunable(const tap_node *node) {
    const tap_tensor *x = tap_optional_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    return x && tap_is_tunable_type(x->dtype) && y->dtype == x->dtype && node->output_count == 1 &&
           tap_tensor_count(x) && tap_tensor_count(y);
}

static tap_status run_loop(const tap_step *step, tap_environment *environment, void *workspace) {
    const tap_loop *loop = step->state;
    const tap_work work = {step->node, step->state, workspace};
    tap_parallel_for(environment->threads, loop->count, loop->cost, loop->task, &work);
    return NULL;
}

tap_status tap_step_loop(tap_step *step, const char *kernel, const void *state, size_t size,
                         tap_arena *arena) {
    step->kernel = kernel;
    step->run = run_loop;
    step->state = tap_arena_copy(arena, state, size);
    TAP_CHECK_ALLOC(step->state);
    return NULL;
}
