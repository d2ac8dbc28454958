// Steps of a formula that work along axes. These count in stored order.

#ifndef TAP_BACKENDS_QNN_BUILDER_ALONG_H
#define TAP_BACKENDS_QNN_BUILDER_ALONG_H

#include "backends/qnn/builder/algebra.h"
#include "backends/qnn/builder/moves.h"
#include "ops/rules.h"

// `x` as [outer, extent, inner], where the extent is that of one axis.
tap_expr *tap_as_lanes(tap_expr *x, int axis);
// `x` with at most four axes, of which the last runs along the lanes. Many ops take no other.
tap_expr *tap_as_rows(tap_expr *x, tap_lanes lanes);
// Undoes that for a result, whose rows may have another length, and gives it `shape`.
tap_expr *tap_from_rows(tap_expr *rows, tap_lanes lanes, tap_shape shape);

// Applies the QNN reduction `type` over `axes`, one bit each, which stay with size 1.
tap_expr *tap_reduced(const char *type, tap_expr *x, unsigned axes);
// HTP's own CumSum, which is exact only for integers.
tap_expr *tap_running_sum(tap_expr *x, int axis);
// How many elements a reduction over `axes` takes for each result.
double tap_count_over(const tap_expr *x, unsigned axes);
// The largest magnitude over `axes`, kept where HTP can divide by it.
tap_expr *tap_unit_of(tap_expr *x, unsigned axes);
// The root of the sum of squares, even where FP16 cannot hold that sum.
tap_expr *tap_length(tap_expr *x, unsigned axes);
// The last axis of an expression, as such a bit.
unsigned tap_last_axis(const tap_expr *x);

// A QNN op such as Softmax, which keeps the shape, along the last axis.
tap_expr *tap_along_rows(const char *type, tap_expr *rows);
tap_expr *tap_softmax(tap_expr *rows);
// LayerNorm or RmsNorm along the last axis. `scale` and `bias` are NULL, or as long as a row.
tap_expr *tap_normalised_rows(const char *type, tap_expr *rows, tap_expr *scale, tap_expr *bias,
                              double epsilon);

// `a` times `b`, or its transpose. The axes before the last two are those of `a`.
tap_expr *tap_matrix_product(tap_expr *a, tap_expr *b, bool transposes);
// A MatMul that gives `shape`.
tap_expr *tap_any_matrix_product(tap_expr *a, bool transposes_a, tap_expr *b, bool transposes_b,
                                 tap_shape shape);

// The constant 0, 1, 2, ... as int32, with the shape [count].
tap_expr *tap_counting(tap_qnn_builder *builder, int64_t count);
// The same along one axis of `rank`, whose others have size 1.
tap_expr *tap_counting_along(tap_qnn_builder *builder, int64_t count, int axis, int rank);

#endif
