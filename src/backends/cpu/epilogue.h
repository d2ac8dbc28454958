// Conv and MatMul as this backend runs them: with a bias, a residual and an activation built in.

#ifndef TAP_BACKENDS_CPU_EPILOGUE_H
#define TAP_BACKENDS_CPU_EPILOGUE_H

#include "backends/cpu/routine.h"

typedef struct tap_activation {
    tap_unary_kind kind;
    float alpha;
    float beta;
} tap_activation;

// Whether a unary kernel computes this node.
bool tap_activation_of(const tap_node *node, tap_activation *activation);

// Their inputs are the two operands and then these, both optional.
enum { TAP_BIAS_INPUT = 2, TAP_RESIDUAL_INPUT = 3 };

typedef struct tap_fused_params {
    const void *base; // those of the original op
    bool has_activation;
    tap_activation activation; // otherwise a clamp that changes nothing
} tap_fused_params;

extern const tap_op tap_op_cpu_conv;
extern const tap_op tap_op_cpu_matmul;

// Turns each tunable Conv, MatMul and Gemm into one of the above and, if `fuses`, has it absorb
// what follows it.
TAP_MUST_USE tap_status tap_form_epilogues(tap_graph *graph, bool fuses);

#endif
