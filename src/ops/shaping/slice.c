#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { STARTS = 1, ENDS, AXES, STEPS };

tap_slice tap_whole_slice(const tap_shape *shape) {
    tap_slice whole = {.shape = *shape};
    for (int axis = 0; axis < shape->rank; axis++) {
        whole.steps[axis] = 1;
    }
    return whole;
}

static void narrow(tap_slice *s, int axis, int64_t start, int64_t end, int64_t step) {
    const int64_t size = s->shape.dims[axis];
    start = start < 0 ? start + size : start;
    end = end < 0 ? end + size : end;
    step = tap_clamp(step, -size - 1, size + 1);
    int64_t count = 0;
    if (step > 0) {
        start = tap_clamp(start, 0, size);
        count = (tap_clamp(end, 0, size) - start + step - 1) / step;
    } else if (size > 0) {
        start = tap_clamp(start, 0, size - 1);
        count = (start - tap_clamp(end, -1, size - 1) - step - 1) / -step;
    }
    s->shape.dims[axis] = tap_max(count, 0);
    s->starts[axis] = count > 0 ? start : 0;
    s->steps[axis] = step;
}

static tap_status resolve(const tap_node *node, tap_slice *s) {
    const tap_tensor *x = tap_input(node, 0);
    *s = tap_whole_slice(&x->shape);
    const tap_tensor *axes = tap_optional_input(node, AXES);
    const tap_tensor *steps = tap_optional_input(node, STEPS);
    const size_t count = tap_tensor_count(tap_input(node, STARTS));
    for (size_t input = ENDS; input <= STEPS; input++) {
        TAP_TRY(tap_require_count(node, input, count));
    }
    unsigned distinct = 0;
    TAP_TRY(tap_read_axes(axes, x->shape.rank, &distinct));
    for (size_t i = 0; i < count; i++) {
        int axis = 0;
        TAP_TRY(tap_axis_resolve(axes ? tap_int_at(axes, i) : (int64_t)i, x->shape.rank, &axis));
        const int64_t step = steps ? tap_int_at(steps, i) : 1;
        TAP_REQUIRE(step != 0, "a step cannot be 0");
        narrow(s, axis, tap_int_at(tap_input(node, STARTS), i),
               tap_int_at(tap_input(node, ENDS), i), step);
    }
    return NULL;
}

static tap_status infer(const tap_node *node) {
    tap_slice s;
    TAP_TRY(resolve(node, &s));
    tap_declare(node, 0, tap_input(node, 0)->dtype, &s.shape);
    return NULL;
}

tap_slice tap_slice_of(const tap_node *node) {
    tap_slice s;
    tap_status_free(resolve(node, &s)); // it passed when the node was inferred
    return s;
}

tap_view tap_slice_view(const tap_node *node) {
    const tap_slice s = tap_slice_of(node);
    tap_view view = tap_tensor_view(tap_input(node, 0));
    for (int axis = 0; axis < s.shape.rank; axis++) {
        view = tap_view_advance(view, axis, s.starts[axis]);
        view.strides[axis] *= s.steps[axis];
    }
    return view;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    tap_copy_view(&y->shape, tap_slice_view(node), tap_tensor_view(y));
    return NULL;
}

const tap_op tap_op_slice = {
    .name = "Slice",
    .inputs = {3, 5},
    .flags = TAP_OP_SHRINKS,
    .shape_inputs = TAP_INPUT(STARTS) | TAP_INPUT(ENDS) | TAP_INPUT(AXES) | TAP_INPUT(STEPS),
    .infer = infer,
    .evaluate = evaluate,
};
