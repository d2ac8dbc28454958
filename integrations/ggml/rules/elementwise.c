// ADD, MUL, SCALE, GLU and RMS_NORM: the ops that take each row by itself.

#include "rules/rule.h"

static bool accepts_floats(const struct ggml_tensor *node) {
    return is_real(node) && is_real(node->src[0]) && is_real(node->src[1]);
}

static operand read_rows(segment *s, binding b) {
    const int axis = segment_token_axis(s, b, OUTER_AXES);
    return (operand){segment_read_floats(s, b, axis), axis};
}

static store translate_binary(segment *s, const struct ggml_tensor *node) {
    const binding left = source_of(node, 0);
    const binding right = source_of(node, 1);
    int axis = segment_token_axis(s, left, OUTER_AXES);
    const int64_t right_tokens = axis == NO_AXIS ? 1 : right.shape.dims[axis];
    if (right_tokens > 1 && right_tokens != left.shape.dims[axis]) {
        axis = NO_AXIS;
    }
    term *a = segment_read_floats(s, left, axis);
    term *b = segment_read_floats(s, right, right_tokens > 1 ? axis : NO_AXIS);
    const char *op = node->op == GGML_OP_ADD ? "Add" : "Mul";
    return (store){{term_binary(op, a, term_cycled(b, &a->shape)), axis}};
}

const rule rule_binary = {accepts_floats, translate_binary};

static store translate_scale(segment *s, const struct ggml_tensor *node) {
    const float bias = ggml_get_op_params_f32(node, 1);
    operand x = read_rows(s, source_of(node, 0));
    x.term = term_scaled(x.term, ggml_get_op_params_f32(node, 0));
    x.term = bias != 0 ? term_binary("Add", x.term, term_number(x.term, bias)) : x.term;
    return (store){x};
}

const rule rule_scale = {accepts_floats, translate_scale};

static store translate_rms_norm(segment *s, const struct ggml_tensor *node) {
    operand x = read_rows(s, source_of(node, 0));
    x.term = term_like_first((recipe){
        "RMSNormalization",
        {x.term, term_filled(&s->draft, SHAPE(node->ne[0]), 1)},
        {FLOAT_ATTRIBUTE("epsilon", ggml_get_op_params_f32(node, 0))},
    });
    return (store){x};
}

const rule rule_rms_norm = {accepts_floats, translate_rms_norm};

static term *swish(term *x, float alpha) {
    return term_like_first((recipe){"Swish", {x}, {FLOAT_ATTRIBUTE("alpha", alpha)}});
}

static term *gated(const struct ggml_tensor *node, term *gate, term *x) {
    const float limit = ggml_get_op_params_f32(node, 3);
    switch (ggml_get_glu_op(node)) {
    case GGML_GLU_OP_REGLU:
        gate = term_like_first((recipe){"Relu", {gate}});
        break;
    case GGML_GLU_OP_GEGLU:
        gate = term_like_first((recipe){"Gelu", {gate}, {STRING_ATTRIBUTE("approximate", "tanh")}});
        break;
    case GGML_GLU_OP_GEGLU_ERF:
        gate = term_like_first((recipe){"Gelu", {gate}});
        break;
    case GGML_GLU_OP_GEGLU_QUICK:
        gate = swish(gate, 1.702F);
        break;
    case GGML_GLU_OP_SWIGLU_OAI:
        gate = term_binary("Min", gate, term_number(gate, limit));
        gate = swish(gate, ggml_get_op_params_f32(node, 2));
        x = term_binary("Max", x, term_number(x, -limit));
        x = term_binary("Min", x, term_number(x, limit));
        x = term_binary("Add", x, term_number(x, 1));
        break;
    default:
        gate = swish(gate, 1);
    }
    return term_binary("Mul", gate, x);
}

static bool accepts_glu(const struct ggml_tensor *node) {
    return accepts_floats(node) && ggml_get_glu_op(node) <= GGML_GLU_OP_GEGLU_QUICK;
}

static store translate_glu(segment *s, const struct ggml_tensor *node) {
    const operand x = read_rows(s, source_of(node, 0));
    if (node->src[1]) {
        term *other = segment_read_floats(s, source_of(node, 1), x.token_axis);
        return (store){{gated(node, x.term, other), x.token_axis}};
    }
    const int64_t half = node->ne[0];
    const int64_t gate_start = ggml_get_op_params_i32(node, 1) ? half : 0;
    term *gate = term_part(x.term, COLUMNS, gate_start, half);
    term *other = term_part(x.term, COLUMNS, half - gate_start, half);
    return (store){{gated(node, gate, other), x.token_axis}};
}

const rule rule_glu = {accepts_glu, translate_glu};
