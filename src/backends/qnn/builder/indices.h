// Turns the indices of a Gather or Scatter node, its input 1, into ones that HTP takes: none
// negative. Where one is out of range these fail if it is constant, and else make the run fail.

#ifndef TAP_BACKENDS_QNN_BUILDER_INDICES_H
#define TAP_BACKENDS_QNN_BUILDER_INDICES_H

#include "backends/qnn/builder/expr.h"

// Of a Gather or GatherElements: positions along its axis, as many as it has indices.
TAP_MUST_USE tap_status tap_qnn_positions(tap_qnn_builder *builder, tap_expr **positions);

// `positions`, of any shape, which make the run fail unless they are from 0 to `size` - 1.
tap_expr *tap_in_range(tap_expr *positions, int64_t size);
// `matrix` with the rows that `numbers` lists replaced by, or combined with, those of `updates`.
// `reduction` is a TAP_SCATTER constant, up to TAP_SCATTER_MUL.
tap_expr *tap_scattered(tap_expr *matrix, tap_expr *numbers, tap_expr *updates, int reduction);

// The node's data seen as a matrix, and the rows of that which its indices name.
typedef struct tap_qnn_rows {
    tap_shape matrix;
    tap_expr *numbers; // of rank 1
} tap_qnn_rows;

// Of a GatherND, GatherElements, ScatterND or ScatterElements.
TAP_MUST_USE tap_status tap_qnn_rows_of(tap_qnn_builder *builder, tap_qnn_rows *rows);

#endif
