// Follows strided views of heads through the nodes that only move data.

#ifndef TAP_BACKENDS_CPU_ATTENTION_VIEWS_H
#define TAP_BACKENDS_CPU_ATTENTION_VIEWS_H

#include "ops/attention/heads.h"

// Heads that are found in a dense value.
typedef struct tap_source_heads {
    tap_value *value;
    tap_heads heads; // without data
    double factor;   // by which the value's elements must be multiplied
    size_t copies;   // that reading or writing it there saves
} tap_source_heads;

// What may be assumed of whoever reads the heads.
typedef enum tap_reader_flags {
    TAP_READER_SCALES = 1 << 0,     // it applies `factor`
    TAP_READER_TRANSPOSES = 1 << 1, // the tokens may be neighbours, in place of a token's elements
} tap_reader_flags;

// Whether the node's output is its first input in another shape, or cast to its own type.
bool tap_only_reshapes(const tap_node *node);
// If the node multiplies or divides by a finite scalar, applies that to `*factor` and returns the
// other operand; else NULL.
tap_value *tap_match_scaling(const tap_node *node, double *factor);

// Sees `value`, broadcast to `shape` and then reshaped, as heads of the given sizes. Returns false
// if no strides can say that.
bool tap_see_as_heads(tap_value *value, const tap_shape *shape, const tap_shape *sizes,
                      tap_source_heads *seen);
// Moves to the earliest value from which the same heads can be read.
void tap_trace_back(tap_source_heads *heads, unsigned reader_flags);
// Moves to the latest value into which they can be written, with no other use of those between.
void tap_trace_forward(tap_source_heads *heads);

#endif
