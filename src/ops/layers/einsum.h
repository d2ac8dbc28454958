// Einsum's equation, parsed.

#ifndef TAP_OPS_LAYERS_EINSUM_H
#define TAP_OPS_LAYERS_EINSUM_H

#include "ops/op.h"

// Labels number the axes of the ellipsis, aligned to the right, and then the letters in ASCII
// order. That is also the order of an implicit result's axes.
enum { TAP_FIRST_LETTER = TAP_MAX_RANK, TAP_LABEL_COUNT = TAP_FIRST_LETTER + 52 };

typedef uint64_t tap_label_set;

static inline tap_label_set tap_only_label(int label) {
    return (tap_label_set)1 << label;
}

// The label of each axis of one tensor.
typedef struct tap_term {
    int rank;
    int labels[TAP_MAX_RANK];
} tap_term;

typedef struct tap_equation {
    int64_t sizes[TAP_LABEL_COUNT];
    tap_label_set used;
    tap_label_set repeated;
    int ellipsis_rank; // the largest
    tap_term result;
} tap_equation;

// `terms`, if not NULL, receives the term of each input.
TAP_MUST_USE tap_status tap_einsum_parse(const tap_node *node, tap_equation *e, tap_term *terms);

#endif
