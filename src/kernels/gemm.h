// What the matrix-product kernels take, and the formats in which their operands are packed.
//
// A kernel's tile is MR rows by NR columns. The right-hand matrix (RHS) comes in panels of NR
// columns, and a k step is one position along the depth. Columns past the matrix's last are zero.

#ifndef TAP_KERNELS_GEMM_H
#define TAP_KERNELS_GEMM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensortap/tensortap.h"

// Every kernel's NR divides this.
enum { TAP_GEMM_MAX_NR = 64 };

typedef enum tap_panel_format {
    TAP_PANELS_FLOATS,
    TAP_PANELS_F16,
    TAP_PANELS_BF16,
    TAP_PANELS_CODES,
    TAP_PANELS_BLOCKS4,
    TAP_PANELS_BLOCKS8,
    TAP_PANELS_UNITS,
} tap_panel_format;

// All that a packer needs to know of a kernel. It is part of a packing key, so has no padding.
typedef struct tap_panel_layout {
    size_t format; // a tap_panel_format, which selects the packer
    size_t nr;
    size_t kr;           // for codes and blocks: the k steps of one column that lie together
    size_t depth_step;   // for codes: each segment's depth is padded to a multiple of this
    size_t has_minimums; // for units, and for blocks that are only expanded
    size_t bits;         // the rest for units
    size_t unit_blocks;
    size_t unit_words;
    const int8_t *levels; // what the codes stand for, from -127 to 127; NULL if for themselves
} tap_panel_layout;

// What a kernel does to each sum before it stores it: clamp(sum + bias + residual).
typedef struct tap_kernel_epilogue {
    const float *bias;     // by column, or NULL
    const float *residual; // laid out like the result, or NULL; may be the result itself
    float low;
    float high;
} tap_kernel_epilogue;

// c = epilogue(a x b), for any number of rows and columns. An element's value does not depend on
// which others share its job.
//
// Each row of `a` may come in `segments` pieces of `depth` elements that lie anywhere, so that a
// convolution needs no copy of its input.
typedef struct tap_gemm_job {
    size_t rows;
    size_t columns;
    size_t segments;
    size_t depth;
    const void *const *indirection; // [rows][segments]; if NULL, there is one segment and it is `a`
    const void *a;
    size_t a_row_bytes;
    const void *b;
    size_t panel_bytes; // from one panel to the next
    float *c;
    size_t c_stride;
    tap_kernel_epilogue epilogue;
    // Memory to bring into the cache in the course of the job. It is never dereferenced.
    uintptr_t upcoming;
    size_t upcoming_bytes;
    bool is_result_far; // `c` and the residual are unlikely to be in the cache
    // For the integer kernels.
    bool has_zero_points; // in the panels
    float a_scale;        // these two for `codes` only
    int32_t a_zero_point;
    const tap_panel_layout *panel; // for `units` and `halves` only
} tap_gemm_job;

// `floats` and `f16`: a panel is [segments * depth][NR], of the same type as `a`. `f16`
// multiplies and sums in FP16 for at most TAP_HALF_RUN k steps, and adds those sums in FP32.
enum { TAP_HALF_RUN = 32 };

// `codes`: exact products of 8-bit integers. `a` holds values from -128 to 127, as int8 or int16,
// or from 0 to 255 as uint8. Each segment's depth is padded to a multiple of `depth_step`: with
// zeros in the panel, and with whatever follows it in `a`, which must be readable. A panel is these
// four rows of NR, and then int8[segments][padded depth / KR][NR][KR]. With S the sum of (a -
// a_zero_point) * (b - zero_point) over the true depth, a result is float(S + offset) * (a_scale *
// scale).
typedef enum tap_codes_row {
    TAP_CODES_SCALE,      // float
    TAP_CODES_ZERO_POINT, // int32; all 0 unless the job has_zero_points
    TAP_CODES_SUM,        // int32: of b - zero_point, over the true depth
    TAP_CODES_OFFSET,     // int32
    TAP_CODES_ROWS,
} tap_codes_row;

// `blocks4` and `blocks8`: both operands are quantised in blocks along the depth, whose last block
// is padded. There is one segment, and a row of `a` is an array of tap_block.
//
// For each block a panel has float scales[NR], then int8 zero_points[NR] if the job
// has_zero_points, and then the codes. A weight is (code - zero point) * scale.
// - 8-bit codes are int8[8][NR][4], four k steps together. The zero point defaults to 0.
// - 4-bit codes are 0 to 15, in bytes [4][NR][4]: four k steps in the low halves, and the next four
//   in the high ones. The zero point defaults to 8.
// A panel with minimums ends with float[blocks][NR], which are added to its weights.
enum { TAP_BLOCK_DEPTH = 32, TAP_BLOCK_GROUP = 4 };

// These are the bits of the float 1.5 * 2^23. Adding a block's integer dot product to them gives
// the bits of that float plus the product, so a sum that starts here needs no conversion.
#define TAP_DOT_BASE_BITS 0x4B400000
#define TAP_DOT_BASE 0x1.8p23F

typedef struct tap_block {
    _Alignas(16) float scale;
    float sum; // of the codes
    // TAP_DOT_BASE_BITS less 8 and 128 times that sum: where a dot product starts if its weights
    // are unsigned, and so much too large.
    union {
        struct {
            int32_t nibble_start;
            int32_t byte_start;
        };
        float half_sums[2]; // for `units` only
    };
    int8_t codes[TAP_BLOCK_DEPTH]; // from -127 to 127
} tap_block;

// `units`: a panel is a tile of 16 columns, in a quantised format of docs/ops.md other than Q8_0
// and Q4_0. `a` is as for blocks, but never paired, and its `sum` and `half_sums` are of real
// numbers.
//
// `halves`: a panel is such a tile of FP16 or BF16, and `a` is one segment of floats. It widens the
// weights again for each row, so it is for few.
enum { TAP_UNIT_COLUMNS = 16 };

// Merges `count` blocks of each of two rows into the 2 * `count` at `pairs`, in a form of the
// kernel's own.
typedef void tap_block_pairer(const tap_block *first, const tap_block *second, size_t count,
                              tap_block *pairs);

typedef struct tap_gemm_kernel {
    void (*run)(const tap_gemm_job *job); // NULL if the instruction set has no such kernel
    size_t mr;
    tap_dtype lhs; // the elements of `a`
    tap_panel_layout panel;
    // If this is set, `a` is dense, and every two rows have been through it. An odd last row has
    // not.
    tap_block_pairer *pair;
} tap_gemm_kernel;

static inline size_t tap_block_header_bytes(size_t width, bool has_zero_points) {
    return width * (sizeof(float) + has_zero_points);
}

static inline size_t tap_block_bytes(size_t width, size_t bits, bool has_zero_points) {
    return tap_block_header_bytes(width, has_zero_points) + width * TAP_BLOCK_DEPTH * bits / 8;
}

#endif
