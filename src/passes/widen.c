#include "passes/widen.h"

#include <math.h>

#include "ops/quantized/linear.h"
#include "rewrite/patch.h"

enum { CODES, SCALE, ZERO_POINT };

static double zero_point_of(const tap_node *node) {
    const tap_tensor *zero_point = tap_optional_input(node, ZERO_POINT);
    return zero_point ? tap_real_at(zero_point, 0) : 0;
}

bool tap_read_pair(const tap_node *node, tap_pair *pair) {
    const tap_node *first = tap_is_dequantize(node) ? node->inputs[CODES]->producer : NULL;
    if (!first || !tap_is_quantize(first) || !tap_has_one_encoding(first) ||
        !tap_has_one_encoding(node)) {
        return false;
    }
    tap_dtype codes = TAP_DTYPE_NONE;
    tap_status status = tap_quantized_type(first, &codes);
    if (status) {
        // Planning the node will report it.
        tap_status_free(status);
        return false;
    }
    const double step = tap_real_at(tap_input(node, SCALE), 0);
    const double zero_point = zero_point_of(node);
    *pair = (tap_pair){first->inputs[0], step, (tap_dtype_lowest(codes) - zero_point) * step,
                       (tap_dtype_highest(codes) - zero_point) * step};
    return step > 0 && step == tap_real_at(tap_input(first, SCALE), 0) &&
           zero_point == zero_point_of(first);
}

tap_status tap_widen_pair(tap_graph *graph, tap_node *node, double factor) {
    tap_pair pair;
    TAP_REQUIRE(tap_read_pair(node, &pair),
                "only a tensor with one constant scale and zero point can be widened");
    const tap_dtype dtype = tap_input(node, SCALE)->dtype;
    const double largest = tap_dtype_highest(dtype);
    tap_value *inputs[] = {
        (tap_value *)pair.real_values,
        tap_graph_add_scalar(graph, node, "low", dtype, fmax(pair.low * factor, -largest)),
        tap_graph_add_scalar(graph, node, "high", dtype, fmin(pair.high * factor, largest)),
    };
    TAP_CHECK_ALLOC(inputs[1] && inputs[2]);
    return tap_patch_node(&(tap_rewriter){graph}, "widen", node,
                          &(tap_node_spec){&tap_op_clip, NULL, node->name, inputs, 3});
}

tap_status tap_widen_weight(tap_graph *graph, tap_node *node, const tap_tensor *values) {
    tap_value *weight = node->outputs[0];
    TAP_REQUIRE(!weight->is_output, "it is an output, which cannot be replaced");
    TAP_TRY(tap_node_infer(node));
    const tap_shape *shape = &weight->tensor.shape;
    TAP_REQUIRE(
        values && tap_dtype_is_float(values->dtype) && tap_shape_equal(&values->shape, shape),
        "it is a weight, so it needs \"values\": floats of shape %s", tap_shape_text(shape).chars);
    TAP_TRY(tap_tensor_allocate(&weight->tensor, graph->arena));
    TAP_TRY(tap_tensor_copy(values, &weight->tensor));
    weight->kind = TAP_VALUE_WEIGHT;
    tap_graph_remove_node(graph, node);
    return NULL;
}
