// The nodes that differ between the two sides of a patch, as a graph of their own.

#ifndef TAP_REWRITE_REGION_H
#define TAP_REWRITE_REGION_H

#include "ops/op.h"

// What a patch claims to be equal: either the outputs of its root and those of `replacement`, which
// is in no graph, or else two values that the root could read or write.
typedef struct tap_patch_sides {
    const tap_node *replacement;
    tap_value *before;
    tap_value *after;
} tap_patch_sides;

typedef struct tap_patch_region {
    tap_graph *graph;          // its inputs are the values that both sides start from
    const tap_node *first_new; // the nodes from this one on are needed only after the patch
    tap_value **before;        // these two lists should be equal, pair by pair
    tap_value **after;
    size_t count;
} tap_patch_region;

// Copies the region into `arena`.
TAP_MUST_USE tap_status tap_extract_region(const tap_graph *graph, const tap_node *root,
                                           const tap_patch_sides *sides, tap_arena *arena,
                                           tap_patch_region *region);

#endif
