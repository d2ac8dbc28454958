// A tail is the element-wise work that a node does on its result, while that is still in the cache.
// A node that is element-wise itself is nothing but a tail on its first input.

#ifndef TAP_BACKENDS_CPU_TAIL_H
#define TAP_BACKENDS_CPU_TAIL_H

#include "backends/cpu/routine.h"

enum { TAP_MAX_LINKS = 12 };
#define TAP_NO_INPUT SIZE_MAX

typedef struct tap_link {
    bool is_binary;
    tap_unary unary;
    tap_binary_kind binary;
    bool is_swapped; // the other operand comes first
    size_t input;    // the node's that is the other operand, or TAP_NO_INPUT for `number`
    float number;
} tap_link;

static inline bool tap_link_reads_input(const tap_link *link) {
    return link->is_binary && link->input != TAP_NO_INPUT;
}

typedef struct tap_tail {
    bool stands_alone;
    size_t count;
    tap_link links[TAP_MAX_LINKS];
} tap_tail;

// Passes x through the links, of which there may be none, into y. `operands` is indexed by link.
// x may be y, and may repeat along its rows or columns only if the first link is binary.
void tap_run_links(const tap_kernels *kernels, const tap_link *links, size_t count, tap_operand x,
                   const tap_operand *operands, const tap_patch *y);

// A result is seen as a matrix whose columns are its last stored axis. Returns false if `operand`,
// broadcast to it, is no such matrix; otherwise sets the strides.
bool tap_operand_strides(const tap_tensor *operand, const tap_tensor *result, tap_operand *strides);

// The tail of a product or a convolution, split between its kernel's finish and the links after.
typedef struct tap_ending {
    const tap_kernels *kernels;
    size_t columns;
    size_t bias; // these two are inputs, or TAP_NO_INPUT
    size_t residual;
    float low;
    float high;
    const tap_link *links;
    size_t count;
    tap_operand operands[TAP_MAX_LINKS]; // without data
} tap_ending;

// `bias` is the input that the op itself adds to each row, if the node has it.
tap_ending tap_ending_of(const tap_kernels *kernels, const tap_node *node, size_t bias);

// Part of the result. Its rows are `row_step` apart.
typedef struct tap_region {
    size_t row;
    size_t column;
    size_t rows;
    size_t columns;
    size_t row_step;
} tap_region;

// For a kernel that writes from this place in the result.
tap_finish tap_finish_at(const tap_ending *ending, const tap_node *node, size_t row, size_t column);
// Does the rest, on a region that the kernel has written.
void tap_end_region(const tap_ending *ending, const tap_node *node, const tap_region *region);

#endif
