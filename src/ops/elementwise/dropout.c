// Dropout, which drops nothing outside training.

#include <string.h>

#include "ops/rules.h"

enum { RATIO = 1, TRAINING_MODE };
enum { MASK = 1 };

static tap_status infer(const tap_node *node) {
    TAP_TRY(tap_require_count(node, RATIO, 1));
    TAP_TRY(tap_require_count(node, TRAINING_MODE, 1));
    tap_declare(node, MASK, TAP_BOOL, &tap_input(node, 0)->shape);
    return tap_infer_same(node);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    if (tap_scalar_input(node, TRAINING_MODE, 0) != 0 && tap_scalar_input(node, RATIO, 0.5) != 0) {
        return tap_fail(TAP_UNSUPPORTED,
                        "'%s' asks for training, whose random dropping is not supported; export "
                        "the model in evaluation mode",
                        node->inputs[TRAINING_MODE]->name);
    }
    const tap_tensor *mask = tap_optional_output(node, MASK);
    if (mask) {
        memset(mask->data, 1, tap_tensor_bytes(mask));
    }
    return tap_evaluate_copy(node, scratch);
}

// The ignored attributes bear only on training.
const tap_op tap_op_dropout = {
    .name = "Dropout",
    .inputs = {1, 3},
    .outputs = {1, 2},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_IGNORED_FIELD("ratio"), TAP_IGNORED_FIELD("seed"), {0}},
    .infer = infer,
    .evaluate = evaluate,
};
