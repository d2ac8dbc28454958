// Pooling. MNN has two windows that ONNX lacks: one that starts in the padding after the input, and
// one that is larger than the padded input. Where either may occur, the padding is spelled out.

#include "formats/mnn/data.h"
#include "formats/mnn/ops/window.h"

// The slots of Pool. Each pair has the width first.
enum {
    PAD = 0,
    IS_GLOBAL = 2,
    KERNEL,
    STRIDE = 5,
    KIND = 7,
    PAD_MODE,
    ROUNDS_UP = 10,
    PADS,
    COUNTING
};

typedef struct pool {
    tap_mnn_window window;
    bool is_mean;
    bool rounds_up;
    bool counts_padding;
} pool;

static tap_mnn_value *global_pool(tap_mnn_emitter *e, bool is_mean, tap_mnn_value *x) {
    return is_mean ? APPLY(e, global_average_pool, x) : APPLY(e, global_max_pool, x);
}

static void add_pool(tap_mnn_emitter *e, const pool *p, tap_mnn_value *x, tap_mnn_value **outputs,
                     size_t count) {
    const tap_mnn_window *w = &p->window;
    int64_t pads[4];
    const tap_attribute attributes[] = {
        SOME_INTS("kernel_shape", tap_mnn_each(w, w->kernel)),
        SOME_INTS("strides", tap_mnn_each(w, w->strides)),
        tap_mnn_pads_attribute(w, pads),
        AN_INT("ceil_mode", p->rounds_up),
        AN_INT("count_include_pad", p->counts_padding),
    };
    const tap_mnn_node node = {p->is_mean ? &tap_op_average_pool : &tap_op_max_pool,
                               {attributes, TAP_COUNT_OF(attributes) - !p->is_mean},
                               VALUES(x)};
    tap_mnn_add_node(e, &node, outputs, count);
}

// A smaller kernel would have to meet an input of one or two pixels, and that fails with its name.
static bool may_differ_from_onnx(const pool *p) {
    enum { SMALL_KERNEL = 3 };
    const tap_mnn_window *w = &p->window;
    bool may = false;
    for (size_t i = 0; i < w->axes; i++) {
        const int64_t overhang = p->rounds_up ? w->strides[i] - 1 : 0;
        may |= w->padding == TAP_MNN_SAME
                   ? w->strides[i] > w->kernel[i]
                   : tap_max(w->before[i], w->after[i] + overhang) >= w->kernel[i] ||
                         w->kernel[i] - w->before[i] - w->after[i] > SMALL_KERNEL;
    }
    return may;
}

static tap_mnn_value *pool_padded(tap_mnn_emitter *e, const pool *p, tap_mnn_value *x) {
    const tap_mnn_window *w = &p->window;
    tap_mnn_value *none = tap_mnn_each_of(e, w, (int64_t[]){0, 0});
    tap_mnn_value *before = tap_mnn_each_of(e, w, w->before);
    tap_mnn_value *after = tap_mnn_each_of(e, w, w->after);
    if (w->padding == TAP_MNN_SAME) {
        tap_mnn_value *total = APPLY(e, max, tap_mnn_same_padding(e, w, x), none);
        before = APPLY(e, div, total, NUMBERS(e, 2));
        after = APPLY(e, sub, total, before);
    }
    tap_mnn_value *sizes = tap_mnn_sizes(e, x, 2, TAP_MAX_RANK);
    tap_mnn_value *lacking = APPLY(e, sub, tap_mnn_each_of(e, w, w->kernel),
                                   APPLY(e, add, sizes, APPLY(e, add, before, after)));
    tap_mnn_value *overhang =
        APPLY(e, max, lacking,
              p->rounds_up ? APPLY(e, mod, lacking, tap_mnn_each_of(e, w, w->strides)) : none);
    pool plain = {*w, p->is_mean};
    plain.window.padding = TAP_MNN_VALID;
    tap_mnn_set_pads(&plain.window, (tap_ints){0});
    tap_mnn_value *beyond = APPLY(e, add, after, overhang);
    tap_mnn_value *y = NULL;
    add_pool(e, &plain,
             tap_mnn_pad_image(e, x, before, beyond, p->is_mean ? "constant" : "edge", NULL), &y,
             1);
    if (!p->is_mean) {
        return y;
    }
    tap_mnn_value *counted =
        APPLY(e, expand, tap_mnn_like(e, x, 1), JOINED(e, 0, NUMBERS(e, 1, 1), sizes));
    counted = tap_mnn_pad_image(e, counted, before, after, "constant",
                                tap_mnn_like(e, x, p->counts_padding));
    add_pool(e, &plain, tap_mnn_pad_image(e, counted, none, overhang, "constant", NULL), &counted,
             1);
    tap_mnn_value *least = tap_mnn_like(e, x, 1 / (double)(w->kernel[0] * w->kernel[1]));
    return APPLY(e, div, y, APPLY(e, max, counted, least));
}

static tap_status read_pool(tap_mnn_emitter *e, tap_table params, pool *p) {
    enum { BY_DEFAULT, WITH_PADDING };
    tap_mnn_window *w = &p->window;
    w->padding = (tap_mnn_padding)(uint8_t)tap_table_byte(params, PAD_MODE, 0);
    for (size_t i = 0; i < 2; i++) {
        w->kernel[i] = tap_table_int(params, KERNEL + 1 - i, 0);
        w->strides[i] = tap_table_int(params, STRIDE + 1 - i, 0);
        w->dilations[i] = 1;
        w->before[i] = w->after[i] = tap_table_int(params, PAD + 1 - i, 0);
    }
    const tap_ints pads = tap_mnn_int_field(e, params, PADS);
    const bool is_caffe = w->padding == TAP_MNN_AS_GIVEN;
    TAP_TRY(tap_mnn_check_window(w));
    tap_mnn_set_pads(w, pads);
    const int8_t counting = tap_table_byte(params, COUNTING, BY_DEFAULT);
    p->rounds_up = is_caffe && tap_table_byte(params, ROUNDS_UP, 1);
    p->counts_padding =
        counting == WITH_PADDING || (counting == BY_DEFAULT && is_caffe && !pads.at);
    return NULL;
}

static tap_status pooling(tap_mnn_emitter *e, tap_mnn_op *op) {
    pool p = {.is_mean = tap_table_byte(op->params, KIND, 0)};
    const bool is_global = tap_table_byte(op->params, IS_GLOBAL, 0);
    if (op->output_count > 1 && (p.is_mean || is_global)) {
        return TAP_MNN_LACKS("%s", "a second output of a mean or a global pool");
    }
    if (is_global) {
        return tap_mnn_give_image(e, op, global_pool(e, p.is_mean, tap_mnn_image(e, op)));
    }
    TAP_TRY(read_pool(e, op->params, &p));
    tap_mnn_value *x = tap_mnn_enter_window(e, op, false, &p.window);
    if (op->output_count == 1 && may_differ_from_onnx(&p)) {
        op->outputs[0] = pool_padded(e, &p, x);
    } else {
        add_pool(e, &p, x, op->outputs, op->output_count);
    }
    if (op->output_count > 1) {
        tap_mnn_value *plane = APPLY(e, reduce_prod, tap_mnn_sizes(e, x, 2, TAP_MAX_RANK));
        op->outputs[1] = tap_mnn_cast(e, APPLY(e, mod, op->outputs[1], plane), TAP_INT32);
    }
    for (size_t i = 0; i < op->output_count; i++) {
        op->outputs[i] = tap_mnn_leave_window(e, op, &p.window, op->outputs[i]);
    }
    return NULL;
}

static tap_status pooling_3d(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { STRIDES, KERNELS, PADS_3D, KIND_3D, PAD_MODE_3D, IS_GLOBAL_3D };
    const bool is_mean = tap_table_byte(op->params, KIND_3D, 0);
    tap_mnn_value *x = tap_mnn_image(e, op);
    if (tap_table_byte(op->params, IS_GLOBAL_3D, 0)) {
        return tap_mnn_give_image(e, op, global_pool(e, is_mean, x));
    }
    const tap_ints pads = tap_mnn_int_field(e, op->params, PADS_3D);
    bool is_padded = tap_table_byte(op->params, PAD_MODE_3D, 0) == TAP_MNN_SAME;
    for (size_t i = 0; i < pads.count; i++) {
        is_padded |= pads.at[i] != 0;
    }
    if (is_padded) {
        return TAP_MNN_LACKS("%s", "padding in three dimensions");
    }
    const tap_mnn_attributes window =
        WITH(SOME_INTS("kernel_shape", tap_mnn_int_field(e, op->params, KERNELS)),
             SOME_INTS("strides", tap_mnn_int_field(e, op->params, STRIDES)));
    return tap_mnn_give_image(
        e, op,
        tap_mnn_apply(e, is_mean ? &tap_op_average_pool : &tap_op_max_pool, window, VALUES(x)));
}

const tap_mnn_op_type tap_mnn_pool_ops[] = {
    {47, "Pooling", pooling, 31, 1, 2},
    {112, "Pooling3D", pooling_3d, 79, 1},
    {0},
};
