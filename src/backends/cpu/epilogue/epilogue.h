// An epilogue is element-wise work that follows a product, as a list of post-ops. It runs while
// the product's result is still in the cache.

#ifndef TAP_BACKENDS_CPU_EPILOGUE_EPILOGUE_H
#define TAP_BACKENDS_CPU_EPILOGUE_EPILOGUE_H

#include "kernels/kernels.h"
#include "ops/op.h"

enum { TAP_MAX_POST_OPS = 12 };
// No product has more than 8 inputs of its own.
enum { TAP_MAX_FUSED_INPUTS = 8 + TAP_MAX_POST_OPS };
#define TAP_NO_INPUT SIZE_MAX

typedef struct tap_post_op {
    bool is_binary;
    tap_unary_params unary;
    tap_binary_kind binary;
    bool is_swapped; // the other operand comes first
    size_t input;    // the node's input that is the other operand, or TAP_NO_INPUT for `number`
    float number;
} tap_post_op;

static inline bool tap_post_op_reads_input(const tap_post_op *post_op) {
    return post_op->is_binary && post_op->input != TAP_NO_INPUT;
}

typedef struct tap_epilogue {
    size_t count;
    tap_post_op post_ops[TAP_MAX_POST_OPS];
} tap_epilogue;

typedef struct tap_elementwise_params {
    tap_epilogue epilogue;
    const char *label;     // the op that dumps and profiles show
    tap_shape least_shape; // the result is broadcast to this, as if it were an operand's
} tap_elementwise_params;

// Applies the post-ops to input 0.
extern const tap_op tap_op_elementwise;

typedef struct tap_fused_params {
    tap_epilogue epilogue;
    const tap_op *op;
    const void *params;
} tap_fused_params;

// Applies the post-ops to the result of `op`. The inputs of that come first, with a place for each
// optional one, and then the post-ops' operands.
extern const tap_op tap_op_fused;

// The epilogue of a node of either op. That of any other node is empty.
const tap_epilogue *tap_epilogue_of(const tap_node *node);
// A tap_op_fused node without its epilogue, or any other as it is. Both have the same values.
tap_node tap_main_node(const tap_node *node);

#endif
