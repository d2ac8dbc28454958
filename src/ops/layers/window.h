// The geometry of a window that slides over a tensor, as in Conv and the pools.

#ifndef TAP_OPS_LAYERS_WINDOW_H
#define TAP_OPS_LAYERS_WINDOW_H

#include "ops/rules.h"

typedef enum tap_auto_pad {
    TAP_PAD_EXPLICIT,
    TAP_PAD_SAME_UPPER,
    TAP_PAD_SAME_LOWER,
    TAP_PAD_VALID,
} tap_auto_pad;

extern const char *const tap_auto_pad_names[];

// Each op reads the members that it has attributes for.
typedef struct tap_window_params {
    int auto_pad;
    tap_ints kernel_shape;
    tap_ints strides;
    tap_ints dilations;
    tap_ints pads;
    int64_t group;
    int64_t ceil_mode;
    int64_t count_include_pad;
    int64_t storage_order;
    int64_t p;
    tap_ints output_padding;
    tap_ints output_shape;
} tap_window_params;

#define TAP_WINDOW_FIELDS                                                                          \
    TAP_CHOICE_FIELD(tap_window_params, auto_pad, tap_auto_pad_names),                             \
        TAP_FIELD(tap_window_params, kernel_shape), TAP_FIELD(tap_window_params, strides),         \
        TAP_FIELD(tap_window_params, dilations), TAP_FIELD(tap_window_params, pads)

typedef struct tap_window_axis {
    int64_t input;
    int64_t output;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad_before;
    int64_t pad_after;
} tap_window_axis;

enum { TAP_WINDOW_AXES = 3 };

// Always depth, height and width: a tensor with fewer spatial axes gains leading ones of size 1.
typedef struct tap_window {
    tap_window_axis axes[TAP_WINDOW_AXES];
    size_t input_size; // the products over the axes
    size_t output_size;
    size_t kernel_size;
} tap_window;

// `kernel` gives the window's size along each spatial axis of `input`.
TAP_MUST_USE tap_status tap_window_resolve(const tap_window_params *params, const tap_shape *input,
                                           tap_ints kernel, tap_window *window);
// The shape of the result: that of `input`, with the window's output sizes and `channels`.
tap_shape tap_window_output(const tap_window *window, const tap_shape *input, int64_t channels);

// For an op that undoes a window, as ConvTranspose does. `input` is that op's input, so its sizes
// become the window's `output`. `result` is `input` with the window's `input` sizes.
TAP_MUST_USE tap_status tap_window_resolve_transposed(const tap_window_params *params,
                                                      const tap_shape *input, tap_ints kernel,
                                                      tap_window *window, tap_shape *result);

// The window of a Conv, or of any node with its inputs and these parameters.
TAP_MUST_USE tap_status tap_conv_window(const tap_node *node, const tap_window_params *params,
                                        tap_window *window);
// The window of a ConvTranspose, as tap_window_resolve_transposed gives it.
TAP_MUST_USE tap_status tap_conv_transpose_window(const tap_node *node, tap_window *window,
                                                  tap_shape *result);
// Conv's shape rule, for a node whose bias is input `bias`.
TAP_MUST_USE tap_status tap_infer_conv(const tap_node *node, const tap_window_params *params,
                                       size_t bias, tap_window *window);
// The window of a pool, global or not.
TAP_MUST_USE tap_status tap_pool_window(const tap_node *node, tap_window *window);

// The FLOPs of a convolution with weights and a result of these shapes. Padding counts.
double tap_conv_shape_flops(const tap_shape *weights, const tap_shape *result);
// The same for any node with the weights in input 1 and the result in output 0. It reads no
// parameters.
double tap_conv_flops(const tap_node *node);

// The window of a Conv, ConvTranspose or pool that has been inferred.
tap_window tap_window_of(const tap_node *node);

// Whether a Conv has one filter for each channel, which reads that channel alone.
bool tap_conv_is_depthwise(const tap_node *node);

// Whether each output position along an axis reads just the same position of the input.
static inline bool tap_window_axis_is_idle(const tap_window_axis *axis) {
    return axis->kernel == 1 && axis->stride == 1 && axis->input == axis->output;
}

// The distance from a window's first tap to just past its last.
static inline int64_t tap_window_span(const tap_window_axis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

// How far the last window reaches past the padded input. Only ceil mode makes this positive.
static inline int64_t tap_window_overhang(const tap_window_axis *axis) {
    return (axis->output - 1) * axis->stride + tap_window_span(axis) -
           (axis->pad_before + axis->input + axis->pad_after);
}

// Where along the input a kernel position falls for an output position. It may be in the padding.
static inline int64_t tap_window_source(const tap_window_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->pad_before;
}

// How many of an output position's taps fall before a position along the input.
static inline int64_t tap_window_taps_before(const tap_window_axis *axis, int64_t output,
                                             int64_t position) {
    const int64_t room = position - tap_window_source(axis, output, 0);
    return tap_clamp((room + axis->dilation - 1) / axis->dilation, 0, axis->kernel);
}

// Splits an offset in the output's plane into a position along each axis.
void tap_window_locate(const tap_window *window, size_t output, int64_t at[TAP_WINDOW_AXES]);
// Lists, in kernel order, the input position that each tap reads for one output position: its
// offset in the input's plane, or -1 in the padding.
void tap_window_sources(const tap_window *window, size_t output, int64_t *sources);
// How many taps of one output position fall inside the input or its declared padding.
size_t tap_window_padded_size(const tap_window *window, size_t output);

static inline bool tap_has_strides(const tap_window_params *params) {
    bool has = false;
    for (size_t i = 0; i < params->strides.count; i++) {
        has |= params->strides.at[i] != 1;
    }
    return has;
}

// The image that a Col2Im gives, and the window whose blocks are its columns.
TAP_MUST_USE tap_status tap_col2im_resolve(const tap_node *node, tap_shape *image,
                                           tap_window *window);

typedef struct tap_causal_conv_params {
    int64_t dilation;
    int activation; // 0 for none; the other two names mean one function
} tap_causal_conv_params;

#endif
