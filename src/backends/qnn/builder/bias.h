// The bias of a product, in the form that its weights call for.

#ifndef TAP_BACKENDS_QNN_BUILDER_BIAS_H
#define TAP_BACKENDS_QNN_BUILDER_BIAS_H

#include "backends/qnn/builder/expr.h"
#include "backends/qnn/runtime/tensor.h"

// `values` are the weights as they were added, with `quant`, and the bias, which it replaces.
TAP_MUST_USE tap_status tap_qnn_add_bias(const tap_expr *x, const tap_qnn_scales *quant,
                                         bool needs_floats, tap_value **values);

#endif
