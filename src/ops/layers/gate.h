// The activations that recurrent ops name in their attributes.

#ifndef TAP_OPS_LAYERS_GATE_H
#define TAP_OPS_LAYERS_GATE_H

#include "ops/elementwise/unary.h"
#include "ops/rules.h"

// These two are no longer ops that a model may use.
extern const tap_op tap_gate_affine;
extern const tap_op tap_gate_scaled_tanh;

typedef struct tap_gate {
    const tap_op *op;
    tap_activation_params params;
} tap_gate;

// Finds an activation by its name, in any case. If it has an alpha or a beta, it takes that from
// the front of the list, or its default once the list is empty.
TAP_MUST_USE tap_status tap_gate_find(const char *name, tap_floats *alphas, tap_floats *betas,
                                      tap_gate *gate);
double tap_gate_apply(const tap_gate *gate, double x);

#endif
