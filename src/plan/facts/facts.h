// What a static graph shows about its values, for a target that holds floats in FP16 and integers
// in 32 bits. What only data can show is left to the self-check, in src/session/check.

#ifndef TAP_PLAN_FACTS_FACTS_H
#define TAP_PLAN_FACTS_FACTS_H

#include "graph/graph.h"
#include "tensor/interval.h"

// A constant this large may stand for infinity, as the lowest float does in an attention mask.
#define TAP_STANDS_FOR_INFINITY 1e9
// FP16 holds every whole number up to this.
#define TAP_LARGEST_WHOLE_HALF 2048.0

// Whether readers mind if a huge element saturates. Later ones mind less.
typedef enum tap_saturation {
    TAP_SATURATION_MATTERS,
    TAP_SATURATES_AS_SCORE, // it only goes on to a Softmax or a maximum, or is only an index
    TAP_SATURATES_AS_MASK,  // it is only added to such scores
} tap_saturation;

// Why the target cannot run the node that writes a value.
typedef enum tap_hazard {
    TAP_HAZARD_NONE,
    TAP_HAZARD_WIDE_INTEGER,  // an int64 operand or result may not fit in 32 bits
    TAP_HAZARD_HUGE_CONSTANT, // an operand is, or carries, a constant past FP16's range
    TAP_HAZARD_TINY_CONSTANT, // it scales by a constant of which FP16 keeps few bits or none
    TAP_HAZARD_POSITION,      // it computes with integers as floats, and FP16 has too few digits
} tap_hazard;

typedef struct tap_facts {
    // These follow from a value's operands.
    tap_interval range;
    double floor;     // a constant too small for FP16 that keeps it above zero; else 0
    bool is_whole;    // its elements are integers, whatever its type
    bool is_position; // it is computed element by element from integers and constants alone
    bool is_wide;     // the graph shows that it may not fit the target's type
    tap_hazard hazard;
    // These follow from its readers on the target.
    tap_interval safe; // with an element outside this, they would give a wrong result
    tap_saturation saturation;
    bool is_only_moved;  // so a NaN stays one
    bool is_only_summed; // by products, which need its elements right only beside its largest
    bool is_self_gate;   // its one reader multiplies it by its own operand, as in x * sigmoid(x)
} tap_facts;

// A value that was made later has those of the one that it converts, or else ones that say nothing.
const tap_facts *tap_facts_of(const tap_value *value);

#endif
