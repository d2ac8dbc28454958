// The linear algebra that fitting needs, on the CPU's GEMM kernel.

#ifndef TAP_QUANTIZER_WEIGHTS_MATRICES_H
#define TAP_QUANTIZER_WEIGHTS_MATRICES_H

#include "base/buffer.h"
#include "kernels/kernels.h"

// Starts with its first two members set. Release `panels` afterwards.
typedef struct tap_multiplier {
    const tap_gemm_kernel *kernel;
    tap_threads *threads;
    tap_buffer panels;
} tap_multiplier;

typedef struct tap_matrix_product {
    tap_f32_matrix c;
    const float *a; // has the rows of `c`
    size_t a_stride;
    tap_f32_operand b; // with any strides; its rows lie along the depth
    size_t depth;
    float factor;
    bool is_lower; // what is above the diagonal of `c` need not be right
} tap_matrix_product;

// c += factor * a x b
TAP_MUST_USE tap_status tap_multiply_add(tap_multiplier *m, const tap_matrix_product *product);

// Replaces the first columns of a symmetric matrix's lower triangle with those of its Cholesky
// factor. Rounding cannot make a pivot less than its entry in `floors`.
TAP_MUST_USE tap_status tap_factorize(tap_multiplier *m, const tap_f32_matrix *matrix,
                                      const float *floors);

#endif
