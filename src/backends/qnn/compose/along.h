// Steps of a formula that work along axes. These count in stored order.

#ifndef TAP_BACKENDS_QNN_COMPOSE_ALONG_H
#define TAP_BACKENDS_QNN_COMPOSE_ALONG_H

#include "backends/qnn/compose/algebra.h"
#include "backends/qnn/compose/axes.h"
#include "ops/rules.h"

// `x` as [outer, extent, inner], where the extent is that of one axis.
tap_term *tap_as_lanes(tap_term *x, int axis);
// Exchanges two axes of a term that has at most four.
tap_term *tap_swapped(tap_term *x, int first, int second);
// `x` with at most four axes, of which the last runs along the lanes. Many ops take no other.
tap_term *tap_as_rows(tap_term *x, tap_lanes lanes);
// Undoes that for a result, whose rows may have another length, and gives it `shape`.
tap_term *tap_from_rows(tap_term *rows, tap_lanes lanes, tap_shape shape);

// Applies the QNN reduction `type` over `axes`, one bit each, which stay with size 1.
tap_term *tap_reduced(const char *type, tap_term *x, unsigned axes);
// HTP's own CumSum, which is exact only for integers.
tap_term *tap_running_sum(tap_term *x, int axis);
// How many elements a reduction over `axes` takes for each result.
double tap_terms_over(const tap_term *x, unsigned axes);
// The largest magnitude over `axes`, kept where HTP can divide by it.
tap_term *tap_unit_of(tap_term *x, unsigned axes);
// The root of the sum of squares, even where FP16 cannot hold that sum.
tap_term *tap_length(tap_term *x, unsigned axes);
// The last axis of a term, as such a bit.
unsigned tap_last_axis(const tap_term *x);

// A QNN op such as Softmax, which keeps the shape, along the last axis.
tap_term *tap_along_rows(const char *type, tap_term *rows);
tap_term *tap_softmax(tap_term *rows);
// LayerNorm or RmsNorm along the last axis. `scale` and `bias` are NULL, or as long as a row.
tap_term *tap_normalised_rows(const char *type, tap_term *rows, tap_term *scale, tap_term *bias,
                              double epsilon);

// `a` times `b`, or its transpose. The axes before the last two are those of `a`.
tap_term *tap_matrix_product(tap_term *a, tap_term *b, bool transposes);

// These three take terms of at most four axes.
tap_term *tap_joined(tap_term *a, tap_term *b, int axis);
tap_term *tap_part(tap_term *x, int axis, int64_t first, int64_t count);
// `indices` has one axis, and none of them is negative.
tap_term *tap_gathered(tap_term *x, tap_term *indices, int axis);

// The constant 0, 1, 2, ... with the shape [count].
TAP_MUST_USE tap_status tap_counting(tap_qnn_builder *builder, tap_dtype dtype, int64_t count,
                                     tap_term **term);

#endif
