#include "formats/onnx/export/standard_form.h"

#include <string.h>

#include "ops/image/resize.h"
#include "ops/layers/normalization.h"

#define NAMES(...)                                                                                 \
    ((tap_strings){(const char *[]){__VA_ARGS__}, TAP_COUNT_OF(((const char *[]){__VA_ARGS__}))})

// Before this, HammingWindow has no attributes for its coefficients.
enum { OPSET_WITH_WINDOW_COEFFICIENTS = 29 };
enum { OPSET_WITH_RMS_NORM = 23 };

static tap_message no_attributes(const tap_emitter *e) {
    return (tap_message){&e->exporter->arena};
}

static tap_message int_attribute(const tap_emitter *e, const char *name, int64_t value) {
    tap_message attributes = no_attributes(e);
    tap_put_int_attribute(&attributes, name, value);
    return attributes;
}

static const char *apply(const tap_emitter *e, const tap_op *op, const char *role,
                         tap_strings inputs) {
    return tap_emit_node(e, op, role, inputs, no_attributes(e));
}

// A float32 constant in the type of `like`.
static const char *cast_like(const tap_emitter *e, const char *constant, const char *like) {
    return e->exporter->names.has_other_floats
               ? apply(e, &tap_op_cast_like, "cast", NAMES(constant, like))
               : constant;
}

static const char *scalar(const tap_emitter *e, const char *role, double value) {
    return tap_emit_constant(e, role, TAP_FLOAT32, &(tap_shape){0}, &value);
}

static void emit_softmax(const tap_emitter *e, const char *x) {
    const tap_op *op = e->node->op;
    const tap_norm_params *params = e->node->params;
    if (!params->to_last_axis || params->axis == -1) {
        tap_emit_node(e, op, NULL, NAMES(x), int_attribute(e, "axis", params->axis));
        return;
    }
    const char *rows =
        tap_emit_node(e, &tap_op_flatten, "rows", NAMES(x), int_attribute(e, "axis", params->axis));
    const char *result = apply(e, op, "result", NAMES(rows));
    const char *shape = apply(e, &tap_op_shape, "shape", NAMES(x));
    tap_emit_node(e, &tap_op_reshape, NULL, NAMES(result, shape), int_attribute(e, "allowzero", 1));
}

// Whether one of the user's nodes had this op, and so a scale that ONNX allows.
static bool was_written_so(const tap_node *node) {
    for (size_t i = 0; i < node->origin.count; i++) {
        if (strcmp(node->origin.sources[i]->op, node->op->name) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_fused_norm(const tap_emitter *e) {
    const tap_node *node = e->node;
    const bool is_fused = node->origin.count > 1 || !tap_input_value(node, 1);
    if (node->op == &tap_op_rms_norm) {
        return is_fused || e->exporter->opset < OPSET_WITH_RMS_NORM;
    }
    return node->op == &tap_op_layer_norm && is_fused;
}

// The pattern that the passes fuse. They count several axes only from the end.
static const char *emit_standardised(const tap_emitter *e, const char *x, const char *role) {
    const tap_norm_params *params = e->node->params;
    const int64_t count = params->to_last_axis ? tap_clamp(-params->axis, 1, TAP_MAX_RANK) : 1;
    double list[TAP_MAX_RANK];
    for (int64_t i = 0; i < count; i++) {
        list[i] = (double)(params->axis + i);
    }
    const char *axes = tap_emit_constant(e, "axes", TAP_INT64, &(tap_shape){1, {count}}, list);
    const char *epsilon = cast_like(e, scalar(e, "epsilon", params->epsilon), x);
    if (e->node->op == &tap_op_layer_norm) {
        const char *mean = apply(e, &tap_op_reduce_mean, "mean", NAMES(x, axes));
        x = apply(e, &tap_op_sub, "centred", NAMES(x, mean));
    }
    const char *square = apply(e, &tap_op_mul, "square", NAMES(x, x));
    const char *variance = apply(e, &tap_op_reduce_mean, "variance", NAMES(square, axes));
    const char *padded = apply(e, &tap_op_add, "padded", NAMES(variance, epsilon));
    const char *deviation = apply(e, &tap_op_sqrt, "deviation", NAMES(padded));
    return apply(e, &tap_op_div, role, NAMES(x, deviation));
}

// A fused norm may lack a scale, and its scale and bias broadcast as in Mul and Add.
static void emit_fused_norm(const tap_emitter *e, const char **inputs) {
    const tap_node *node = e->node;
    const bool has_scale = tap_input_value(node, 1);
    const bool has_bias = tap_input_value(node, 2);
    const char *scaled = has_bias ? "scaled" : NULL;
    const char *y = NULL;
    if (was_written_so(node)) {
        y = tap_emit_node(e, node->op, scaled, NAMES(inputs[0], inputs[1]),
                          tap_encode_params(&e->exporter->arena, node->op, node->params));
    } else {
        y = emit_standardised(e, inputs[0], has_scale || has_bias ? "standardised" : NULL);
        y = has_scale ? apply(e, &tap_op_mul, scaled, NAMES(y, inputs[1])) : y;
    }
    if (has_bias) {
        apply(e, &tap_op_add, NULL, NAMES(y, inputs[2]));
    }
}

static bool has_scale_beyond(const tap_value *scales, double sign) {
    bool may_have = !tap_is_constant(scales);
    for (size_t i = 0; !may_have && i < tap_tensor_count(&scales->tensor); i++) {
        may_have = sign * (tap_real_at(&scales->tensor, i) - 1) > 0;
    }
    return may_have;
}

// Opset 10 rounds up along the axes that shrink, and down along the others.
static void emit_old_resize(const tap_emitter *e, const char **inputs, size_t count) {
    enum { SCALES = 2 };
    tap_arena *arena = &e->exporter->arena;
    const tap_op *op = e->node->op;
    tap_resize_params params = *(const tap_resize_params *)e->node->params;
    const tap_value *scales = tap_input_value(e->node, SCALES);
    const bool shrinks =
        params.mode == TAP_FILTER_NEAREST && scales && has_scale_beyond(scales, -1);
    params.nearest_mode = shrinks ? TAP_RESIZE_CEIL : TAP_RESIZE_FLOOR;
    if (shrinks && has_scale_beyond(scales, 1)) {
        const char *one = scalar(e, "one", 1);
        const char *down = apply(e, &tap_op_min, "down", NAMES(inputs[SCALES], one));
        inputs[0] = tap_emit_node(e, op, "shrunk", NAMES(inputs[0], "", down),
                                  tap_encode_params(arena, op, &params));
        inputs[SCALES] = apply(e, &tap_op_max, "up", NAMES(inputs[SCALES], one));
        params.nearest_mode = TAP_RESIZE_FLOOR;
    }
    tap_emit_node(e, op, NULL, (tap_strings){inputs, count}, tap_encode_params(arena, op, &params));
}

// The scaled codes, less the scaled zero points. Dequantising ones spreads those over their blocks.
static void emit_affine(const tap_emitter *e, const char **inputs) {
    const tap_op *linear = &tap_op_dequantize_linear;
    tap_arena *arena = &e->exporter->arena;
    const char *one = tap_emit_constant(e, "one", TAP_UINT8, &(tap_shape){0}, &(double){1});
    const char *scaled = tap_emit_node(e, linear, "scaled", NAMES(inputs[0], inputs[1]),
                                       tap_encode_params(arena, linear, e->node->params));
    const char *shape = apply(e, &tap_op_shape, "shape", NAMES(scaled));
    const char *ones = apply(e, &tap_op_expand, "ones", NAMES(one, shape));
    const char *offsets = apply(e, &tap_op_mul, "offsets", NAMES(inputs[1], inputs[2]));
    const char *spread = tap_emit_node(e, linear, "spread", NAMES(ones, offsets),
                                       tap_encode_params(arena, linear, e->node->params));
    apply(e, &tap_op_sub, NULL, NAMES(scaled, spread));
}

// Old opsets gave these as float32 attributes, whatever the type of the input.
static void cast_former_attributes(const tap_emitter *e, const char **inputs) {
    for (size_t i = 1; i < e->node->input_count; i++) {
        const tap_value *input = e->node->inputs[i];
        if (tap_is_constant(input) && input->is_helper && input->tensor.dtype == TAP_FLOAT32) {
            inputs[i] = cast_like(e, inputs[i], inputs[0]);
        }
    }
}

static tap_message attributes_of(const tap_emitter *e) {
    const tap_node *node = e->node;
    if (node->op == &tap_op_hamming_window && e->exporter->opset < OPSET_WITH_WINDOW_COEFFICIENTS) {
        tap_op without_coefficients = *node->op;
        without_coefficients.fields = tap_op_hann_window.fields;
        return tap_encode_params(&e->exporter->arena, &without_coefficients, node->params);
    }
    tap_message attributes = tap_encode_params(&e->exporter->arena, node->op, node->params);
    if (node->op == &tap_op_split && !tap_input_value(node, 1)) {
        tap_put_int_attribute(&attributes, "num_outputs", (int64_t)node->output_count);
    }
    return attributes;
}

void tap_emit_in_standard_form(const tap_emitter *emitter, const char **inputs, size_t count,
                               tap_message bodies) {
    const tap_node *node = emitter->node;
    const tap_op *op = node->op;
    if (op == &tap_op_softmax || op == &tap_op_log_softmax || op == &tap_op_hardmax) {
        emit_softmax(emitter, inputs[0]);
    } else if (is_fused_norm(emitter)) {
        emit_fused_norm(emitter, inputs);
    } else if (op == &tap_op_dequantize_affine) {
        emit_affine(emitter, inputs);
    } else if (op == &tap_op_resize && ((const tap_resize_params *)node->params)->nearest_mode ==
                                           TAP_RESIZE_CEIL_IF_SHRINKING) {
        emit_old_resize(emitter, inputs, count);
    } else {
        if (op == &tap_op_clip || op == &tap_op_pad) {
            cast_former_attributes(emitter, inputs);
        }
        tap_put_fields(&bodies, attributes_of(emitter));
        tap_emit_node(emitter, op, NULL, (tap_strings){inputs, count}, bodies);
    }
}
