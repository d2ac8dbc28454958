// The kernels of one instruction set. They take pointers, sizes and strides in elements, and never
// allocate, start threads, or touch memory outside what they are given.

#ifndef TAP_KERNELS_KERNELS_H
#define TAP_KERNELS_KERNELS_H

#include "base/isa.h"
#include "kernels/attention.h"
#include "kernels/gemm.h"

typedef enum tap_unary_kind {
    TAP_UNARY_CLAMP,         // to [alpha, beta]
    TAP_UNARY_AFFINE,        // x * alpha + beta, rounded twice
    TAP_UNARY_FAKE_QUANTIZE, // gamma * (x / gamma, clamped to [alpha, beta] and rounded); NaN as
                             // alpha
    TAP_UNARY_ABS,
    TAP_UNARY_SQUARE,
    TAP_UNARY_RECIPROCAL,
    TAP_UNARY_SQRT,
    TAP_UNARY_LEAKY_RELU,
    TAP_UNARY_HARD_SIGMOID,
    TAP_UNARY_HARD_SWISH, // x * hard_sigmoid(x), with its alpha and beta
    TAP_UNARY_SIGMOID,
    TAP_UNARY_SWISH, // x * sigmoid(alpha * x)
    TAP_UNARY_TANH,
    TAP_UNARY_GELU,
    TAP_UNARY_GELU_TANH,
    TAP_UNARY_ERF,
    TAP_UNARY_EXP,
    TAP_UNARY_COUNT,
} tap_unary_kind;

typedef struct tap_unary_params {
    tap_unary_kind kind;
    float alpha;
    float beta;
    float gamma;
} tap_unary_params;

// `y` may be `x`.
typedef void tap_unary_kernel(const float *x, float *y, size_t count, const tap_unary_params *f);

typedef enum tap_binary_kind {
    TAP_BINARY_ADD,
    TAP_BINARY_SUB,
    TAP_BINARY_MUL,
    TAP_BINARY_DIV,
    TAP_BINARY_MAX, // these two give NaN if either operand is
    TAP_BINARY_MIN,
    TAP_BINARY_PRELU,
    TAP_BINARY_COUNT,
} tap_binary_kind;

typedef struct tap_f32_operand {
    const float *data;
    size_t row_stride;
    size_t column_stride; // 1, or 0 to repeat one element along each row
} tap_f32_operand;

// Part of a matrix whose rows are `stride` apart.
typedef struct tap_f32_matrix {
    float *data;
    size_t stride;
    size_t rows;
    size_t columns;
} tap_f32_matrix;

// `y` may be either operand.
typedef void tap_binary_kernel(const tap_f32_operand *a, const tap_f32_operand *b,
                               const tap_f32_matrix *y);

// The depthwise kernel makes this many neighbouring pixels at once.
enum { TAP_DEPTHWISE_PIXELS = 7 };

// One line of channels-last output pixels. Taps that fall outside the input are left out.
typedef struct tap_depthwise_job {
    size_t line_count;
    const float *const *lines;   // of the input: one for each row of the kernel that meets it
    const float *const *weights; // for each of those, [taps][channels]
    size_t taps;
    size_t stride;
    size_t dilation;
    int64_t start; // the input pixel under the first tap of the first output; may be negative
    size_t width;  // of an input line, in pixels
    size_t channels;
    size_t count; // of output pixels
    float *y;
    tap_kernel_epilogue epilogue;
} tap_depthwise_job;

// Winograd's transforms for a kernel of `taps`, along the width or along both axes. A tile has
// `points` inputs and `points - taps + 1` outputs along each. The points are, in order, 0, the
// first few of tap_winograd_points with each sign in turn, and infinity.
typedef struct tap_winograd_kernel {
    size_t taps;
    size_t points;
    bool is_square;
    // Writes each point's channels `stride` after the last's.
    void (*spread)(const float *const *pixels, size_t channels, float *points, size_t stride);
    // Output pixel i goes to y + offsets[i], or nowhere if that offset is SIZE_MAX.
    void (*gather)(const float *points, size_t stride, size_t channels, const size_t *offsets,
                   float *y, const tap_kernel_epilogue *epilogue);
} tap_winograd_kernel;

enum { TAP_WINOGRAD_FORMS = 6, TAP_WINOGRAD_MAX_POINTS = 36 };
static const float tap_winograd_points[] = {1, 2, 0.5F};

// real = (code - zero_point) * scale, for codes of `dtype` from `low` to `high`.
typedef struct tap_quant_params {
    tap_dtype dtype; // int8 or uint8; or, for encoding only, int16
    float scale;
    float zero_point;
    float low;
    float high;
} tap_quant_params;

// Turns the first `lines` lines of a panel of blocks into a panel of floats. Both have the NR of
// the `floats` kernel, and the blocks a KR of TAP_BLOCK_GROUP. `minimums` may be NULL.
typedef void tap_expand_kernel(const void *panel, bool has_zero_points, const float *minimums,
                               float *y, size_t lines);

// The last two give NaN if any element is.
typedef enum tap_fold_kind {
    TAP_FOLD_SUM,     // the sum of x - centre
    TAP_FOLD_SQUARES, // the sum of (x - centre)^2
    TAP_FOLD_MAX,
    TAP_FOLD_MIN,
} tap_fold_kind;

typedef struct tap_row_moments {
    float mean; // 0 for a norm that does not centre
    float inverse_deviation;
} tap_row_moments;

// (x - centre) * gain + bias
typedef struct tap_rescaling {
    const float *centres;
    const float *gains;
    const float *biases;
    bool is_by_column; // else there is one of each
} tap_rescaling;

// A weighted sum of `count` neighbouring pixels, at least one, from `first`.
typedef struct tap_blend {
    size_t first;
    size_t count;
    const float *weights;
} tap_blend;

enum { TAP_MOST_INTERLEAVED = 4 };

typedef struct tap_kernels {
    tap_gemm_kernel floats;
    tap_gemm_kernel thin; // like `floats`, for far fewer columns than a vector has lanes
    tap_gemm_kernel f16;
    tap_gemm_kernel codes;
    tap_gemm_kernel blocks4;
    tap_gemm_kernel blocks8;
    tap_gemm_kernel units;
    tap_gemm_kernel halves;
    size_t lanes; // the floats in a vector

    tap_attention_kernels attention;

    tap_winograd_kernel winograd[TAP_WINOGRAD_FORMS];
    // The sum of the squares of channels-last pixels, each times its channel's weight.
    float (*energy)(const float *const *pixels, size_t count, const float *weights,
                    size_t channels);
    void (*depthwise)(const tap_depthwise_job *job);
    // One channels-last output pixel from the input pixels under its window.
    void (*max_pool)(const float *const *pixels, size_t taps, float *y, size_t channels);
    // y = scale * the sum of the pixels.
    void (*sum_pool)(const float *const *pixels, size_t taps, float scale, float *y,
                     size_t channels);
    // Makes `count` pixels, each by its own blend of those in the line `x`.
    void (*resample)(const float *x, const tap_blend *blends, size_t count, size_t channels,
                     float *y);

    tap_unary_kernel *unary[TAP_UNARY_COUNT];
    tap_binary_kernel *binary[TAP_BINARY_COUNT];

    // Each takes one row, of at least one element. `scale` and `bias` may be NULL.
    void (*softmax)(const float *x, float *y, size_t count);
    void (*log_softmax)(const float *x, float *y, size_t count);
    // Without `centres` it is an RMS norm. `y` may be `x`.
    tap_row_moments (*normalize)(const float *x, const float *scale, const float *bias,
                                 float epsilon, bool centres, float *y, size_t count);
    float (*fold_row)(tap_fold_kind kind, const float *x, size_t count, float centre);
    // Widens [range[0], range[1]] to hold all of x but its NaNs.
    void (*widen_range)(const float *x, size_t count, float range[2]);

    // Gives one result for each column. `centres`, by column, may be NULL.
    void (*fold_columns)(tap_fold_kind kind, const tap_f32_matrix *x, const float *centres,
                         float *y);
    // In these two, `x` is laid out like `y`.
    void (*softmax_columns)(const float *x, const tap_f32_matrix *y, bool takes_log);
    void (*rescale)(const float *x, const tap_rescaling *rescaling, const tap_f32_matrix *y);

    void (*widen_f16)(const uint16_t *x, float *y, size_t count);
    void (*widen_bf16)(const uint16_t *x, float *y, size_t count);
    // Takes `count` blocks of GGUF's Q8_0 or Q4_0, as `bits` says.
    void (*widen_blocks)(const uint8_t *x, size_t bits, float *y, size_t count);
    // Rounds to nearest even. A finite value past FP16's range becomes its largest, not infinity.
    void (*narrow_to_f16)(const float *x, uint16_t *y, size_t count);
    // Rounds ties to even, and saturates. NaN gives the lowest code.
    void (*encode)(const float *x, void *y, size_t count, const tap_quant_params *quant);
    void (*decode)(const void *x, float *y, size_t count, const tap_quant_params *quant);
    // Pads the last block with zeros. A block that holds NaN or infinity gets a scale of NaN.
    void (*encode_blocks)(const float *x, tap_block *y, size_t count);
    tap_expand_kernel *expand_blocks4;
    tap_expand_kernel *expand_blocks8;

    // y[column][row] = x[row][column]
    void (*transpose)(const float *x, size_t x_stride, float *y, size_t y_stride, size_t rows,
                      size_t columns);
    // The same for 2 to TAP_MOST_INTERLEAVED rows, with no gaps in `y`.
    void (*interleave)(const float *x, size_t x_stride, float *y, size_t rows, size_t columns);
} tap_kernels;

// The best kernels that need no other features than these, which the processor must have.
tap_kernels tap_kernels_for(tap_cpu_features features);

// Each instruction set's own folder defines one of these.
extern const tap_kernels tap_kernels_scalar;
extern const tap_kernels tap_kernels_avx2;
extern const tap_kernels tap_kernels_neon;
// These replace some kernels of the level below.
void tap_kernels_add_avxvnni(tap_kernels *kernels);
void tap_kernels_add_avx512(tap_kernels *kernels);
void tap_kernels_add_avx512vnni(tap_kernels *kernels);
void tap_kernels_add_dotprod(tap_kernels *kernels);
void tap_kernels_add_i8mm(tap_kernels *kernels);

#endif
