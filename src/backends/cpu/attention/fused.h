// The op that stands for an attention which a model spells out in MatMuls and a Softmax. Only the
// CPU backend makes these.

#ifndef TAP_BACKENDS_CPU_ATTENTION_FUSED_H
#define TAP_BACKENDS_CPU_ATTENTION_FUSED_H

#include "ops/attention/description.h"

// Where the spelled-out arithmetic may differ from that of the attention ops.
typedef struct tap_spelling {
    bool is_literal;        // a NaN spreads even from a key or value that is masked
    bool zeroes_empty_rows; // scores that are all minus infinity give zeros, not NaN
    bool zeroes_nans;       // so do scores that hold NaN or infinity
    bool hiding_flag;       // where a boolean mask has this value,
    float filler;           // the score is replaced by this one
} tap_spelling;

// The inputs are the query, key and value, and then any masks.
enum { TAP_FUSED_OPERANDS = 3, TAP_FUSED_MASKS = 2 };

typedef struct tap_fused_attention {
    // Views, without data, of the dense inputs and output. The elements of a token are neighbours,
    // except that the keys may be transposed.
    tap_heads inputs[TAP_FUSED_OPERANDS + TAP_FUSED_MASKS];
    tap_heads output;
    tap_shape result; // the shape of the output tensor
    double scale;
    tap_spelling spelling;
} tap_fused_attention;

extern const tap_op tap_op_fused_attention;

// Whether the node is ONNX's Attention with at most a mask besides its operands, and one output. It
// only reads its keys and values, which may be float16 whatever its query is.
static inline bool tap_has_outside_cache(const tap_node *node) {
    return node->op == &tap_op_attention && node->input_count <= TAP_FUSED_OPERANDS + 1 &&
           node->output_count == 1;
}

tap_spelling tap_spelling_of(const tap_node *node);

#endif
