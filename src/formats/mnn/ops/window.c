#include "formats/mnn/ops/window.h"

tap_status tap_mnn_check_window(const tap_mnn_window *window) {
    enum { LARGEST = 1 << 20 };
    for (size_t i = 0; i < 2; i++) {
        const int64_t least =
            tap_min(tap_min(window->kernel[i], window->strides[i]), window->dilations[i]);
        const int64_t most =
            tap_max(tap_max(window->kernel[i], window->strides[i]), window->dilations[i]);
        TAP_REQUIRE(least > 0 && most <= LARGEST && window->padding <= TAP_MNN_SAME,
                    "its kernel, strides or padding make no sense; convert the model again");
    }
    return NULL;
}

void tap_mnn_set_pads(tap_mnn_window *window, tap_ints pads) {
    const size_t axes = pads.count == 4 ? 2 : pads.count == 2;
    for (size_t i = 0; axes && i < 2; i++) {
        window->before[i] = i < axes ? pads.at[i] : 0;
        window->after[i] = i < axes ? pads.at[axes + i] : 0;
    }
    const bool is_fixed =
        window->padding == TAP_MNN_SAME && window->strides[0] == 1 && window->strides[1] == 1;
    for (size_t i = 0; window->padding != TAP_MNN_AS_GIVEN && i < 2; i++) {
        const int64_t total = is_fixed ? (window->kernel[i] - 1) * window->dilations[i] : 0;
        window->before[i] = total / 2;
        window->after[i] = total - total / 2;
    }
    window->padding = is_fixed ? TAP_MNN_AS_GIVEN : window->padding;
}

tap_mnn_value *tap_mnn_with_four_axes(tap_mnn_emitter *e, tap_mnn_value *x) {
    if (tap_mnn_rank(x) >= 4) {
        return x;
    }
    tap_mnn_value *sizes = JOINED(e, 0, APPLY(e, shape, x), NUMBERS(e, 1, 1));
    return tap_mnn_reshape(e, x, APPLY(e, gather, sizes, NUMBERS(e, 0, 1, 2, 3)));
}

tap_mnn_value *tap_mnn_enter_window(tap_mnn_emitter *e, const tap_mnn_op *op, bool needs_both,
                                    tap_mnn_window *window) {
    tap_mnn_value *x = tap_mnn_image(e, op);
    needs_both |= window->kernel[1] != 1 || window->before[1] || window->after[1];
    window->axes = tap_mnn_rank(x) == 3 && !needs_both ? 1 : 2;
    return window->axes == 1 ? x : tap_mnn_with_four_axes(e, x);
}

tap_mnn_value *tap_mnn_leave_window(tap_mnn_emitter *e, const tap_mnn_op *op,
                                    const tap_mnn_window *window, tap_mnn_value *y) {
    tap_mnn_value *x = op->inputs.at[0];
    if (tap_mnn_rank(x) < 2 + (int)window->axes) {
        tap_mnn_value *rank = APPLY(e, shape, APPLY(e, shape, x));
        y = tap_mnn_reshape(e, y, APPLY(e, slice, APPLY(e, shape, y), NUMBERS(e, 0), rank));
    }
    return op->format == TAP_MNN_NHWC ? tap_mnn_channels_last(e, y) : y;
}

tap_attribute tap_mnn_pads_attribute(const tap_mnn_window *window, int64_t room[4]) {
    if (window->padding == TAP_MNN_SAME) {
        return (tap_attribute)A_STRING("auto_pad", "SAME_UPPER");
    }
    for (size_t i = 0; i < window->axes; i++) {
        room[i] = window->before[i];
        room[window->axes + i] = window->after[i];
    }
    return (tap_attribute)SOME_INTS("pads", ((tap_ints){room, 2 * window->axes}));
}

tap_mnn_value *tap_mnn_pad_image(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *before,
                                 tap_mnn_value *after, const char *mode, tap_mnn_value *value) {
    tap_mnn_value *none = NUMBERS(e, 0, 0);
    return APPLY_WITH(e, pad, WITH(A_STRING("mode", mode)), x,
                      JOINED(e, 0, none, before, none, after), value);
}

tap_mnn_value *tap_mnn_same_padding(tap_mnn_emitter *e, const tap_mnn_window *window,
                                    tap_mnn_value *x) {
    int64_t reach[2];
    for (size_t i = 0; i < 2; i++) {
        reach[i] = (window->kernel[i] - 1) * window->dilations[i];
    }
    tap_mnn_value *last = APPLY(e, sub, tap_mnn_sizes(e, x, 2, TAP_MAX_RANK), NUMBERS(e, 1));
    tap_mnn_value *unread = APPLY(e, mod, last, tap_mnn_each_of(e, window, window->strides));
    return APPLY(e, sub, tap_mnn_each_of(e, window, reach), unread);
}
