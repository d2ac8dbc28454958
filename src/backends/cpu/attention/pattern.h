// Recognises the arithmetic of an attention that a model spells out.

#ifndef TAP_BACKENDS_CPU_ATTENTION_PATTERN_H
#define TAP_BACKENDS_CPU_ATTENTION_PATTERN_H

#include "backends/cpu/attention/fused.h"

typedef struct tap_pattern_mask {
    tap_value *value;
    const tap_shape *shape; // that the scores have where it is applied
} tap_pattern_mask;

// Only the pattern itself uses what lies between its two products.
typedef struct tap_attention_pattern {
    const tap_node *scoring; // queries x keys
    const tap_node *softmax;
    const tap_node *mixing; // weights x values
    double scale;
    tap_pattern_mask masks[TAP_FUSED_MASKS]; // the last to be applied first
    size_t mask_count;
    tap_spelling spelling;
} tap_attention_pattern;

// Whether `node`, in a graph with known shapes, is the second product of an attention.
bool tap_match_attention(const tap_node *node, tap_attention_pattern *pattern);

#endif
