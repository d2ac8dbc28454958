#include "backends/qnn/workarounds_maths.h"

static bool is_exp(const tap_node *node) {
    return node->op == &tap_op_exp;
}

static bool has_softplus(const tap_node *node) {
    return node->op == &tap_op_softplus || node->op == &tap_op_mish;
}

static bool is_log_softmax(const tap_node *node) {
    return node->op == &tap_op_log_softmax;
}

static const struct {
    bool (*applies)(const tap_node *node);
    bool falls_back; // otherwise the node's lowering emits an equivalent
    const char *reason;
} workarounds[TAP_MATHS_WORKAROUND_COUNT] = {
    [TAP_CLAMP_EXP] = {is_exp, false, "HTP's Exp gives garbage below about -88"},
    [TAP_SPELL_OUT_SOFTPLUS] = {has_softplus, false, "HTP's Softplus gives garbage far from zero"},
    [TAP_SPELL_OUT_LOG_SOFTMAX] = {is_log_softmax, false, "HTP's LogSoftmax loses results that are near zero"},
};

bool tap_needs_maths_workaround(const tap_options *options, tap_maths_workaround which,
                                const tap_node *node) {
    return !options->no_workarounds && workarounds[which].applies(node);
}

const char *tap_maths_workaround_fallback(const tap_options *options, const tap_node *node) {
    for (tap_maths_workaround which = 0; which < TAP_MATHS_WORKAROUND_COUNT; which++) {
        if (workarounds[which].falls_back && tap_needs_maths_workaround(options, which, node)) {
            return workarounds[which].reason;
        }
    }
    return NULL;
}
