// BitwiseNot and BitShift.

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

static int64_t complement(int64_t x) {
    return ~x;
}

static tap_status infer_not(const tap_node *node) {
    const tap_dtype dtype = tap_input(node, 0)->dtype;
    TAP_REQUIRE(!tap_dtype_is_float(dtype) && dtype != TAP_BOOL,
                "'%s' is %s; cast it to an integer type", node->inputs[0]->name,
                tap_dtype_name(dtype));
    return tap_infer_same(node);
}

const tap_op tap_op_bitwise_not = {
    .name = "BitwiseNot",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .infer = infer_not,
    .evaluate = tap_evaluate_unary,
    .detail = &(const tap_unary_math){.integer = complement},
};

// Elements are widened to 64 bits and wrap when stored, so one rule serves every width. A negative
// amount counts as a huge one.

static int64_t shift_left(int64_t x, int64_t amount) {
    return (uint64_t)amount < 64 ? (int64_t)((uint64_t)x << amount) : 0;
}

static int64_t shift_right_unsigned(int64_t x, int64_t amount) {
    return (uint64_t)amount < 64 ? (int64_t)((uint64_t)x >> amount) : 0;
}

static int64_t shift_right(int64_t x, int64_t amount) {
    return x < 0 ? ~shift_right_unsigned(~x, amount) : shift_right_unsigned(x, amount);
}

typedef struct shift_params {
    int direction;
} shift_params;

static const char *const directions[] = {"LEFT", "RIGHT", NULL};
static const tap_binary_math shifts[] = {
    {.integer = shift_left},
    {.integer = shift_right, .uint64 = shift_right_unsigned},
};

static tap_status infer_shift(const tap_node *node) {
    const shift_params *params = node->params;
    TAP_REQUIRE(params->direction >= 0, "attribute 'direction' is missing");
    return tap_infer_binary(node);
}

static tap_status evaluate_shift(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const shift_params *params = node->params;
    tap_apply_binary(&shifts[params->direction], tap_input(node, 0), tap_input(node, 1),
                     tap_output(node, 0));
    return NULL;
}

const tap_op tap_op_bit_shift = {
    .name = "BitShift",
    .inputs = {2, 2},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_CHOICE_FIELD(shift_params, direction, directions), {0}},
    TAP_PARAMS(shift_params, .direction = -1),
    .infer = infer_shift,
    .evaluate = evaluate_shift,
    .detail = shifts,
};
