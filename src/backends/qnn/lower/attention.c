// ONNX's Attention, and both kinds of RotaryEmbedding.

#include "backends/qnn/builder/attention.h"
#include "backends/qnn/lower/lowering.h"

static tap_status lower_attention(tap_qnn_builder *b, const tap_lowering *self) {
    enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
    (void)self;
    tap_attention a = {0};
    TAP_TRY(tap_attention_describe(b->node, &a));
    tap_attention_operands o = {
        tap_split_heads(tap_operand(b, QUERY), &a.query),
        tap_after_past(tap_operand(b, PAST_KEY), tap_split_heads(tap_operand(b, KEY), &a.key)),
        tap_after_past(tap_operand(b, PAST_VALUE),
                       tap_split_heads(tap_operand(b, VALUE), &a.value)),
        .mask = tap_operand(b, MASK),
    };
    if (tap_input_value(b->node, KEY_COUNTS)) {
        o.lengths =
            tap_viewed(tap_operand(b, KEY_COUNTS), (tap_shape){4, {a.query.batch, 1, 1, 1}});
        o.positions = tap_plus(tap_counting_along(b, a.query.tokens, 0, 2),
                               tap_shifted(o.lengths, (double)(a.start - a.query.tokens)));
    }
    TAP_TRY(tap_emit_output(o.keys, KEY));
    TAP_TRY(tap_emit_output(o.values, VALUE));
    return tap_emit_attention(&a, &o);
}

static tap_status lower_rotary(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_heads heads;
    tap_rotation rotation;
    TAP_TRY(tap_rotation_describe(b->node, &heads, &rotation));
    const size_t input = tap_rotation_positions_input(b->node);
    tap_expr *ids = tap_operand(b, input);
    if (ids && tap_is_position_offset(b->node, tap_input(b->node, input))) {
        ids = tap_plus(tap_counting(b, heads.tokens), ids);
    }
    ids = ids ? tap_viewed(ids, tap_shape_pad(&ids->shape, 2)) : NULL;
    return tap_emit_heads(tap_rotated(tap_split_heads(tap_operand(b, 0), &heads), &rotation, ids));
}

const tap_lowering tap_attention_lowerings[] = {
    {&tap_op_attention, NULL, lower_attention, tap_refuses_attention, .gives_several = true,
     .drops_empty_inputs = true},
    {&tap_op_rotary_embedding, NULL, lower_rotary},
    {&tap_op_microsoft_rotary_embedding, NULL, lower_rotary},
    {0},
};
