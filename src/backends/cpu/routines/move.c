// Ops that only move elements, of any type. The routines differ only in the layouts that they take.

#include "backends/cpu/routines/copy.h"
#include "ops/shaping/movement.h"

typedef struct part {
    const tap_tensor *from;
    const tap_tensor *to;
    size_t in_place_offset; // where in `to` the source lies if there is nothing to do, or SIZE_MAX
    tap_copy copy;
} part;

typedef struct move {
    const part *parts;
    size_t count;
} move;

static tap_status run(const tap_step *step, tap_environment *environment, void *workspace) {
    (void)workspace;
    const move *state = step->state;
    for (const part *p = state->parts; p < state->parts + state->count; p++) {
        const bool is_in_place = p->in_place_offset != SIZE_MAX &&
                                 p->from->data == (char *)p->to->data + p->in_place_offset;
        if (!is_in_place) {
            tap_copy_execute(&p->copy, environment->threads, p->from->data, p->to->data);
        }
    }
    return NULL;
}

static part plan_part(const tap_cpu *cpu, const tap_strided_copy *t) {
    const size_t size = tap_dtype_bytes(t->to->storage.dtype, 1);
    const bool may_be_in_place = tap_strided_copy_is_contiguous(t) && t->source.offset == 0;
    // Only constants have data yet, and only they can be out of line.
    const bool is_aligned = (uintptr_t)t->from->data % size == 0;
    return (part){t->from, t->to, may_be_in_place ? (size_t)t->target.offset * size : SIZE_MAX,
                  tap_copy_plan(&cpu->kernels, t, is_aligned)};
}

static tap_status plan_parts(const tap_cpu *cpu, const tap_node *node, tap_arena *arena,
                             tap_arena *scratch, move *state) {
    tap_strided_copies list;
    TAP_TRY(tap_list_strided_copies(node, scratch, &list));
    part *parts = TAP_NEW(arena, part, list.count);
    TAP_CHECK_ALLOC(parts);
    for (size_t i = 0; i < list.count; i++) {
        parts[i] = plan_part(cpu, &list.at[i]);
    }
    *state = (move){parts, list.count};
    return NULL;
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    move *state = TAP_NEW(arena, move, 1);
    TAP_CHECK_ALLOC(state);
    *step = (tap_step){step->node, "copy", run, state};
    tap_arena *scratch = &cpu->base.environment->temporaries;
    tap_status status = plan_parts(cpu, step->node, arena, scratch, state);
    tap_arena_reset(scratch);
    return status;
}

static bool was_channels_last(const tap_value *value) {
    while (value->tensor.storage.layout == TAP_LAYOUT_ONNX && value->producer &&
           (value->producer->op == &tap_op_convert || (value->producer->op->flags & TAP_OP_VIEW))) {
        value = value->producer->inputs[0];
    }
    return value->tensor.storage.layout == TAP_LAYOUT_CHANNELS_LAST;
}

// A Transpose that brings the last axis to the channels' place moves nothing if its result is kept
// channels-last. Should a reader want the other layout, the two copies are merged again.
static bool accepts_channels_first(const tap_node *node) {
    const int rank = tap_output(node, 0)->shape.rank;
    if (node->op != &tap_op_transpose || rank < 3 || !tap_is_data_movement(node)) {
        return false;
    }
    int order[TAP_MAX_RANK];
    tap_transpose_order(node, order);
    // At rank 3 the same order also takes the channels back to the end, where they may already be.
    bool matches =
        order[0] == 0 && order[1] == rank - 1 && (rank > 3 || !was_channels_last(node->inputs[0]));
    for (int axis = 2; axis < rank; axis++) {
        matches &= order[axis] == axis - 1;
    }
    return matches;
}

static bool accepts_concat(const tap_node *node) {
    return node->op == &tap_op_concat && tap_is_data_movement(node);
}

// These choose new axes, so the layout of their input says nothing about the best for their result.
static bool accepts_reordering(const tap_node *node) {
    return (node->op == &tap_op_transpose || node->op == &tap_op_gather) &&
           tap_is_data_movement(node);
}

// A reshape is the same in both layouts if it leaves the batch and the channels alone.
static bool accepts_either_layout(const tap_node *node) {
    if (!tap_is_data_movement(node) || node->op == &tap_op_constant_of_shape) {
        return false;
    }
    const tap_shape *x = &tap_input(node, 0)->shape;
    const tap_shape *y = &tap_output(node, 0)->shape;
    return !(node->op->flags & TAP_OP_VIEW) ||
           (x->rank > 2 && y->rank > 2 && x->dims[0] == y->dims[0] && x->dims[1] == y->dims[1]);
}

const tap_routine tap_routine_move_channels_first = {
    .accepts = accepts_channels_first,
    .layout = {.as_given = TAP_INPUT(0), .is_required = true},
    .prepare = prepare,
};
const tap_routine tap_routine_concat = {
    .accepts = accepts_concat,
    .layout = {.inputs = TAP_EVERY_INPUT},
    .prepare = prepare,
};
const tap_routine tap_routine_reorder = {
    .accepts = accepts_reordering,
    .layout = {.as_given = TAP_INPUT(0)},
    .prepare = prepare,
};
const tap_routine tap_routine_move_in_either_layout = {
    .accepts = accepts_either_layout,
    .layout = {.inputs = TAP_INPUT(0)},
    .prepare = prepare,
};
const tap_routine tap_routine_move = {.accepts = tap_is_data_movement, .prepare = prepare};
