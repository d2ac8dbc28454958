#include "ops/reduction/order.h"
#include "ops/reduction/reduce.h"
#include "ops/rules.h"

enum { K = 1 };
enum { VALUES, INDICES };

static tap_status infer(const tap_node *node) {
    const tap_top_k_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    TAP_TRY(tap_require_count(node, K, 1));
    const int64_t k = tap_int_at(tap_input(node, K), 0);
    TAP_REQUIRE(k >= 0 && k <= x->shape.dims[axis],
                "'%s' is %lld but must be from 0 to %lld, the size of axis %d of '%s'",
                node->inputs[K]->name, (long long)k, (long long)x->shape.dims[axis], axis,
                node->inputs[0]->name);
    tap_shape shape = x->shape;
    shape.dims[axis] = k;
    tap_declare(node, VALUES, x->dtype, &shape);
    tap_declare(node, INDICES, TAP_INT64, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_top_k_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *indices = tap_optional_output(node, INDICES);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    const tap_lanes all = tap_lanes_of(&x->shape, axis, axis + 1);
    const tap_lanes top = tap_lanes_of(&tap_output(node, VALUES)->shape, axis, axis + 1);
    int64_t *keys = TAP_NEW(scratch, int64_t, all.extent);
    int64_t *order = TAP_NEW(scratch, int64_t, top.extent);
    TAP_CHECK_ALLOC(keys && order);
    for (size_t lane = 0; lane < all.outer * all.inner; lane++) {
        const tap_run source = tap_lane(x, all, lane);
        const tap_run target = tap_lane(tap_output(node, VALUES), top, lane);
        tap_load_keys(source, all.extent, keys);
        for (size_t i = 0; params->largest && i < all.extent; i++) {
            keys[i] = ~keys[i];
        }
        tap_sort_lowest((tap_key_rows){keys, all.extent, 1}, top.extent, order);
        for (size_t i = 0; i < top.extent; i++) {
            tap_copy_run(tap_run_advance(source, (size_t)order[i]), tap_run_advance(target, i), 1);
        }
        if (indices) {
            tap_store_ints(tap_lane(indices, top, lane), top.extent, order);
        }
    }
    return NULL;
}

// Without `sorted` any order will do, so the results are always sorted.
static const tap_field fields[] = {
    TAP_FIELD(tap_top_k_params, axis),
    TAP_FIELD(tap_top_k_params, largest),
    TAP_IGNORED_FIELD("sorted"),
    {0},
};

const tap_op tap_op_top_k = {
    .name = "TopK",
    .inputs = {2, 2},
    .outputs = {1, 2},
    .flags = TAP_OP_SHRINKS,
    .shape_inputs = TAP_INPUT(K),
    .fields = fields,
    TAP_PARAMS(tap_top_k_params, .axis = -1, .largest = 1),
    .infer = infer,
    .evaluate = evaluate,
};
