#include "backends/cpu/attention/views.h"

#include <math.h>

#include "ops/shaping/movement.h"
#include "passes/match.h"

// No exporter puts more nodes between a projection and its attention.
enum { LONGEST_CHAIN = 16 };

bool tap_only_reshapes(const tap_node *node) {
    const bool is_cast = node->op == &tap_op_cast || node->op == &tap_op_cast_like;
    return (node->op->flags & TAP_OP_VIEW) ||
           (is_cast && tap_input(node, 0)->dtype == tap_output(node, 0)->dtype);
}

tap_value *tap_match_scaling(const tap_node *node, double *factor) {
    if (node->op != &tap_op_mul && node->op != &tap_op_div) {
        return NULL;
    }
    const size_t side = node->op == &tap_op_div || tap_is_scalar(node->inputs[1], TAP_MAX_RANK);
    if (!tap_is_scalar(node->inputs[side], TAP_MAX_RANK)) {
        return NULL;
    }
    const double number = tap_real_at(tap_input(node, side), 0);
    const double product = node->op == &tap_op_div ? *factor / number : *factor * number;
    if (!(fabs(product) > 0x1p-32 && fabs(product) < 0x1p32)) {
        return NULL;
    }
    *factor = product;
    return node->inputs[1 - side];
}

// Where `source` has the element at a dense offset in `shape`, less its own offset. Adds `repeats`
// times that element's index to `reach`.
static int64_t locate(int64_t offset, int64_t repeats, const tap_shape *shape,
                      const tap_view *source, int64_t *reach) {
    int64_t place = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        const int64_t index = offset % shape->dims[axis];
        offset /= shape->dims[axis];
        reach[axis] += repeats * index;
        place += index * source->strides[axis];
    }
    return place;
}

// Rewrites the heads' strides in a dense tensor of `shape`, which is a copy of `source`, as strides
// in the source. This works only if no step along the heads carries from one axis of the shape into
// the next.
static bool compose(tap_heads *heads, const tap_shape *shape, const tap_view *source) {
    const tap_shape sizes = tap_heads_shape(heads);
    int64_t reach[TAP_MAX_RANK] = {0};
    tap_view *view = &heads->view;
    view->offset = source->offset + locate(view->offset, 1, shape, source, reach);
    for (int axis = 0; axis < sizes.rank; axis++) {
        if (sizes.dims[axis] > 1) {
            view->strides[axis] =
                locate(view->strides[axis], sizes.dims[axis] - 1, shape, source, reach);
        }
    }
    bool fits = true;
    for (int axis = 0; axis < shape->rank; axis++) {
        fits &= reach[axis] < shape->dims[axis];
    }
    return fits;
}

bool tap_see_as_heads(tap_value *value, const tap_shape *shape, const tap_shape *sizes,
                      tap_source_heads *seen) {
    const tap_tensor dense = tap_tensor_plain(value->tensor.dtype, sizes);
    const tap_view source = tap_tensor_broadcast(&value->tensor, shape);
    *seen = (tap_source_heads){value, tap_heads_of(&dense, 0), 1};
    return compose(&seen->heads, shape, &source);
}

static bool find_slice_view(const tap_node *node, tap_view *view) {
    const tap_slice slice = tap_slice_of(node);
    *view = tap_tensor_view(tap_input(node, 0));
    for (int axis = 0; axis < slice.shape.rank; axis++) {
        if (slice.steps[axis] < 0) {
            return false;
        }
        *view = tap_view_advance(*view, axis, slice.starts[axis]);
        view->strides[axis] *= slice.shape.dims[axis] > 1 ? slice.steps[axis] : 0;
    }
    return true;
}

static tap_view split_view(const tap_node *node, const tap_value *part) {
    const int axis = tap_joint_axis(node);
    tap_view view = tap_tensor_view(tap_input(node, 0));
    for (size_t i = 0; node->outputs[i] != part; i++) {
        view = tap_view_advance(view, axis, tap_output(node, i)->shape.dims[axis]);
    }
    return view;
}

static bool find_gather_view(const tap_node *node, tap_view *view) {
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const int axis = tap_gather_axis(node);
    if (!tap_is_constant(node->inputs[1]) || tap_input(node, 1)->shape.rank) {
        return false;
    }
    const int64_t index = tap_int_at(tap_input(node, 1), 0);
    if (index < -shape->dims[axis] || index >= shape->dims[axis]) {
        return false;
    }
    *view = tap_view_advance(tap_tensor_view(tap_input(node, 0)), axis,
                             index < 0 ? index + shape->dims[axis] : index);
    for (int i = axis; i + 1 < shape->rank; i++) {
        view->strides[i] = view->strides[i + 1];
    }
    return true;
}

// The first input of a value's producer, indexed by the value's axes, if the value is a copy of it.
static bool find_view(const tap_value *value, tap_view *view) {
    const tap_node *node = value->producer;
    if (node->op == &tap_op_transpose) {
        *view = tap_transpose_view(node);
    } else if (node->op == &tap_op_slice) {
        return find_slice_view(node, view);
    } else if (node->op == &tap_op_split) {
        *view = split_view(node, value);
    } else if (node->op == &tap_op_expand) {
        *view = tap_tensor_broadcast(tap_input(node, 0), &value->tensor.shape);
    } else {
        return node->op == &tap_op_gather && find_gather_view(node, view);
    }
    return true;
}

static bool step_back(tap_source_heads *at, unsigned reader_flags) {
    const tap_value *value = at->value;
    const tap_node *node = value->producer;
    if (!node) {
        return false;
    }
    if (tap_only_reshapes(node)) {
        at->value = node->inputs[0];
        return true;
    }
    at->copies++;
    tap_view view;
    if (find_view(value, &view)) {
        at->value = node->inputs[0];
        return compose(&at->heads, &value->tensor.shape, &view);
    }
    at->value = reader_flags & TAP_READER_SCALES ? tap_match_scaling(node, &at->factor) : NULL;
    return at->value;
}

static bool is_usable(const tap_heads *heads, unsigned reader_flags) {
    const int64_t *strides = heads->view.strides;
    return strides[3] == 1 || ((reader_flags & TAP_READER_TRANSPOSES) && strides[2] == 1);
}

void tap_trace_back(tap_source_heads *heads, unsigned reader_flags) {
    tap_source_heads at = *heads;
    for (size_t i = 0; i < LONGEST_CHAIN && step_back(&at, reader_flags); i++) {
        if (is_usable(&at.heads, reader_flags)) {
            *heads = at;
        }
    }
}

// The node that has `value` as its first input, if that is its only use.
static const tap_node *only_reader(const tap_value *value) {
    if (value->uses != 1 || value->is_output) {
        return NULL;
    }
    const tap_node *node = value->producer->next;
    while (node && tap_input_value(node, 0) != value) {
        node = node->next;
    }
    return node;
}

static bool step_forward(tap_source_heads *at) {
    const tap_node *node = only_reader(at->value);
    if (!node || (node->op != &tap_op_transpose && !tap_only_reshapes(node))) {
        return false;
    }
    at->value = node->outputs[0];
    if (node->op != &tap_op_transpose) {
        return true;
    }
    int order[TAP_MAX_RANK];
    tap_transpose_order(node, order);
    const tap_view output = tap_tensor_view(tap_output(node, 0));
    tap_view inverse = {0};
    for (int axis = 0; axis < tap_output(node, 0)->shape.rank; axis++) {
        inverse.strides[order[axis]] = output.strides[axis];
    }
    at->copies++;
    return compose(&at->heads, &tap_input(node, 0)->shape, &inverse);
}

void tap_trace_forward(tap_source_heads *heads) {
    tap_source_heads at = *heads;
    for (size_t i = 0; i < LONGEST_CHAIN && step_forward(&at); i++) {
        if (is_usable(&at.heads, 0)) {
            *heads = at;
        }
    }
}
