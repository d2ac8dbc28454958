// ArgMax, ArgMin and Hardmax.

#include "ops/layers/normalization.h"
#include "ops/reduction/order.h"
#include "ops/reduction/reduce.h"
#include "ops/shaping/movement.h"

typedef struct search {
    bool for_lowest;
    bool prefers_last; // among equals
} search;

// The position of the extreme in a lane that is not empty. A NaN beats any number, as in NumPy.
static size_t find_extreme(tap_run lane, size_t count, search how) {
    const bool is_float = tap_dtype_is_float(lane.dtype);
    size_t found = 0;
    int64_t best = INT64_MIN;
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        int64_t keys[TAP_CHUNK];
        tap_load_keys(tap_run_advance(lane, done), length, keys);
        for (size_t i = 0; i < length; i++) {
            const bool is_nan = is_float && keys[i] == TAP_NAN_KEY;
            const int64_t score = how.for_lowest && !is_nan ? ~keys[i] : keys[i];
            if (score > best || (score == best && how.prefers_last)) {
                best = score;
                found = done + i;
            }
        }
    }
    return found;
}

static tap_status infer(const tap_node *node) {
    const tap_arg_params *params = node->params;
    const tap_shape *x = &tap_input(node, 0)->shape;
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->rank, &axis));
    tap_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        if (i != axis || params->keepdims) {
            shape.dims[shape.rank++] = i == axis ? 1 : x->dims[i];
        }
    }
    TAP_REQUIRE(x->dims[axis] || !tap_shape_count(&shape),
                "'%s' has shape %s, with nothing to choose from along axis %d",
                node->inputs[0]->name, tap_shape_text(x).chars, axis);
    tap_declare(node, 0, TAP_INT64, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_arg_params *params = node->params;
    const search how = {node->op == &tap_op_arg_min, params->select_last_index != 0};
    const tap_tensor *x = tap_input(node, 0);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    const tap_lanes lanes = tap_lanes_of(&x->shape, axis, axis + 1);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        const size_t found = find_extreme(tap_lane(x, lanes, lane), lanes.extent, how);
        tap_set_int(tap_output(node, 0), lane, (int64_t)found);
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tap_arg_params, axis),
    TAP_FIELD(tap_arg_params, keepdims),
    TAP_FIELD(tap_arg_params, select_last_index),
    {0},
};

#define ARG_SEARCH                                                                                 \
    .inputs = {1, 1}, .flags = TAP_OP_SHRINKS, .fields = fields,                                   \
    TAP_PARAMS(tap_arg_params, .keepdims = 1), .infer = infer, .evaluate = evaluate

const tap_op tap_op_arg_max = {.name = "ArgMax", ARG_SEARCH};
const tap_op tap_op_arg_min = {.name = "ArgMin", ARG_SEARCH};

static tap_status evaluate_hardmax(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    const tap_lanes lanes = tap_norm_lanes(node);
    const int64_t one = 1;
    tap_fill(y, NULL);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        const size_t found =
            find_extreme(tap_lane(tap_input(node, 0), lanes, lane), lanes.extent, (search){0});
        tap_store_ints(tap_run_advance(tap_lane(y, lanes, lane), found), 1, &one);
    }
    return NULL;
}

const tap_op tap_op_hardmax = {
    .name = "Hardmax",
    .inputs = {1, 1},
    .fields = (const tap_field[]){TAP_FIELD(tap_norm_params, axis),
                                  TAP_FIELD(tap_norm_params, to_last_axis),
                                  {0}},
    TAP_PARAMS(tap_norm_params, .axis = -1),
    .infer = tap_infer_softmax,
    .evaluate = evaluate_hardmax,
};
