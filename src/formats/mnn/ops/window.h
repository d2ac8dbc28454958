// The geometry that MNN's convolutions and pools share. Its axes are height and then width.

#ifndef TAP_FORMATS_MNN_OPS_WINDOW_H
#define TAP_FORMATS_MNN_OPS_WINDOW_H

#include "formats/mnn/op.h"

typedef enum tap_mnn_padding { TAP_MNN_AS_GIVEN, TAP_MNN_VALID, TAP_MNN_SAME } tap_mnn_padding;

typedef struct tap_mnn_window {
    size_t axes; // 1 for an input of three axes, whose width is 1; otherwise 2
    int64_t kernel[2];
    int64_t strides[2];
    int64_t dilations[2];
    int64_t before[2];
    int64_t after[2];
    tap_mnn_padding padding;
} tap_mnn_window;

// Refuses sizes that are not positive, or so large that arithmetic on them could overflow.
TAP_MUST_USE tap_status tap_mnn_check_window(const tap_mnn_window *window);
// Sets the pads from a `pads` field, unless that is absent. SAME with strides of 1 becomes pads
// too.
void tap_mnn_set_pads(tap_mnn_window *window, tap_ints pads);

// Appends axes of size 1 to a tensor that has two or three.
tap_mnn_value *tap_mnn_with_four_axes(tap_mnn_emitter *e, tap_mnn_value *x);
// The first input with its channels first, and with two spatial axes unless one will do. Sets the
// window's `axes`.
tap_mnn_value *tap_mnn_enter_window(tap_mnn_emitter *e, const tap_mnn_op *op, bool needs_both,
                                    tap_mnn_window *window);
// Gives a result the rank and the format of the first input.
tap_mnn_value *tap_mnn_leave_window(tap_mnn_emitter *e, const tap_mnn_op *op,
                                    const tap_mnn_window *window, tap_mnn_value *y);

// One number for each of the window's axes, as an attribute and as a constant.
static inline tap_ints tap_mnn_each(const tap_mnn_window *window, const int64_t numbers[2]) {
    return (tap_ints){numbers, window->axes};
}

static inline tap_mnn_value *tap_mnn_each_of(tap_mnn_emitter *e, const tap_mnn_window *window,
                                             const int64_t numbers[2]) {
    return tap_mnn_ints(e, tap_mnn_each(window, numbers));
}

// ONNX's `auto_pad` or `pads`. `room` holds the latter.
tap_attribute tap_mnn_pads_attribute(const tap_mnn_window *window, int64_t room[4]);
// Pads the spatial axes by amounts that may be negative. `value` may be NULL.
tap_mnn_value *tap_mnn_pad_image(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *before,
                                 tap_mnn_value *after, const char *mode, tap_mnn_value *value);
// How much SAME pads each spatial axis of `x` in all, which may be negative.
tap_mnn_value *tap_mnn_same_padding(tap_mnn_emitter *e, const tap_mnn_window *window,
                                    tap_mnn_value *x);

#endif
