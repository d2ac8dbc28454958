// Each tensor between two ops costs a rounding, so ops are fused where HTP has the whole.

#include <math.h>

#include "ops/elementwise/unary.h"
#include "passes/match.h"
#include "quantizer/preparation/preparation.h"

static const tap_activation_params sixth_slope = {.alpha = 1.0F / 6, .beta = 0.5F};

// If `value` is `op` of `number` and something else, returns that something.
static tap_value *beside(const tap_value *value, const tap_op *op, double number, int rank) {
    for (size_t side = op == &tap_op_div; side < 2; side++) {
        if (tap_is_number(tap_operand_of(value, op, side), rank, number)) {
            return tap_operand_of(value, op, 1 - side);
        }
    }
    return NULL;
}

// If `value` is Clip(x + 3, 0, 6), returns x.
static tap_value *gated_by_clip(const tap_value *value, int rank) {
    const bool is_clip = tap_is_number(tap_operand_of(value, &tap_op_clip, 1), 1, 0) &&
                         tap_is_number(tap_operand_of(value, &tap_op_clip, 2), 1, 6);
    return is_clip ? beside(value->producer->inputs[0], &tap_op_add, 3, rank) : NULL;
}

static tap_value *gated_by_hard_sigmoid(const tap_value *value, int rank) {
    (void)rank;
    const tap_node *gate = tap_produced_by(value, &tap_op_hard_sigmoid);
    const tap_activation_params *params = gate ? gate->params : NULL;
    return gate && fabsf(params->alpha - sixth_slope.alpha) < 1e-6F && params->beta == 0.5F
               ? gate->inputs[0]
               : NULL;
}

// If `value` is x times a gate of x, returns x.
static tap_value *self_gated(const tap_value *value, tap_value *(*gated)(const tap_value *, int),
                             int rank) {
    for (size_t side = 0; side < 2; side++) {
        tap_value *x = tap_operand_of(value, &tap_op_mul, side);
        if (x && x == gated(tap_operand_of(value, &tap_op_mul, 1 - side), rank)) {
            return x;
        }
    }
    return NULL;
}

static tap_status fuse_hard_swish(tap_graph *graph, tap_node *node, const tap_sighting *sightings) {
    const tap_value *y = node->outputs[0];
    const int rank = sightings[y->id].shape.rank;
    const tap_value *sixfold = beside(y, &tap_op_div, 6, rank);
    sixfold = sixfold ? sixfold : beside(y, &tap_op_mul, 1.0 / 6, rank);
    tap_value *x = self_gated(sixfold, gated_by_clip, rank);
    x = x ? x : self_gated(y, gated_by_hard_sigmoid, rank);
    if (x && sightings[x->id].shape.rank == rank) {
        return tap_restate(graph, node, &tap_op_hard_swish, NULL, &x, 1);
    }
    x = gated_by_clip(sixfold, rank);
    return x && sightings[x->id].shape.rank == rank
               ? tap_restate(graph, node, &tap_op_hard_sigmoid, &sixth_slope, &x, 1)
               : NULL;
}

static tap_status multiply_by_reciprocal(tap_graph *graph, tap_node *node) {
    const tap_tensor *divisor = tap_input(node, 1);
    tap_value *inputs[] = {node->inputs[0], tap_add_floats(graph, node, "factor", divisor->shape)};
    TAP_CHECK_ALLOC(inputs[1]);
    for (size_t i = 0; i < tap_tensor_count(divisor); i++) {
        tap_set_real(&inputs[1]->tensor, i, 1 / tap_real_at(divisor, i));
    }
    return tap_restate(graph, node, &tap_op_mul, NULL, inputs, 2);
}

static tap_status split_batch_norm(tap_graph *graph, tap_node *node, const tap_shape *shape) {
    tap_shape column = {shape->rank - 1};
    for (int axis = 0; axis < column.rank; axis++) {
        column.dims[axis] = axis ? 1 : shape->dims[1];
    }
    tap_value *scaled[] = {node->inputs[0], tap_add_floats(graph, node, "gain", column)};
    tap_value *shifted[] = {NULL, tap_add_floats(graph, node, "shift", column)};
    TAP_CHECK_ALLOC(scaled[1] && shifted[1]);
    tap_batch_norm_affines(node, &scaled[1]->tensor, &shifted[1]->tensor);
    TAP_TRY(tap_add_part(graph, node, (tap_node_spec){&tap_op_mul, NULL, NULL, scaled, 2}, "scaled",
                         shifted));
    return tap_restate(graph, node, &tap_op_add, NULL, shifted, 2);
}

// A fused norm is written as one node only if it is ONNX's own, and stands for one of the user's.
static tap_status make_norm_standard(tap_graph *graph, tap_node *node, const tap_shape *shape) {
    const tap_norm_params *params = node->params;
    const int64_t width = shape->dims[shape->rank - 1];
    bool is_standard = tap_axis_from_start(params->axis, shape->rank) == shape->rank - 1 &&
                       tap_inputs_are_constant(node, 1);
    tap_value *inputs[3] = {node->inputs[0]};
    for (size_t i = 1; is_standard && i < 3; i++) {
        const tap_tensor *given = tap_optional_input(node, i);
        const size_t count = given ? tap_tensor_count(given) : 1;
        is_standard = count == 1 ||
                      (count == (size_t)width && given->shape.dims[given->shape.rank - 1] == width);
        inputs[i] = tap_add_floats(graph, node, i == 1 ? "scale" : "bias", (tap_shape){1, {width}});
        TAP_CHECK_ALLOC(inputs[i]);
        for (size_t at = 0; at < (size_t)width; at++) {
            tap_set_real(&inputs[i]->tensor, at, given ? tap_real_at(given, at % count) : i == 1);
        }
    }
    TAP_TRY(is_standard ? tap_restate(graph, node, node->op, params, inputs, 3) : NULL);
    node->origin.count = is_standard ? 1 : node->origin.count;
    return NULL;
}

// Before opset 13 a Softmax took all the axes from its own, and it would be written so.
static tap_status make_softmax_standard(tap_graph *graph, tap_node *node, int rank) {
    static const tap_norm_params last_axis = {.axis = -1};
    const tap_norm_params *params = node->params;
    return tap_axis_from_start(params->axis, rank) == rank - 1
               ? tap_restate(graph, node, node->op, &last_axis, node->inputs, 1)
               : NULL;
}

static tap_status restate(tap_graph *graph, tap_node *node, const tap_sighting *sightings) {
    const tap_shape *shape = &sightings[node->outputs[0]->id].shape;
    if (node->op == &tap_op_div && tap_is_constant(node->inputs[1])) {
        return multiply_by_reciprocal(graph, node);
    }
    if (node->op == &tap_op_pow && tap_is_number(node->inputs[1], 0, 2)) {
        tap_value *twice[] = {node->inputs[0], node->inputs[0]};
        return tap_restate(graph, node, &tap_op_mul, NULL, twice, 2);
    }
    if (node->op == &tap_op_batch_norm && !tap_batch_norm_is_training(node) && shape->rank > 1 &&
        tap_inputs_are_constant(node, 1)) {
        return split_batch_norm(graph, node, shape);
    }
    if (node->op == &tap_op_softmax || node->op == &tap_op_log_softmax) {
        return make_softmax_standard(graph, node, shape->rank);
    }
    return tap_is_spelled_out_norm(node) ? make_norm_standard(graph, node, shape) : NULL;
}

tap_status tap_form_activations(tap_graph *graph, const tap_sighting *sightings) {
    TAP_EACH_NODE (node, graph) {
        const bool is_real = sightings[node->outputs[0]->id].dtype == TAP_FLOAT32;
        TAP_TRY(is_real ? fuse_hard_swish(graph, node, sightings) : NULL);
    }
    TAP_EACH_NODE (node, graph) {
        const bool is_real = sightings[node->outputs[0]->id].dtype == TAP_FLOAT32;
        TAP_TRY(is_real ? restate(graph, node, sightings) : NULL);
    }
    return NULL;
}
