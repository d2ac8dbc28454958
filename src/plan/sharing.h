// Which values of a partition lie in the memory of others, so that nothing need copy them.

#ifndef TAP_PLAN_SHARING_H
#define TAP_PLAN_SHARING_H

#include "ops/op.h"

typedef enum tap_sharing {
    TAP_SHARE_NOTHING,
    TAP_SHARE_RESHAPES,
    // Whatever a move copies in one contiguous range. A part of an input becomes a view. A whole
    // input may instead be written where the move would put it, so the move's step must allow for
    // that.
    TAP_SHARE_RANGES,
} tap_sharing;

// A value lies `offset` bytes into its owner, which has memory of its own and may be the value.
typedef struct tap_buffer_alias {
    const tap_value *owner;
    size_t offset;
    bool is_view; // its producer has nothing to do; true of all a node's outputs or none
} tap_buffer_alias;

// Gives the alias of each value but the constants, by id, in the graph's arena. The graph's inputs
// and outputs are their own owners.
TAP_MUST_USE tap_status tap_find_aliases(const tap_graph *graph, tap_sharing sharing,
                                         tap_buffer_alias **aliases);

#endif
