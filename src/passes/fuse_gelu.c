// Recognises x * 0.5 * (1 + erf(x / sqrt(2))), with the factors in any order and grouping.

#include <math.h>

#include "base/numbers.h"
#include "passes/match.h"
#include "passes/passes.h"

// If `value` is `op` of `number` and something else, returns that something.
static tap_value *beside_number(const tap_value *value, const tap_op *op, double number) {
    for (size_t side = op == &tap_op_div ? 1 : 0; side < 2; side++) {
        if (tap_is_number(tap_operand_of(value, op, side), 0, number)) {
            return tap_operand_of(value, op, 1 - side);
        }
    }
    return NULL;
}

// If `value` is 1 + erf(x / sqrt(2)), returns x.
static tap_value *match_gate(const tap_value *value) {
    const tap_value *scaled = tap_operand_of(beside_number(value, &tap_op_add, 1), &tap_op_erf, 0);
    tap_value *x = beside_number(scaled, &tap_op_div, TAP_SQRT2);
    return x ? x : beside_number(scaled, &tap_op_mul, TAP_SQRT1_2);
}

static tap_value *match_factors(tap_value *const factors[3]) {
    for (size_t gate = 0; gate < 3; gate++) {
        tap_value *x = match_gate(factors[gate]);
        const tap_value *a = factors[(gate + 1) % 3];
        const tap_value *b = factors[(gate + 2) % 3];
        if (x && ((a == x && tap_is_number(b, 0, 0.5)) || (b == x && tap_is_number(a, 0, 0.5)))) {
            return x;
        }
    }
    return NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        for (size_t side = 0; side < 2 && node->op == &tap_op_mul; side++) {
            const tap_node *inner = tap_produced_by(node->inputs[side], &tap_op_mul);
            if (!inner) {
                continue;
            }
            tap_value *x = match_factors(
                (tap_value *[]){inner->inputs[0], inner->inputs[1], node->inputs[1 - side]});
            if (x) {
                const tap_node_spec gelu = {&tap_op_gelu, tap_op_gelu.defaults, node->name, &x, 1};
                TAP_TRY(tap_patch_node(rewriter, "fuse Gelu", node, &gelu));
            }
        }
    }
    return NULL;
}

const tap_pass tap_pass_fuse_gelu = {"fuse Gelu", run, .fuses = true};
