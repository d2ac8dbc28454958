// How each of ggml's ops is built. A rule sees tensors only through bindings and the segment.

#ifndef TAP_GGML_RULES_RULE_H
#define TAP_GGML_RULES_RULE_H

#include "expr.h"
#include "segment.h"

typedef struct rule {
    // Asked about a node whose tensors can all be bound, but may have no memory yet.
    bool (*accepts)(const struct ggml_tensor *node);
    // A value that is to be copied has the node's shape, and is then cast to its type.
    store (*translate)(segment *s, const struct ggml_tensor *node);
    // How many of each it knows. A node that has any later one, or sets it, is refused.
    size_t sources;
    size_t parameters;
} rule;

extern const rule rule_binary, rule_scale, rule_glu, rule_gelu, rule_norm;
extern const rule rule_mul_mat, rule_rope, rule_soft_max, rule_flash_attention;
extern const rule rule_copy, rule_get_rows, rule_set_rows;

// NULL if no rule accepts the node.
const rule *rule_for(const struct ggml_tensor *node);

enum { OUTER_AXES = AXIS(BATCH) | AXIS(HEADS) | AXIS(ROWS) };

static inline binding source_of(const struct ggml_tensor *node, size_t index) {
    return binding_of(node->src[index]);
}

// These two pass a tensor that is left out.

static inline bool is_real(const struct ggml_tensor *tensor) {
    return !tensor || tensor->type == GGML_TYPE_F32 || tensor->type == GGML_TYPE_F16;
}

// Whether it is a float, or a type that a KV cache commonly has.
static inline bool has_floats(const struct ggml_tensor *tensor) {
    return is_real(tensor) || tensor->type == GGML_TYPE_Q8_0 || tensor->type == GGML_TYPE_Q4_0;
}

#endif
