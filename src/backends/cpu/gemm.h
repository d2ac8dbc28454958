// The loop nest that MatMul and Conv share. They differ in where the rows of the left-hand matrix
// lie, and the right-hand one is always input 1.

#ifndef TAP_BACKENDS_CPU_GEMM_H
#define TAP_BACKENDS_CPU_GEMM_H

#include "backends/cpu/epilogue.h"
#include "backends/cpu/panels.h"

typedef struct tap_gemm tap_gemm;

// One tile's rows of the left-hand matrix of one product.
typedef struct tap_gemm_rows {
    const float *input; // the node's input 0
    size_t product;
    size_t first;
    size_t count;
    const float **pointers; // to fill in: [segments][the kernel's gemm_rows]
    float *patch;           // room for `patch_floats` per row, for rows that must be copied
} tap_gemm_rows;

// A routine's state starts with this.
struct tap_gemm {
    size_t products;
    size_t rows;
    size_t segments; // of each row; may cut the panels' depth differently from their own
    size_t depth;
    size_t patch_floats;
    tap_panels panels;
    size_t output_stride;  // from row to row
    size_t product_stride; // in the output, from product to product
    size_t bias_stride;    // likewise
    void (*locate_rows)(const tap_gemm *gemm, const tap_gemm_rows *rows);
    size_t (*matrix_of)(const tap_gemm *gemm, size_t product); // NULL: the product's own

    // Set by tap_gemm_prepare.
    const tap_kernels *kernels;
    const char *packed; // NULL if input 1 is packed on every run
    size_t block_panels;
    size_t expanded_bytes; // at the start of each worker's room, for panels kept narrow
    size_t worker_bytes;
    size_t packed_offset; // in the workspace
};

// Makes the step run `gemm`, which must live as long as it. Sets the panels' width and how they are
// kept.
TAP_MUST_USE tap_status tap_gemm_prepare(const tap_cpu *cpu, tap_arena *arena, tap_gemm *gemm,
                                         tap_step *step);

#endif
