// A product with the constant matrix in input 1 of the node, which several lowerings have.

#ifndef TAP_BACKENDS_QNN_LOWER_FULLY_CONNECTED_H
#define TAP_BACKENDS_QNN_LOWER_FULLY_CONNECTED_H

#include "backends/qnn/builder/weights.h"

// The filter has a row for each column of `y`, which is a matrix. `is_last` if no other op follows
// it in the node.
TAP_MUST_USE tap_status tap_fully_connected(tap_expr *x, tap_qnn_filter *filter, tap_value *bias,
                                            bool is_last, tap_expr **y);

#endif
