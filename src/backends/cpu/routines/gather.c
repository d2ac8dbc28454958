// Gather. A table stays where it is, in its own type, so that only the rows asked for are read.

#include <string.h>

#include "backends/cpu/routine.h"
#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { INDICES = 1 };

typedef struct gathering {
    tap_lanes lanes; // of the table
    size_t count;    // of indices
} gathering;

static bool accepts(const tap_node *node) {
    return node->op == &tap_op_gather && tap_dtype_bits(tap_input(node, 0)->dtype) >= 8;
}

// Inlined with a constant size, so that each memcpy is one move.
static inline void pick(const char *x, const int64_t *indices, size_t count, char *y, size_t size) {
    for (size_t i = 0; i < count; i++) {
        memcpy(y + i * size, x + (size_t)indices[i] * size, size);
    }
}

// Takes `count` slices from the table's part that starts at element `from`.
static void take(const tap_work *work, size_t from, const int64_t *indices, size_t count,
                 size_t to) {
    const size_t inner = ((const gathering *)work->state)->lanes.inner;
    const tap_tensor *table = tap_input(work->node, 0);
    const tap_tensor *result = tap_output(work->node, 0);
    if (table->storage.dtype != result->storage.dtype) {
        for (size_t i = 0; i < count; i++) {
            tap_copy_run(tap_tensor_run(table, from + (size_t)indices[i] * inner),
                         tap_tensor_run(result, to + i * inner), inner);
        }
        return;
    }
    const size_t size = tap_dtype_bytes(table->storage.dtype, 1);
    const char *x = (const char *)table->data + from * size;
    char *y = (char *)result->data + to * size;
    if (inner * size == sizeof(float)) {
        pick(x, indices, count, y, sizeof(float));
    } else {
        pick(x, indices, count, y, inner * size);
    }
}

static void take_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const gathering *state = work->state;
    const tap_lanes lanes = state->lanes;
    const int64_t *indices = (const int64_t *)work->workspace;
    while (begin < end) {
        const size_t first = begin % state->count;
        const size_t count = tap_min_size(state->count - first, end - begin);
        take(work, begin / state->count * lanes.extent * lanes.inner, indices + first, count,
             begin * lanes.inner);
        begin += count;
    }
}

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    const gathering *state = step->state;
    int64_t *indices = workspace;
    tap_load_ints(tap_tensor_run(tap_input(step->node, INDICES), 0), state->count, indices);
    for (size_t i = 0; i < state->count; i++) {
        TAP_TRY(tap_node_blame(step->node,
                               tap_index_resolve(&indices[i], (int64_t)state->lanes.extent)));
    }
    const tap_work work = {step->node, state, workspace};
    tap_parallel_for(environment->threads, state->lanes.outer * state->count,
                     state->lanes.inner / 4 + 2, take_range, &work);
    return NULL;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    (void)cpu;
    const tap_node *node = step->node;
    const int axis = tap_gather_axis(node);
    gathering *state = TAP_NEW(arena, gathering, 1);
    TAP_CHECK_ALLOC(state);
    state->lanes = tap_lanes_of(&tap_input(node, 0)->shape, axis, axis + 1);
    state->count = tap_tensor_count(tap_input(node, INDICES));
    *step = (tap_step){node, "gather", run, state, state->count * sizeof(int64_t)};
    return NULL;
}

const tap_routine tap_routine_gather = {
    .accepts = accepts,
    .packed_inputs = TAP_INPUT(0) | TAP_INPUT(INDICES),
    .prepare = prepare,
};
