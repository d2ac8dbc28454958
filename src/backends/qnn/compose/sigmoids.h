// HTP's S-shaped functions, as steps of a formula, with the workarounds that the node needs.

#ifndef TAP_BACKENDS_QNN_COMPOSE_SIGMOIDS_H
#define TAP_BACKENDS_QNN_COMPOSE_SIGMOIDS_H

#include "backends/qnn/compose/term.h"

tap_term *tap_sigmoid(tap_term *x);
tap_term *tap_tanh(tap_term *x);
// One op serves both forms of Gelu: they differ by less than HTP's own error.
tap_term *tap_gelu(tap_term *x);

#endif
