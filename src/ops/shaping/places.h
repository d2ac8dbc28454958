// Turns the indices of the Gather and Scatter families into offsets. In every such node, input 0
// is the data and input 1 the indices.

#ifndef TAP_OPS_SHAPING_PLACES_H
#define TAP_OPS_SHAPING_PLACES_H

#include "ops/rules.h"

typedef enum tap_scatter_reduction {
    TAP_SCATTER_REPLACE,
    TAP_SCATTER_ADD,
    TAP_SCATTER_MUL,
    TAP_SCATTER_MAX,
    TAP_SCATTER_MIN,
    TAP_SCATTER_MEAN,
} tap_scatter_reduction;

// Each op reads the members that it has attributes for.
typedef struct tap_index_params {
    int64_t axis;
    int64_t batch_dims;
    int reduction; // a tap_scatter_reduction
} tap_index_params;

// Runs of consecutive elements of the data, all in bounds, in the order of the indices.
typedef struct tap_places {
    const int64_t *offsets;
    size_t count;
    size_t length; // of each run
} tap_places;

// Each index replaces its own coordinate along `axis`, and so picks one element.
TAP_MUST_USE tap_status tap_check_element_indices(const tap_node *node, int64_t axis);
// For a node that passed the check above. Refuses an index that is out of range.
TAP_MUST_USE tap_status tap_element_places(const tap_node *node, int64_t axis, tap_arena *arena,
                                           tap_places *places);

// The last axis of the indices holds coordinates along the axes that follow the `batch_dims`
// shared ones. Sets `picked` to the shape of all that they pick.
TAP_MUST_USE tap_status tap_check_tuple_indices(const tap_node *node, int64_t batch_dims,
                                                tap_shape *picked);
// For a node that passed the check above. Refuses an index that is out of range.
TAP_MUST_USE tap_status tap_tuple_places(const tap_node *node, int64_t batch_dims, tap_arena *arena,
                                         tap_places *places);

#endif
