// The CPU backend's passes, in the order in which they run on a partition.

#ifndef TAP_BACKENDS_CPU_PASSES_PASSES_H
#define TAP_BACKENDS_CPU_PASSES_PASSES_H

#include "backends/cpu/routine.h"
#include "rewrite/patch.h"

// Takes the projection out of ONNX Runtime's Attention, as a MatMul.
extern const tap_pass tap_cpu_pass_hoist_projections;
// Makes real constants of the quantised weights that --weights is to round again.
extern const tap_pass tap_cpu_pass_dequantize_for_rounding;
// Spells the quantised ops that have no integer kernel as DequantizeLinear, a float op and
// QuantizeLinear, which all have routines: the QLinear ops, and depthwise integer convolutions.
extern const tap_pass tap_cpu_pass_unfold_qlinear;
// Turns products of 8-bit codes, however a model spells them, into the ops of integer_ops.h.
extern const tap_pass tap_cpu_pass_fuse_integer_products;
// Turns float products with large dequantised weights into the ops of block_ops.h.
extern const tap_pass tap_cpu_pass_keep_blocks;
// Removes the DequantizeLinear nodes that are left. That of a constant becomes a constant. One that
// undoes a QuantizeLinear becomes a fake quantisation, so activations between products stay floats.
extern const tap_pass tap_cpu_pass_fold_dequantize;
// Turns each attention that the graph spells out into one node, which reads its operands and writes
// its result through the Transposes, Reshapes and Slices around it. Also has ONNX's Attention
// read a float16 or quantised cache as it is stored.
extern const tap_pass tap_cpu_pass_fuse_attention;
// Turns element-wise nodes into post-ops, and the scaling and addend of a Gemm into its epilogue.
extern const tap_pass tap_cpu_pass_lower_elementwise;

// The rest need layouts.

// Makes each Convert of a constant a constant, in the layout that was asked for.
extern const tap_pass tap_cpu_pass_fold_conversions;
// Makes each run of Transposes, Converts and reshapes one strided copy, which often moves nothing
// and so becomes a view.
extern const tap_pass tap_cpu_pass_merge_copies;
// Appends each element-wise node to its producer, where nothing else reads the value between them.
extern const tap_pass tap_cpu_pass_fuse_epilogues;
// Joins a Conv whose result would not fit in the cache with the depthwise Conv that reads it.
extern const tap_pass tap_cpu_pass_pair_convs;

static inline const tap_cpu *tap_cpu_of(const tap_rewriter *rewriter) {
    return rewriter->backend;
}

#endif
