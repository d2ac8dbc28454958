// Recognises (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon), and a scale and bias after it.

#include "graph/rewrite.h"
#include "passes/match.h"
#include "passes/passes.h"

static const tap_value *match_square(const tap_value *value) {
    if (tap_is_number(tap_operand_of(value, &tap_op_pow, 1), 1, 2)) {
        return tap_operand_of(value, &tap_op_pow, 0);
    }
    const tap_value *factor = tap_operand_of(value, &tap_op_mul, 0);
    return factor == tap_operand_of(value, &tap_op_mul, 1) ? factor : NULL;
}

static tap_status fuse_core(tap_graph *graph, tap_node *div) {
    tap_value *x = tap_operand_of(div->inputs[0], &tap_op_sub, 0);
    const tap_node *add =
        tap_produced_by(tap_operand_of(div->inputs[1], &tap_op_sqrt, 0), &tap_op_add);
    if (!x || !add) {
        return NULL;
    }
    const size_t epsilon_at = tap_is_scalar(add->inputs[1], 1) ? 1 : 0;
    tap_norm_params params = {0};
    const tap_value *square =
        tap_match_reduction(add->inputs[1 - epsilon_at], &tap_op_reduce_mean, &params);
    if (!tap_is_scalar(add->inputs[epsilon_at], 1) ||
        !tap_is_less_reduction(div->inputs[0], x, &tap_op_reduce_mean, &params) ||
        !tap_is_less_reduction(match_square(square), x, &tap_op_reduce_mean, &params)) {
        return NULL;
    }
    params.epsilon = (float)tap_real_at(tap_input(add, epsilon_at), 0);
    const void *kept = tap_arena_copy(graph->arena, &params, sizeof params);
    TAP_CHECK_ALLOC(kept);
    return tap_graph_fuse(graph, div, &(tap_fusion){&tap_op_layer_norm, kept, div->name, &x, 1});
}

// Moves the constant of a Mul or Add into `slot` of the norm before it, if that and all after it
// are still free.
static tap_status fuse_affine(tap_graph *graph, tap_node *node, size_t slot) {
    for (size_t side = 0; side < 2; side++) {
        const tap_node *norm = tap_private_producer(node->inputs[side], &tap_op_layer_norm);
        tap_value *constant = node->inputs[1 - side];
        if (norm && norm->output_count == 1 && norm->input_count <= slot &&
            tap_is_constant(constant)) {
            tap_value *inputs[3] = {norm->inputs[0], tap_input_value(norm, 1)};
            inputs[slot] = constant;
            return tap_graph_fuse(
                graph, node, &(tap_fusion){norm->op, norm->params, norm->name, inputs, slot + 1});
        }
    }
    return NULL;
}

static tap_status run(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        if (node->op == &tap_op_div) {
            TAP_TRY(fuse_core(graph, node));
        } else if (node->op == &tap_op_mul || node->op == &tap_op_add) {
            TAP_TRY(fuse_affine(graph, node, node->op == &tap_op_mul ? 1 : 2));
        }
    }
    return NULL;
}

const tap_pass tap_pass_fuse_layer_norm = {"fuse LayerNormalization", run};
