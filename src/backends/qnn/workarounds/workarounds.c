#include "backends/qnn/workarounds/workarounds.h"

#include "backends/qnn/workarounds/entry.h"

static const tap_workaround_entry *entry_of(tap_workaround which) {
    static const tap_workaround_entry *const parts[] = {
        tap_window_workarounds, tap_move_workarounds, tap_number_workarounds, tap_code_workarounds};
    size_t part = 0;
    while (part + 1 < TAP_COUNT_OF(parts) && !parts[part][which].applies) {
        part++;
    }
    return &parts[part][which];
}

static bool is_product(const tap_node *node) {
    return node->op->flops || node->op == &tap_op_einsum;
}

const tap_node *tap_product_before(const tap_node *node) {
    for (int steps = 0; node && !is_product(node) && steps < 4; steps++) {
        const bool is_second = node->input_count > 1 && tap_is_constant(node->inputs[0]);
        node = tap_input_value(node, is_second) ? node->inputs[is_second]->producer : NULL;
    }
    return node && is_product(node) ? node : NULL;
}

bool tap_needs_workaround(const tap_options *options, tap_workaround which, const tap_node *node) {
    return !options->no_workarounds && entry_of(which)->applies(node);
}

const char *tap_workaround_fallback(const tap_options *options, const tap_node *node) {
    for (tap_workaround which = 0; which < TAP_WORKAROUND_COUNT; which++) {
        if (entry_of(which)->falls_back && tap_needs_workaround(options, which, node)) {
            return entry_of(which)->reason;
        }
    }
    return NULL;
}
