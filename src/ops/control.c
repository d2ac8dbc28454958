#include "ops/control.h"

#include "ops/checks.h"

static tap_status check_body(const tap_graph *body, size_t inputs, size_t outputs) {
    const size_t formal = body->input_count - body->capture_count;
    TAP_REQUIRE(formal == inputs && body->output_count == outputs,
                "its body has %zu inputs and %zu outputs, but needs %zu and %zu", formal,
                body->output_count, inputs, outputs);
    return NULL;
}

static tap_status check_scan_lists(const tap_node *node, size_t states) {
    const tap_scan_params *params = node->params;
    const tap_ints lists[] = {params->scan_input_axes, params->scan_input_directions,
                              params->scan_output_axes, params->scan_output_directions};
    for (size_t i = 0; i < TAP_COUNT_OF(lists); i++) {
        const size_t needed = i < 2 ? (size_t)params->num_scan_inputs : node->output_count - states;
        TAP_REQUIRE(!lists[i].count || lists[i].count == needed,
                    "a list of axes or directions has %zu values but needs %zu", lists[i].count,
                    needed);
    }
    return NULL;
}

tap_status tap_check_bodies(const tap_node *node) {
    if (node->op == &tap_op_if) {
        TAP_TRY(check_body(node->bodies[0], 0, node->output_count));
        return check_body(node->bodies[1], 0, node->output_count);
    }
    const size_t count = tap_node_own_input_count(node);
    const bool is_loop = node->op == &tap_op_loop;
    const int64_t others = is_loop ? 2 : ((const tap_scan_params *)node->params)->num_scan_inputs;
    TAP_REQUIRE(others > 0 && (size_t)others <= count &&
                    count - (size_t)others <= node->output_count,
                "its %zu inputs do not match its %zu outputs", count, node->output_count);
    for (size_t i = is_loop ? 2 : 0; i < count; i++) {
        TAP_TRY(tap_require_input(node, i));
    }
    if (!is_loop) {
        TAP_TRY(check_scan_lists(node, count - (size_t)others));
    }
    return check_body(node->bodies[0], count, node->output_count + is_loop);
}

const tap_op tap_op_if = {
    .name = "If",
    .inputs = {1, 1},
    .outputs = {1, TAP_ANY_NUMBER},
    .flags = TAP_OP_DYNAMIC,
    .bodies = {"then_branch", "else_branch"},
};

const tap_op tap_op_loop = {
    .name = "Loop",
    .inputs = {0, TAP_ANY_NUMBER},
    .outputs = {1, TAP_ANY_NUMBER},
    .flags = TAP_OP_DYNAMIC,
    .bodies = {"body"},
};

static const tap_field scan_fields[] = {
    TAP_REQUIRED_FIELD(tap_scan_params, num_scan_inputs),
    TAP_FIELD(tap_scan_params, scan_input_axes),
    TAP_FIELD(tap_scan_params, scan_input_directions),
    TAP_FIELD(tap_scan_params, scan_output_axes),
    TAP_FIELD(tap_scan_params, scan_output_directions),
    {0},
};

const tap_op tap_op_scan = {
    .name = "Scan",
    .inputs = {1, TAP_ANY_NUMBER},
    .outputs = {1, TAP_ANY_NUMBER},
    .flags = TAP_OP_DYNAMIC,
    .fields = scan_fields,
    TAP_PARAMS(tap_scan_params, 0),
    .bodies = {"body"},
};
