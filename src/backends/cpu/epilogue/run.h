// Runs post-ops with the kernels.

#ifndef TAP_BACKENDS_CPU_EPILOGUE_RUN_H
#define TAP_BACKENDS_CPU_EPILOGUE_RUN_H

#include "backends/cpu/epilogue/epilogue.h"
#include "backends/cpu/routine.h"

// Passes x through the post-ops, of which there may be none, into y. `operands` has one for each.
// x may be y, and may repeat along its rows or columns only if the first post-op is binary.
void tap_run_post_ops(const tap_kernels *kernels, const tap_post_op *post_ops, size_t count,
                      tap_f32_operand x, const tap_f32_operand *operands, const tap_f32_matrix *y);

// A result is seen as a matrix whose columns are its last stored axis. Returns false if `operand`,
// broadcast to the result, is no such matrix; otherwise sets the strides.
bool tap_operand_strides(const tap_tensor *operand, const tap_tensor *result,
                         tap_f32_operand *strides);

// The epilogue of a product or a convolution, split between the bias, residual and clamp that its
// kernel applies and the post-ops that run after the kernel.
typedef struct tap_epilogue_plan {
    const tap_kernels *kernels;
    size_t columns;
    size_t bias; // these two are inputs, or TAP_NO_INPUT
    size_t residual;
    float low;
    float high;
    const tap_post_op *post_ops;
    size_t count;
    tap_f32_operand operands[TAP_MAX_POST_OPS]; // without data
} tap_epilogue_plan;

// `bias` is the input that the op itself adds to each row, if the node has it.
tap_epilogue_plan tap_plan_epilogue(const tap_kernels *kernels, const tap_node *node, size_t bias);

// Part of the result. Its rows are `row_step` apart.
typedef struct tap_output_tile {
    size_t row;
    size_t column;
    size_t rows;
    size_t columns;
    size_t row_step;
    float *data; // its first element, if that is not in the node's output
} tap_output_tile;

// The kernel's share, for a kernel that writes from this place in the result.
tap_kernel_epilogue tap_kernel_epilogue_at(const tap_epilogue_plan *epilogue, const tap_node *node,
                                           size_t row, size_t column);
// Runs the remaining post-ops on a tile that the kernel has written.
void tap_run_epilogue(const tap_epilogue_plan *epilogue, const tap_node *node,
                      const tap_output_tile *tile);

#endif
