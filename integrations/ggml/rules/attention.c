// SOFT_MAX and FLASH_ATTN_EXT, which have masks, ALiBi slopes and sinks in common.

#include "rules/rule.h"

// Places in the nodes' parameters. The last two are hints.
enum { SCALE, MAX_BIAS, SOFTCAP, PRECISION, MOST_KEYS };

// The slopes fall evenly over a power of two of the heads, and any others lie between those.
static expr *sloped(expr *mask, int64_t heads, float max_bias) {
    float *slopes = max_bias > 0 ? expr_room(mask->graph_builder, heads) : NULL;
    if (!slopes) {
        return mask;
    }
    const double even = exp2(floor(log2((double)heads)));
    for (int64_t i = 0; i < heads; i++) {
        const double head = (double)i;
        const double steps = head < even ? head + 1 : head - even + 0.5;
        slopes[i] = (float)exp2(-max_bias * steps / even);
    }
    return expr_binary(
        "Mul", mask,
        builder_constant(mask->graph_builder, TAP_FLOAT32, SHAPE(1, heads, 1, 1), slopes));
}

// What to add to scores of this shape. The mask may have rows to spare.
static expr *read_mask(segment *s, const struct ggml_tensor *node, size_t source, bool is_padded,
                       const tap_shape *scores) {
    const binding used = binding_part(source_of(node, source), ROWS, 0, node->src[0]->ne[1]);
    expr *mask = expr_cycled(segment_read_floats(s, used, is_padded ? ROWS : NO_AXIS), scores);
    return sloped(mask, scores->dims[HEADS], ggml_get_op_params_f32(node, MAX_BIAS));
}

// A sink is one more score for each head, which takes weight and has no value.
static expr *with_sinks(segment *s, const struct ggml_tensor *sinks, expr *scores) {
    tap_shape column = scores->shape;
    column.dims[COLUMNS] = 1;
    expr *own = segment_read_floats(s, binding_of(sinks), NO_AXIS);
    own = expr_expanded(expr_reshaped(own, SHAPE(1, column.dims[HEADS], 1, 1)), column);
    return expr_joined(scores, own, COLUMNS);
}

static bool accepts_soft_max(const struct ggml_tensor *node) {
    return is_real(node) && is_real(node->src[0]) && is_real(node->src[1]) && is_real(node->src[2]);
}

static store translate_soft_max(segment *s, const struct ggml_tensor *node) {
    const int axis = segment_token_axis(s, source_of(node, 0), AXIS(ROWS));
    expr *x = segment_read_floats(s, source_of(node, 0), axis);
    x = expr_scaled(x, ggml_get_op_params_f32(node, SCALE));
    if (node->src[1]) {
        x = expr_binary("Add", x, read_mask(s, node, 1, axis != NO_AXIS, &x->shape));
    }
    x = node->src[2] ? with_sinks(s, node->src[2], x) : x;
    x = expr_like_first((node_spec){"Softmax", {x}});
    return (store){{expr_part(x, COLUMNS, 0, node->ne[0]), axis}};
}

const rule rule_soft_max = {accepts_soft_max, translate_soft_max, .sources = 3,
                            .parameters = MAX_BIAS + 1};

enum { QUERY, KEY, VALUE, MASK, SINKS };
enum { TOKENS = 1 }; // of the node itself, and of Attention's operands

static bool accepts_flash_attention(const struct ggml_tensor *node) {
    struct ggml_tensor *const *sources = node->src;
    return is_real(sources[QUERY]) && has_floats(sources[KEY]) && has_floats(sources[VALUE]) &&
           is_real(sources[MASK]) && is_real(sources[SINKS]) &&
           sources[KEY]->ne[2] == sources[VALUE]->ne[2];
}

// ggml's operands are views by head of tensors that are laid out by token. Attention takes those as
// they are, as [batch, tokens, heads * width].
static binding by_token(const struct ggml_tensor *node, size_t source) {
    return binding_swapped(source_of(node, source), HEADS, ROWS);
}

static expr *read_heads(segment *s, const struct ggml_tensor *node, size_t source, int token_axis) {
    expr *x = segment_read(s, by_token(node, source), token_axis);
    const int64_t *dims = x->shape.dims;
    x = expr_reshaped(x, SHAPE(dims[BATCH], dims[TOKENS], dims[ROWS] * dims[COLUMNS]));
    x = expr_floats(expr_stretched(x, BATCH, node->ne[3], STRETCH_EACH), node->src[source]->type);
    if (source == QUERY || !node->src[SINKS]) {
        return x;
    }
    return expr_joined(
        x, expr_filled(&s->graph_builder, SHAPE(node->ne[3], 1, x->shape.dims[2]), 0), TOKENS);
}

static store translate_flash_attention(segment *s, const struct ggml_tensor *node) {
    const int axis = segment_token_axis(s, by_token(node, QUERY), AXIS(TOKENS));
    const int64_t heads = node->ne[1];
    node_spec attention = {
        "Attention",
        .attributes = {INT_ATTRIBUTE("q_num_heads", heads),
                       INT_ATTRIBUTE("kv_num_heads", node->src[KEY]->ne[2]),
                       FLOAT_ATTRIBUTE("scale", ggml_get_op_params_f32(node, SCALE)),
                       FLOAT_ATTRIBUTE("softcap", ggml_get_op_params_f32(node, SOFTCAP))},
    };
    for (size_t i = QUERY; i <= VALUE; i++) {
        attention.inputs[i] = read_heads(s, node, i, i == QUERY ? axis : NO_AXIS);
    }
    const int64_t tokens = attention.inputs[QUERY]->shape.dims[TOKENS];
    const tap_shape scores = SHAPE(node->ne[3], heads, tokens, node->src[KEY]->ne[1]);
    expr *mask = node->src[MASK] ? read_mask(s, node, MASK, axis != NO_AXIS, &scores) : NULL;
    if (node->src[SINKS]) {
        mask = mask ? expr_expanded(mask, scores) : expr_filled(&s->graph_builder, scores, 0);
        mask = with_sinks(s, node->src[SINKS], mask);
    }
    attention.inputs[MASK] = mask;
    expr *y = builder_node(attention, TAP_FLOAT32, SHAPE(node->ne[3], tokens, heads * node->ne[0]));
    return (store){{expr_reshaped(y, SHAPE(node->ne[3], tokens, heads, node->ne[0])), axis}};
}

const rule rule_flash_attention = {accepts_flash_attention, translate_flash_attention,
                                   .sources = SINKS + 1, .parameters = MOST_KEYS + 1};
