#include "ops/attention/heads.h"

tap_heads tap_heads_of(const tap_tensor *tensor, int64_t count) {
    if (!tensor) {
        return (tap_heads){0};
    }
    const int64_t *dims = tensor->shape.dims;
    if (tensor->shape.rank == 4) {
        return (tap_heads){dims[0], dims[1], dims[2], dims[3], tap_tensor_view(tensor)};
    }
    const int64_t width = dims[2] / count;
    const tap_view view = {tensor->dtype, tensor->data, 0, {dims[1] * dims[2], width, dims[2], 1}};
    return (tap_heads){dims[0], count, dims[1], width, view};
}

tap_status tap_input_heads(const tap_node *node, size_t input, int64_t count, tap_heads *heads) {
    const tap_value *value = tap_input_value(node, input);
    if (value) {
        TAP_TRY(tap_require_rank(node, input, 3, 4));
        const tap_shape *shape = &value->tensor.shape;
        TAP_REQUIRE(shape->rank == 4 ||
                        (count > 0 && count <= shape->dims[2] && shape->dims[2] % count == 0),
                    "'%s' of shape %s does not divide into %lld heads; check the node's attributes",
                    value->name, tap_shape_text(shape).chars, (long long)count);
    }
    *heads = tap_heads_of(tap_optional_input(node, input), count);
    return NULL;
}

tap_heads tap_heads_half(const tap_tensor *tensor, size_t half) {
    const int64_t *dims = tensor->shape.dims;
    tap_tensor both = *tensor;
    both.shape = (tap_shape){4, {2 * dims[1], dims[2], dims[3], dims[4]}};
    return tap_heads_batch(tap_heads_of(&both, 0), (int64_t)half * dims[1], dims[1]);
}

tap_status tap_heads_allocate(tap_heads *heads, tap_arena *arena) {
    const tap_shape shape = tap_heads_shape(heads);
    TAP_TRY(tap_shape_check(&shape));
    tap_tensor tensor = tap_tensor_plain(TAP_FLOAT64, &shape);
    tensor.data = TAP_NEW(arena, double, tap_shape_count(&shape));
    TAP_CHECK_ALLOC(tensor.data);
    heads->view = tap_tensor_view(&tensor);
    return NULL;
}

tap_status tap_heads_widen(tap_heads *heads, tap_arena *arena) {
    const tap_heads source = *heads;
    TAP_TRY(tap_heads_allocate(heads, arena));
    tap_heads_copy(source, *heads);
    return NULL;
}

tap_heads tap_heads_batch(tap_heads heads, int64_t first, int64_t count) {
    heads.view.offset += first * heads.view.strides[0];
    heads.batch = count;
    return heads;
}

tap_heads tap_heads_some(tap_heads heads, int64_t first, int64_t count) {
    heads.view.offset += first * heads.view.strides[1];
    heads.count = count;
    return heads;
}

tap_heads tap_heads_tokens(tap_heads heads, int64_t first, int64_t count) {
    heads.view.offset += first * heads.view.strides[2];
    heads.tokens = count;
    return heads;
}

tap_run tap_heads_row(const tap_heads *heads, int64_t batch, int64_t head, int64_t token) {
    const tap_view *view = &heads->view;
    const int64_t offset =
        batch * view->strides[0] + head * view->strides[1] + token * view->strides[2];
    return (tap_run){view->dtype, view->data, view->offset + offset, view->strides[3]};
}

void tap_heads_copy(tap_heads source, tap_heads target) {
    const tap_shape shape = tap_heads_shape(&source);
    if (tap_shape_count(&shape)) {
        tap_copy_view(&shape, source.view, target.view);
    }
}
