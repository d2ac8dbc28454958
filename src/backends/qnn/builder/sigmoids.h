// HTP's S-shaped functions, as steps of a formula, with the workarounds that the node needs.

#ifndef TAP_BACKENDS_QNN_BUILDER_SIGMOIDS_H
#define TAP_BACKENDS_QNN_BUILDER_SIGMOIDS_H

#include "backends/qnn/builder/expr.h"

tap_expr *tap_sigmoid(tap_expr *x);
tap_expr *tap_tanh(tap_expr *x);
// One op serves both forms of Gelu: they differ by less than HTP's own error.
tap_expr *tap_gelu(tap_expr *x);

#endif
