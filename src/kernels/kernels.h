// The FP32 kernels of one instruction set. They take pointers, sizes and strides in elements, and
// never allocate, start threads, or touch memory outside what they are given.

#ifndef TAP_KERNELS_KERNELS_H
#define TAP_KERNELS_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// No instruction set has a larger GEMM tile.
enum { TAP_GEMM_MAX_ROWS = 6, TAP_GEMM_MAX_COLUMNS = 16 };

// One tile of c = clamp(a x b + bias + residual).
//
// Each row of `a` comes in `segments` pieces of `depth` elements that may lie anywhere, so that a
// convolution needs no copy of its input: one segment per kernel position.
typedef struct tap_gemm_tile {
    size_t rows;    // at most gemm_rows
    size_t columns; // at most gemm_columns
    size_t segments;
    size_t depth;
    const float *const *a; // [segments][gemm_rows]
    const float *b;        // a packed panel, [segments * depth][gemm_columns], padded with zeros
    const float *bias;     // [columns], or NULL
    const float *residual; // laid out like c, or NULL; may be c itself
    float *c;
    size_t c_stride;
    float low;
    float high;
    // An address to bring into the cache meanwhile, advancing by `upcoming_step` bytes for every
    // four elements of depth. It is never dereferenced.
    uintptr_t upcoming;
    size_t upcoming_step;
} tap_gemm_tile;

typedef enum tap_unary_kind {
    TAP_UNARY_CLAMP, // to [alpha, beta]
    TAP_UNARY_LEAKY_RELU,
    TAP_UNARY_HARD_SIGMOID,
    TAP_UNARY_HARD_SWISH,
    TAP_UNARY_SIGMOID,
    TAP_UNARY_TANH,
    TAP_UNARY_GELU,
    TAP_UNARY_GELU_TANH,
    TAP_UNARY_ERF,
    TAP_UNARY_EXP,
    TAP_UNARY_SQRT,
    TAP_UNARY_COUNT,
} tap_unary_kind;

typedef enum tap_binary_kind {
    TAP_BINARY_ADD,
    TAP_BINARY_SUB,
    TAP_BINARY_MUL,
    TAP_BINARY_DIV,
    TAP_BINARY_COUNT,
} tap_binary_kind;

// `y` may be `x`.
typedef void tap_unary_kernel(const float *x, float *y, size_t count, float alpha, float beta);
// A stride is 1, or 0 to repeat one element.
typedef void tap_binary_kernel(const float *a, size_t a_stride, const float *b, size_t b_stride,
                               float *y, size_t count);

// Scales `lines` lines of gemm_columns integers, with one scale per column. 4-bit lines come in
// pairs that share bytes, the first in the low halves.
typedef void tap_expand_kernel(const int8_t *steps, const float *scales, float *y, size_t lines);

typedef struct tap_kernels {
    size_t gemm_rows;
    size_t gemm_columns;
    void (*gemm)(const tap_gemm_tile *tile);

    // One channels-last output pixel from the input pixels under its window.
    // y = clamp(bias + the sum over t of pixels[t] * weights[t]); weights are [taps][channels].
    void (*depthwise)(const float *const *pixels, size_t taps, const float *weights,
                      const float *bias, float *y, size_t channels, float low, float high);
    void (*max_pool)(const float *const *pixels, size_t taps, float *y, size_t channels);
    // y = scale * the sum of the pixels.
    void (*sum_pool)(const float *const *pixels, size_t taps, float scale, float *y,
                     size_t channels);

    tap_unary_kernel *unary[TAP_UNARY_COUNT];
    tap_binary_kernel *binary[TAP_BINARY_COUNT];

    // Each takes one row, of at least one element. `scale` and `bias` may be NULL.
    void (*softmax)(const float *x, float *y, size_t count);
    void (*layer_norm)(const float *x, const float *scale, const float *bias, float epsilon,
                       float *y, size_t count);

    void (*widen_halves)(const uint16_t *x, float *y, size_t count);
    // Rounds to nearest even. A finite value past FP16's range becomes its largest, not infinity.
    void (*narrow_to_halves)(const float *x, uint16_t *y, size_t count);
    tap_expand_kernel *expand_int8;
    tap_expand_kernel *expand_int4;

    // y[column][row] = x[row][column]
    void (*transpose)(const float *x, size_t x_stride, float *y, size_t y_stride, size_t rows,
                      size_t columns);
} tap_kernels;

extern const tap_kernels tap_kernels_scalar;
#if defined(__x86_64__)
extern const tap_kernels tap_kernels_avx2;
#endif

#endif
