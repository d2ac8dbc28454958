// TensorScatter, which writes each sample's new steps into a cache of fixed length.

#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { CACHE, UPDATE, STARTS };
enum { LINEAR, CIRCULAR };

static const char *const modes[] = {"linear", "circular", NULL};

static tap_status infer(const tap_node *node) {
    const tap_tensor_scatter_params *params = node->params;
    const tap_shape *cache = &tap_input(node, CACHE)->shape;
    const tap_shape *update = &tap_input(node, UPDATE)->shape;
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, cache->rank, &axis));
    TAP_REQUIRE(axis > 0, "attribute 'axis' cannot be 0, the batch axis");
    TAP_TRY(tap_require_same_type(node, UPDATE, CACHE));
    TAP_TRY(tap_require_rank(node, UPDATE, cache->rank, cache->rank));
    tap_shape fitting = *cache;
    fitting.dims[axis] = tap_min(cache->dims[axis], update->dims[axis]);
    TAP_REQUIRE(tap_shape_equal(update, &fitting),
                "'%s' has shape %s but must match %s, or be shorter along axis %d",
                node->inputs[UPDATE]->name, tap_shape_text(update).chars,
                tap_shape_text(cache).chars, axis);
    TAP_TRY(tap_require_count(node, STARTS, (size_t)cache->dims[0]));
    return tap_infer_same(node);
}

static tap_status find_start(const tap_node *node, int axis, size_t sample, size_t *start) {
    const tap_tensor_scatter_params *params = node->params;
    const tap_tensor *starts = tap_optional_input(node, STARTS);
    const int64_t room = tap_input(node, CACHE)->shape.dims[axis];
    const int64_t steps = tap_input(node, UPDATE)->shape.dims[axis];
    const int64_t given = starts ? tap_int_at(starts, sample) : 0;
    TAP_REQUIRE(params->mode == CIRCULAR || (given >= 0 && given <= room - steps),
                "%lld steps from position %lld do not fit in the %lld of '%s'; use a longer cache",
                (long long)steps, (long long)given, (long long)room, node->inputs[CACHE]->name);
    *start = (size_t)((given % room + room) % room);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor_scatter_params *params = node->params;
    const tap_tensor *update = tap_input(node, UPDATE);
    const tap_tensor *y = tap_output(node, 0);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, y->shape.rank, &axis));
    const tap_lanes lanes = tap_lanes_of(&y->shape, axis, axis + 1);
    const size_t per_sample = tap_shape_span(&y->shape, 1, axis);
    const size_t room = lanes.extent * lanes.inner;
    const size_t length = (size_t)update->shape.dims[axis] * lanes.inner;
    TAP_TRY(tap_evaluate_copy(node, scratch));
    for (size_t outer = 0; outer < lanes.outer; outer++) {
        size_t start = 0;
        TAP_TRY(find_start(node, axis, outer / per_sample, &start));
        const tap_run source = tap_tensor_run(update, outer * length);
        const tap_run target = tap_tensor_run(y, outer * room);
        const size_t before_wrap = tap_min_size(length, room - start * lanes.inner);
        tap_copy_run(source, tap_run_advance(target, start * lanes.inner), before_wrap);
        tap_copy_run(tap_run_advance(source, before_wrap), target, length - before_wrap);
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tap_tensor_scatter_params, axis),
    TAP_CHOICE_FIELD(tap_tensor_scatter_params, mode, modes),
    {0},
};

const tap_op tap_op_tensor_scatter = {
    .name = "TensorScatter",
    .inputs = {2, 3},
    .updates = {1, CACHE},
    .fields = fields,
    TAP_PARAMS(tap_tensor_scatter_params, .axis = -2),
    .infer = infer,
    .evaluate = evaluate,
};
