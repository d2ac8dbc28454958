// The steps of tap_find_facts. Each takes one node, all of whose values have facts.

#ifndef TAP_PLAN_FACTS_STEPS_H
#define TAP_PLAN_FACTS_STEPS_H

#include "ops/op.h"
#include "plan/facts/facts.h"

static inline tap_facts *tap_editable_facts(const tap_value *value) {
    return (tap_facts *)value->facts;
}

// Whether the node's first result only repeats elements of this input, or picks among them.
bool tap_selects_from(const tap_node *node, size_t input);
// Whether this input holds the indices of a Gather or a scatter.
bool tap_indexes_with(const tap_node *node, size_t input);
// If the node is an integer Add or Sub with a small operand, the index of the other; else SIZE_MAX.
size_t tap_offset_operand(const tap_node *node);

// In running order: sets what follows from the operands, but for `is_wide` and `hazard`.
void tap_infer_ranges(const tap_node *node);
// In reverse order: narrows what the node's inputs may be, and finds hazards of position.
void tap_infer_demands(const tap_node *node);
// In running order again: finds the other hazards.
void tap_infer_hazards(const tap_node *node);

#endif
