// ADD, MUL, SCALE, GELU, GLU and the norms: the ops that take each row by itself.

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
    expr *a = segment_read_floats(s, left, axis);
    expr *b = segment_read_floats(s, right, right_tokens > 1 ? axis : NO_AXIS);
    const char *op = node->op == GGML_OP_ADD ? "Add" : "Mul";
    return (store){{expr_binary(op, a, expr_cycled(b, &a->shape)), axis}};
}

const rule rule_binary = {accepts_floats, translate_binary, .sources = 2};

static store translate_scale(segment *s, const struct ggml_tensor *node) {
    const float bias = ggml_get_op_params_f32(node, 1);
    operand x = read_rows(s, source_of(node, 0));
    x.expr = expr_scaled(x.expr, ggml_get_op_params_f32(node, 0));
    x.expr = bias != 0 ? expr_binary("Add", x.expr, expr_number(x.expr, bias)) : x.expr;
    return (store){x};
}

const rule rule_scale = {accepts_floats, translate_scale, .sources = 1, .parameters = 2};

static store translate_norm(segment *s, const struct ggml_tensor *node) {
    operand x = read_rows(s, source_of(node, 0));
    x.expr = expr_like_first((node_spec){
        node->op == GGML_OP_NORM ? "LayerNormalization" : "RMSNormalization",
        {x.expr, expr_filled(&s->graph_builder, SHAPE(node->ne[0]), 1)},
        {FLOAT_ATTRIBUTE("epsilon", ggml_get_op_params_f32(node, 0))},
    });
    return (store){x};
}

const rule rule_norm = {accepts_floats, translate_norm, .sources = 1, .parameters = 1};

static bool accepts_gelu(const struct ggml_tensor *node) {
    return accepts_floats(node) && ggml_get_unary_op(node) == GGML_UNARY_OP_GELU;
}

static expr *tanh_gelu(expr *x) {
    return expr_like_first((node_spec){"Gelu", {x}, {STRING_ATTRIBUTE("approximate", "tanh")}});
}

static store translate_gelu(segment *s, const struct ggml_tensor *node) {
    const operand x = read_rows(s, source_of(node, 0));
    return (store){{tanh_gelu(x.expr), x.token_axis}};
}

const rule rule_gelu = {accepts_gelu, translate_gelu, .sources = 1, .parameters = 1};

static expr *swish(expr *x, float alpha) {
    return expr_like_first((node_spec){"Swish", {x}, {FLOAT_ATTRIBUTE("alpha", alpha)}});
}

static expr *gated(const struct ggml_tensor *node, expr *gate, expr *x) {
    const float limit = ggml_get_op_params_f32(node, 3);
    switch (ggml_get_glu_op(node)) {
    case GGML_GLU_OP_REGLU:
        gate = expr_like_first((node_spec){"Relu", {gate}});
        break;
    case GGML_GLU_OP_GEGLU:
        gate = tanh_gelu(gate);
        break;
    case GGML_GLU_OP_GEGLU_ERF:
        gate = expr_like_first((node_spec){"Gelu", {gate}});
        break;
    case GGML_GLU_OP_GEGLU_QUICK:
        gate = swish(gate, 1.702F);
        break;
    case GGML_GLU_OP_SWIGLU_OAI:
        gate = expr_binary("Min", gate, expr_number(gate, limit));
        gate = swish(gate, ggml_get_op_params_f32(node, 2));
        x = expr_binary("Max", x, expr_number(x, -limit));
        x = expr_binary("Min", x, expr_number(x, limit));
        x = expr_binary("Add", x, expr_number(x, 1));
        break;
    default:
        gate = swish(gate, 1);
    }
    return expr_binary("Mul", gate, x);
}

static bool accepts_glu(const struct ggml_tensor *node) {
    return accepts_floats(node) && ggml_get_glu_op(node) <= GGML_GLU_OP_GEGLU_QUICK;
}

static store translate_glu(segment *s, const struct ggml_tensor *node) {
    const operand x = read_rows(s, source_of(node, 0));
    if (node->src[1]) {
        expr *other = segment_read_floats(s, source_of(node, 1), x.token_axis);
        return (store){{gated(node, x.expr, other), x.token_axis}};
    }
    const int64_t half = node->ne[0];
    const int64_t gate_start = ggml_get_op_params_i32(node, 1) ? half : 0;
    expr *gate = expr_part(x.expr, COLUMNS, gate_start, half);
    expr *other = expr_part(x.expr, COLUMNS, half - gate_start, half);
    return (store){{gated(node, gate, other), x.token_axis}};
}

const rule rule_glu = {accepts_glu, translate_glu, .sources = 2, .parameters = 4};
