#include <math.h>

#include "ops/rules.h"

enum { START, LIMIT, DELTA };

// Unsigned, because the distance between two int64 values may not fit in one.
static double count_integers(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? limit <= start : limit >= start) {
        return 0;
    }
    const uint64_t sign = delta > 0 ? 1 : UINT64_MAX;
    const uint64_t distance = ((uint64_t)limit - (uint64_t)start) * sign;
    const uint64_t count = (distance - 1) / ((uint64_t)delta * sign) + 1;
    return (double)count;
}

static double count_elements(const tap_node *node) {
    if (!tap_dtype_is_float(tap_input(node, START)->dtype)) {
        return count_integers(tap_int_at(tap_input(node, START), 0),
                              tap_int_at(tap_input(node, LIMIT), 0),
                              tap_int_at(tap_input(node, DELTA), 0));
    }
    const double distance = tap_scalar_input(node, LIMIT, 0) - tap_scalar_input(node, START, 0);
    return ceil(distance / tap_scalar_input(node, DELTA, 1));
}

static tap_status infer(const tap_node *node) {
    for (size_t i = START; i <= DELTA; i++) {
        TAP_TRY(tap_require_count(node, i, 1));
        TAP_TRY(tap_require_same_type(node, i, START));
    }
    TAP_REQUIRE(tap_scalar_input(node, DELTA, 1) != 0, "delta cannot be 0");
    const double count = count_elements(node);
    TAP_REQUIRE(count <= (double)TAP_MAX_ELEMENTS, "cannot count from %g to %g in steps of %g",
                tap_scalar_input(node, START, 0), tap_scalar_input(node, LIMIT, 0),
                tap_scalar_input(node, DELTA, 1));
    tap_declare(node, 0, tap_input(node, START)->dtype, &(tap_shape){1, {(int64_t)fmax(count, 0)}});
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *start = tap_input(node, START);
    const tap_tensor *delta = tap_input(node, DELTA);
    const tap_tensor *y = tap_output(node, 0);
    for (size_t i = 0; i < tap_tensor_count(y); i++) {
        if (tap_dtype_is_float(y->dtype)) {
            tap_set_real(y, i, tap_real_at(start, 0) + (double)i * tap_real_at(delta, 0));
        } else {
            const uint64_t step = (uint64_t)tap_int_at(delta, 0);
            tap_set_int(y, i, (int64_t)((uint64_t)tap_int_at(start, 0) + i * step));
        }
    }
    return NULL;
}

const tap_op tap_op_range = {
    .name = "Range",
    .inputs = {3, 3},
    .flags = TAP_OP_CHEAP,
    .shape_inputs = TAP_INPUT(START) | TAP_INPUT(LIMIT) | TAP_INPUT(DELTA),
    .fields = (const tap_field[]){TAP_IGNORED_FIELD("stash_type"), {0}},
    .infer = infer,
    .evaluate = evaluate,
};
