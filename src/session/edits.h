// Makes the changes to a graph that overrides of kinds TAP_WIDEN and TAP_RESCALE call for.

#ifndef TAP_SESSION_EDITS_H
#define TAP_SESSION_EDITS_H

#include "graph/graph.h"

typedef struct tap_edits {
    tap_graph *graph;
    // The nodes that write and read the widened tensors that were never quantised.
    const tap_node **writers;
    size_t writer_count;
    const tap_node **readers;
    size_t reader_count;
} tap_edits;

// Whether the options have any such override.
bool tap_has_edits(const tap_options *options);

// Edits a copy, in `arena`, of a graph whose constants are folded and whose nodes are not fused.
// Refuses an override that is malformed or that applies to nothing.
TAP_MUST_USE tap_status tap_edit_graph(const tap_graph *graph, const tap_override *overrides,
                                       size_t count, tap_arena *arena, tap_edits *edits);

#endif
