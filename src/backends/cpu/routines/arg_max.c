// ArgMax and ArgMin, along any axis of either layout.

#include <math.h>

#include "backends/cpu/routine.h"
#include "ops/reduction/reduce.h"
#include "ops/shaping/movement.h"

// A contiguous lane is searched a block at a time, and only the best block by element.
enum { BLOCK = 256 };

typedef struct search {
    tap_loop loop;
    tap_walk lanes; // where each starts in the input, and where its result goes
    size_t length;
    size_t stride;
    float sign; // -1 for the lowest
    bool prefers_last;
} search;

// A NaN beats any number.
static inline bool beats(const search *s, float x, float best) {
    if (isnan(x) || isnan(best)) {
        return isnan(x) && (s->prefers_last || !isnan(best));
    }
    return s->prefers_last ? x >= best : x > best;
}

static size_t best_element(const search *s, const float *x, size_t count) {
    size_t found = 0;
    float best = *x * s->sign;
    for (size_t i = 1; i < count; i++) {
        const float score = x[i * s->stride] * s->sign;
        if (!(score < best) && beats(s, score, best)) {
            best = score;
            found = i;
        }
    }
    return found;
}

static size_t best_block(const search *s, const float *x) {
    const tap_fold_kind kind = s->sign > 0 ? TAP_FOLD_MAX : TAP_FOLD_MIN;
    size_t found = 0;
    float best = 0;
    for (size_t first = 0; first < s->length; first += BLOCK) {
        const size_t count = tap_min_size(BLOCK, s->length - first);
        const float score = s->loop.kernels->fold_row(kind, x + first, count, 0) * s->sign;
        if (!first || beats(s, score, best)) {
            best = score;
            found = first;
        }
    }
    return found;
}

static void search_lanes(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const tap_work *work = context;
    const search *s = work->state;
    const bool has_blocks = s->stride == 1 && s->length > BLOCK;
    int64_t *y = tap_output(work->node, 0)->data;
    for (size_t lane = begin; lane < end; lane++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_at(&s->lanes, lane, runs);
        const float *x = tap_floats_in(work->node, 0) + runs[0].offset;
        const size_t first = has_blocks ? best_block(s, x) : 0;
        const size_t count = has_blocks ? tap_min_size(BLOCK, s->length - first) : s->length;
        y[runs[1].offset] = (int64_t)(first + best_element(s, x + first, count));
    }
}

static bool accepts(const tap_node *node) {
    return (node->op == &tap_op_arg_max || node->op == &tap_op_arg_min) &&
           tap_is_tunable_type(tap_input(node, 0)->dtype);
}

static tap_status prepare(const tap_cpu *cpu, tap_arena *arena, tap_step *step) {
    const tap_arg_params *params = step->node->params;
    const tap_tensor *x = tap_input(step->node, 0);
    const int axis = tap_input_axis(step->node, params->axis);
    const tap_shape kept = tap_shape_collapse(&x->shape, 1U << axis);
    const tap_tensor y = tap_tensor_plain(TAP_INT64, &kept);
    search state = {
        .length = (size_t)x->shape.dims[axis],
        .stride = (size_t)tap_tensor_view(x).strides[axis],
        .sign = step->node->op == &tap_op_arg_max ? 1 : -1,
        .prefers_last = params->select_last_index != 0,
    };
    state.loop = (tap_loop){&cpu->kernels, search_lanes, tap_shape_count(&kept), state.length + 32};
    const tap_view views[] = {tap_view_stored(tap_tensor_view(x), x),
                              tap_view_stored(tap_tensor_view(&y), x)};
    const tap_shape stored = tap_shape_stored(&kept, x->storage.layout);
    tap_walk_init(&state.lanes, &stored, views, 2);
    return tap_step_loop(step, "arg_max", &state, sizeof state, arena);
}

const tap_routine tap_routine_arg_max = {
    .accepts = accepts,
    .layout = {.as_given = TAP_INPUT(0)},
    .prepare = prepare,
};
