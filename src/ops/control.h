// If, Loop and Scan. They have no evaluation of their own: src/plan runs their bodies.

#ifndef TAP_OPS_CONTROL_H
#define TAP_OPS_CONTROL_H

#include "ops/op.h"

typedef struct tap_scan_params {
    int64_t num_scan_inputs;
    tap_ints scan_input_axes;
    tap_ints scan_input_directions;
    tap_ints scan_output_axes;
    tap_ints scan_output_directions;
} tap_scan_params;

// Refuses bodies whose inputs and outputs do not line up with the node's.
TAP_MUST_USE tap_status tap_check_bodies(const tap_node *node);

#endif
