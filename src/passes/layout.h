// Carries the channels-last layout through a graph whose shapes are known. A backend runs this on
// its own part, after its fusions.

#ifndef TAP_PASSES_LAYOUT_H
#define TAP_PASSES_LAYOUT_H

#include "rewrite/patch.h"

// For a rule's `inputs`: all of them, however many.
#define TAP_EVERY_INPUT (~0U)

typedef struct tap_layout_rule {
    unsigned inputs;   // TAP_INPUT bits: those that share the outputs' layout; the rest are ONNX
    bool is_required;  // the node works only channels-last, rather than in either layout
    unsigned as_given; // TAP_INPUT bits: those of the rest that it reads in whichever they have
} tap_layout_rule;

// Sets each value's layout, and adds Convert nodes where producer and reader differ. The graph's
// inputs and outputs stay in the ONNX layout. `rule_for` is asked once about each original node.
TAP_MUST_USE tap_status tap_propagate_layout(const tap_rewriter *rewriter,
                                             tap_layout_rule (*rule_for)(const tap_node *node));

#endif
