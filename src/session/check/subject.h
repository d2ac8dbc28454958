// What the self-check needs to know of a model's graph, as the NPU runs it.

#ifndef TAP_SESSION_CHECK_SUBJECT_H
#define TAP_SESSION_CHECK_SUBJECT_H

#include "base/map.h"
#include "graph/graph.h"

// Whether the graph is quantised, and all its arithmetic is in fixed point.
TAP_MUST_USE tap_status tap_is_fixed_point(const tap_graph *graph, bool *is_fixed);

// Rounding may rightly tip a decision, such as an ArgMax or a comparison, on the result of a
// product, and then change anything after it. So the check judges such a decision's operands, and
// has the CPU go on from the NPU's.
typedef struct tap_followed {
    size_t index;   // among the judged tensors, which start with the model's outputs
    bool is_judged; // otherwise it is only followed
} tap_followed;

// Starts zeroed. It lives in the arena that it is read into.
typedef struct tap_subject {
    const tap_node **nodes; // those on the NPU, bodies' included, in running order
    size_t node_count;
    tap_map followed; // tap_followed, by the tensor's name
    const char **judged;
    size_t judged_count;
    tap_map on_npu; // the names of the tensors that those nodes read or write
    tap_map codes;  // the names of the results of QuantizeLinear
    bool quantizes; // any activation, so that a rounding may become a whole step
} tap_subject;

// `placements` is by source index.
TAP_MUST_USE tap_status tap_read_subject(const tap_graph *graph, const tap_placement *placements,
                                         tap_arena *arena, tap_subject *subject);

#endif
