// ROPE. Its source has tokens where others have heads, and a row for each head.

#include "rules/rule.h"

enum { TOKENS = HEADS };

// Places in the node's parameters.
enum { WIDTH = 1, MODE, KEEPS_FRACTIONS, TRAINED_LENGTH, BASE, SCALE, YARN, GAIN, BETA_FAST };
enum { BETA_SLOW = BETA_FAST + 1, OFFSET = 15 };

static bool accepts(const struct ggml_tensor *node) {
    const int32_t mode = ggml_get_op_params_i32(node, MODE);
    const int32_t width = ggml_get_op_params_i32(node, WIDTH);
    const int32_t offset = ggml_get_op_params_i32(node, OFFSET);
    return is_real(node) && is_real(node->src[0]) && offset >= 0 && offset <= node->ne[0] - width &&
           width > 0 && width % 2 == 0 && node->ne[0] % 2 == 0 && offset % 2 == 0 &&
           (mode == GGML_ROPE_TYPE_NORMAL || mode == GGML_ROPE_TYPE_NEOX);
}

// The pair that turns as often as this parameter says over the trained length.
static float pair_that_turns(const struct ggml_tensor *node, uint32_t parameter,
                             float (*whole)(float)) {
    const float turn = 2 * (float)TAP_PI * ggml_get_op_params_f32(node, parameter);
    const float pair = (float)ggml_get_op_params_i32(node, WIDTH) *
                       logf((float)ggml_get_op_params_i32(node, TRAINED_LENGTH) / turn) /
                       (2 * logf(ggml_get_op_params_f32(node, BASE)));
    return ggml_get_op_params_i32(node, KEEPS_FRACTIONS) ? pair : whole(pair);
}

// Scaling slows every pair down. YaRN spares the fast ones, and fades in between two bounds.
static expr *frequencies_of(graph_builder *d, const struct ggml_tensor *node) {
    const int32_t width = ggml_get_op_params_i32(node, WIDTH);
    const float base = ggml_get_op_params_f32(node, BASE);
    const double scale = ggml_get_op_params_f32(node, SCALE);
    const double yarn = ggml_get_op_params_f32(node, YARN);
    const float bounds[] = {fmaxf(pair_that_turns(node, BETA_FAST, floorf), 0),
                            fminf(pair_that_turns(node, BETA_SLOW, ceilf), (float)width - 1)};
    float *frequencies = expr_room(d, width / 2);
    if (!frequencies) {
        return expr_filled(d, SHAPE(width / 2), 0);
    }
    for (int32_t pair = 0; pair < width / 2; pair++) {
        const double faded = ((double)pair - bounds[0]) / fmax(bounds[1] - bounds[0], 0.001);
        const double spared = yarn * (1 - fmin(fmax(faded, 0), 1));
        frequencies[pair] =
            (float)(pow(base, -2.0 * pair / width) * (scale + spared * (1 - scale)));
    }
    return builder_constant(d, TAP_FLOAT32, SHAPE(width / 2), frequencies);
}

static float gain_of(const struct ggml_tensor *node) {
    const bool has_yarn = ggml_get_op_params_f32(node, YARN) != 0;
    const float extra = has_yarn ? -0.1F * logf(ggml_get_op_params_f32(node, SCALE)) : 0;
    return ggml_get_op_params_f32(node, GAIN) * (1 + extra);
}

static store translate(segment *s, const struct ggml_tensor *node) {
    const int64_t width = ggml_get_op_params_i32(node, WIDTH);
    const int axis = segment_token_axis(s, source_of(node, 0), AXIS(TOKENS));
    const int64_t offset = ggml_get_op_params_i32(node, OFFSET);
    expr *all = segment_read_floats(s, source_of(node, 0), axis);
    expr *x = expr_part(all, COLUMNS, offset, node->ne[0] - offset);
    const int64_t *dims = x->shape.dims;
    expr *positions = segment_read(s, source_of(node, 1), axis == NO_AXIS ? NO_AXIS : COLUMNS);
    positions = expr_expanded(expr_reshaped(positions, SHAPE(1, dims[TOKENS])),
                              SHAPE(dims[BATCH], dims[TOKENS]));
    node_spec tables = {"RotaryTables",
                        {positions, frequencies_of(&s->graph_builder, node)},
                        {FLOAT_ATTRIBUTE("scale", gain_of(node))},
                        "tensortap"};
    if (node->src[2]) {
        tables.inputs[2] =
            segment_read(s, binding_part(source_of(node, 2), COLUMNS, 0, width / 2), NO_AXIS);
    }
    expr *cosines = builder_node(tables, TAP_FLOAT32, SHAPE(dims[BATCH], dims[TOKENS], width / 2));
    expr *sines = builder_second(cosines);
    expr *merged = expr_reshaped(x, SHAPE(dims[BATCH], dims[TOKENS], dims[ROWS] * dims[COLUMNS]));
    const bool is_interleaved = ggml_get_op_params_i32(node, MODE) == GGML_ROPE_TYPE_NORMAL;
    expr *turned = expr_like_first((node_spec){
        "RotaryEmbedding",
        {merged, cosines, sines},
        {INT_ATTRIBUTE("num_heads", dims[ROWS]), INT_ATTRIBUTE("rotary_embedding_dim", width),
         INT_ATTRIBUTE("interleaved", is_interleaved)},
    });
    turned = expr_reshaped(turned, x->shape);
    return (store){
        {offset ? expr_joined(expr_part(all, COLUMNS, 0, offset), turned, COLUMNS) : turned, axis}};
}

const rule rule_rope = {accepts, translate, .sources = 3, .parameters = OFFSET + 1};
