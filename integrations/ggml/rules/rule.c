#include "rules/rule.h"

static const rule *const rules[GGML_OP_COUNT] = {
    [GGML_OP_ADD] = &rule_binary,
    [GGML_OP_CONT] = &rule_copy,
    [GGML_OP_CPY] = &rule_copy,
    [GGML_OP_DUP] = &rule_copy,
    [GGML_OP_FLASH_ATTN_EXT] = &rule_flash_attention,
    [GGML_OP_GET_ROWS] = &rule_get_rows,
    [GGML_OP_GLU] = &rule_glu,
    [GGML_OP_MUL] = &rule_binary,
    [GGML_OP_MUL_MAT] = &rule_mul_mat,
    [GGML_OP_NORM] = &rule_norm,
    [GGML_OP_RMS_NORM] = &rule_norm,
    [GGML_OP_ROPE] = &rule_rope,
    [GGML_OP_SCALE] = &rule_scale,
    [GGML_OP_SET_ROWS] = &rule_set_rows,
    [GGML_OP_SOFT_MAX] = &rule_soft_max,
    [GGML_OP_UNARY] = &rule_gelu,
};

static bool knows_all_of(const rule *r, const struct ggml_tensor *node) {
    bool knows = true;
    for (size_t i = r->sources; i < GGML_MAX_SRC; i++) {
        knows &= !node->src[i];
    }
    for (size_t i = r->parameters; i < TAP_COUNT_OF(node->op_params); i++) {
        knows &= !node->op_params[i];
    }
    return knows;
}

const rule *rule_for(const struct ggml_tensor *node) {
    const rule *r = (size_t)node->op < TAP_COUNT_OF(rules) ? rules[node->op] : NULL;
    if (!r || !knows_all_of(r, node) || !can_bind(node)) {
        return NULL;
    }
    // An empty source gives either nothing to do or a sum of nothing, and we do not do the second.
    const bool may_read_nothing = ggml_is_empty(node) || node->op == GGML_OP_SET_ROWS;
    for (size_t i = 0; i < GGML_MAX_SRC; i++) {
        const struct ggml_tensor *source = node->src[i];
        if (source && (!can_bind(source) || (ggml_is_empty(source) && !may_read_nothing))) {
            return NULL;
        }
    }
    return r->accepts(node) ? r : NULL;
}
