// Rounds real weights to blocks of integers, as --weights asks. The backends pack the result, and
// the debugger and the self-check replay it.

#ifndef TAP_QUANT_ROUNDING_H
#define TAP_QUANT_ROUNDING_H

#include "quant/blocks.h"

// The weights along a sum that share a scale.
enum { TAP_WEIGHT_BLOCK = 32 };

// How a backend rounds. ops/quantized/weights.h applies this to a node.
typedef struct tap_weight_scheme {
    // A block's weight of largest magnitude lands exactly on the lowest integer, whatever its sign,
    // so that every level can be used. Otherwise scales are positive.
    bool has_signed_scales;
    // Blocks are only for 4 bits, and must be whole. Other weights have one scale for each row.
    bool has_few_blocks;
    // Only a single matrix is rounded: no batch of them, and no convolution but a 1x1 with no
    // groups or strides.
    bool takes_only_matrices;
    // Weights whose rows do not fill whole 32-bit words are left alone.
    bool needs_whole_words;
    // Weights that the model has quantised to more bits are rounded again.
    bool requantizes;
} tap_weight_scheme;

// Weights as the sums read them. Each of the `matrices * columns` rows has `taps` runs of `depth`
// weights, and the taps of one weight are neighbours in the tensor. Strides count elements.
typedef struct tap_weight_view {
    size_t matrices;
    size_t columns;
    size_t taps;
    size_t depth;
    size_t column_stride;
    size_t depth_stride;
} tap_weight_view;

// Describes `weights` rounded to `dtype`, which is int8 or int4. Each block is rounded when it is
// unpacked, to nearest and with no calibration.
tap_block_matrix tap_rounded_matrix(const tap_tensor *weights, const tap_weight_view *view,
                                    const tap_weight_scheme *scheme, tap_dtype dtype);

// Writes the real numbers of such a matrix to a plain tensor that is laid out like its source.
TAP_MUST_USE tap_status tap_store_rounded(const tap_block_matrix *rounded,
                                          const tap_tensor *real_values, tap_arena *scratch);

#endif
