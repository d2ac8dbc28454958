#include <math.h>

#include "ops/elementwise/binary.h"

// Division by zero gives zero, as in NumPy. The lowest value over -1 would trap.
static int64_t truncated_ints(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

static int64_t floored_ints(int64_t a, int64_t b) {
    const int64_t rest = truncated_ints(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double floored_floats(double a, double b) {
    const double rest = fmod(a, b);
    if (rest == 0) {
        return copysign(0, b);
    }
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t mod_uint64(int64_t a, int64_t b) {
    return b ? (int64_t)((uint64_t)a % (uint64_t)b) : 0;
}

// By the value of `fmod`.
static const tap_binary_math forms[] = {
    {.real = floored_floats, .integer = floored_ints, .uint64 = mod_uint64},
    {.real = fmod, .integer = truncated_ints, .uint64 = mod_uint64},
};

static tap_status infer(const tap_node *node) {
    const tap_mod_params *params = node->params;
    TAP_REQUIRE(params->fmod == 0 || params->fmod == 1, "attribute 'fmod' must be 0 or 1");
    return tap_infer_binary(node);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_mod_params *params = node->params;
    tap_apply_binary(&forms[params->fmod], tap_input(node, 0), tap_input(node, 1),
                     tap_output(node, 0));
    return NULL;
}

const tap_op tap_op_mod = {
    .name = "Mod",
    .inputs = {2, 2},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_FIELD(tap_mod_params, fmod), {0}},
    TAP_PARAMS(tap_mod_params, 0),
    .infer = infer,
    .evaluate = evaluate,
    .detail = forms,
};
