// Chooses how a product's RHS is stored and which kernel multiplies by it, and packs it for that
// kernel.

#ifndef TAP_BACKENDS_CPU_GEMM_RHS_H
#define TAP_BACKENDS_CPU_GEMM_RHS_H

#include "backends/cpu/gemm/lhs.h"
#include "backends/cpu/gemm/panels.h"

typedef struct tap_method {
    const char *name; // in profiles
    const tap_gemm_kernel *kernel;
    tap_lhs_conversion conversion;
    tap_panel_layout panel;
    bool expands; // the panels become floats just before use
    bool has_zero_points;
    tap_block_matrix blocks; // the weights, if the panels hold blocks
} tap_method;

tap_method tap_method_for(const tap_cpu *cpu, const tap_node *node);

// For a node whose input 1 is constant.
TAP_MUST_USE tap_status tap_pack_rhs(const tap_cpu *cpu, const tap_node *node,
                                     const tap_method *method, const tap_panels *panels,
                                     tap_arena *arena, const void **packed);

#endif
