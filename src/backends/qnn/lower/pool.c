// Pools. One that HTP lacks or gets wrong is built from pools that have no padding.

#include <math.h>

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/window.h"
#include "backends/qnn/lower/lowering.h"

enum { DEPTH, HEIGHT, WIDTH };

static bool is_max(const tap_node *node) {
    return node->op == &tap_op_max_pool || node->op == &tap_op_global_max_pool;
}

static const char *refuses_pool(const tap_node *node) {
    const tap_dtype dtype = tap_input(node, 0)->dtype;
    const bool fits = tap_dtype_is_float(dtype) || (is_max(node) && tap_dtype_bits(dtype) == 8);
    return fits ? NULL : "FP16 could change its integers";
}

// Without its first two parameters, the stride and the padding.
static tap_expr pool_op(const tap_node *node, int64_t height, int64_t width) {
    const tap_window_params *params = node->params;
    tap_expr op = {.type = is_max(node) ? "PoolMax2d" : "PoolAvg2d"};
    op.params[2] = tap_qnn_pair("filter_size", height, width);
    if (!is_max(node)) {
        op.params[3] = TAP_QNN_SCALAR("count_pad_for_edges", TAP_BOOL, params->count_include_pad);
    }
    return op;
}

// Rewrites one axis of the input, and `axis` with it, so that it needs no padding or dilation.
static tap_expr *spell_out(tap_expr *x, int at, tap_window_axis *axis) {
    const double filler = is_max(x->builder->node) ? tap_dtype_lowest(TAP_FLOAT16) : 0;
    const int64_t after = tap_max(axis->pad_after + tap_window_overhang(axis), 0);
    x = tap_padded(x, at, axis->pad_before, after, filler);
    // HTP would fold a bare Pad back into the pool.
    x = tap_filled_outside(x, at, axis->pad_before, axis->pad_before + axis->input,
                           tap_number(x, filler));
    const bool is_fragile =
        tap_is_fragile_pool_axis(axis) && tap_is_avoided(x, TAP_GATHER_POOL_TAPS);
    if (axis->dilation == 1 && !is_fragile) {
        return x;
    }
    const int64_t count = axis->output * axis->kernel;
    int64_t *taps = TAP_NEW(&x->builder->node_scratch, int64_t, (size_t)count);
    for (int64_t i = 0; taps && i < count; i++) {
        taps[i] = axis->pad_before + tap_window_source(axis, i / axis->kernel, i % axis->kernel);
    }
    axis->stride = axis->kernel;
    return tap_taken(x, at, taps, count);
}

// Pools `x` as `images` of `h.input` by `w.input`, channels last.
static tap_expr *pool_plane(tap_expr *x, int64_t images, tap_window_axis h, tap_window_axis w) {
    const tap_node *node = x->builder->node;
    const int64_t channels = tap_input(node, 0)->shape.dims[1];
    x = tap_viewed(x, (tap_shape){4, {images, h.input, w.input, channels}});
    x = spell_out(spell_out(x, 1, &h), 2, &w);
    tap_expr op = pool_op(node, h.kernel, w.kernel);
    if (tap_is_avoided(x, TAP_AVERAGE_BY_CONV)) {
        op = (tap_expr){.type = "DepthWiseConv2d", .params[2] = tap_qnn_pair("dilation", 1, 1)};
        if (channels == 1 || tap_is_avoided(x, TAP_DEPTHWISE_AS_GROUPS)) {
            op.type = "Conv2d";
            op.params[3] = TAP_QNN_SCALAR("group", TAP_UINT32, channels);
        }
        op.inputs[1] = tap_repeated(x, (tap_shape){4, {h.kernel, w.kernel, 1, channels}},
                                    1 / (double)(h.kernel * w.kernel));
    }
    op.params[0] = tap_qnn_pair("stride", h.stride, w.stride);
    op.params[1] = (tap_qnn_param){"pad_amount", TAP_UINT32, {2, {2, 2}}};
    op.builder = x->builder;
    op.dtype = x->dtype;
    op.shape = (tap_shape){4, {images, h.output, w.output, channels}};
    op.inputs[0] = x;
    return tap_expr_keep(&op);
}

// How many taps along one axis an average divides by.
static int64_t counted_taps(const tap_window_axis *axis, int64_t position, bool counts_padding) {
    const int64_t begin = counts_padding ? -axis->pad_before : 0;
    const int64_t end = axis->input + (counts_padding ? axis->pad_after : 0);
    return tap_window_taps_before(axis, position, end) -
           tap_window_taps_before(axis, position, begin);
}

// Turns averages over whole windows into averages over the taps that count.
static tap_expr *correct_average(tap_expr *x, const tap_window *window) {
    tap_qnn_builder *b = x->builder;
    const tap_window_params *params = b->node->params;
    float *factors = TAP_NEW(&b->node_scratch, float, window->output_size);
    bool is_needed = !factors;
    for (size_t position = 0; factors && position < window->output_size; position++) {
        int64_t at[TAP_WINDOW_AXES];
        tap_window_locate(window, position, at);
        int64_t count = 1;
        for (int a = 0; a < TAP_WINDOW_AXES; a++) {
            count *= counted_taps(&window->axes[a], at[a], params->count_include_pad);
        }
        is_needed |= (size_t)count != window->kernel_size;
        factors[position] = (float)window->kernel_size / (float)count;
    }
    if (!is_needed) {
        return x;
    }
    const tap_shape *y = &tap_output(b->node, 0)->shape;
    const int64_t rows = window->axes[DEPTH].output * window->axes[HEIGHT].output;
    const int64_t columns = window->axes[WIDTH].output;
    tap_expr *plane = tap_table(b, "factors", (tap_shape){4, {1, rows, columns, 1}},
                                (tap_view){TAP_FLOAT32, factors, 0, {0, columns, 1}});
    return tap_times(tap_viewed(x, (tap_shape){4, {y->dims[0], rows, columns, y->dims[1]}}), plane);
}

// A maximum or a mean over a box is one over its planes and then one over its depth.
static tap_expr *pool_box(tap_expr *x, const tap_window *window) {
    const tap_shape *input = &tap_input(x->builder->node, 0)->shape;
    const tap_window_axis *axes = window->axes;
    x = pool_plane(x, input->dims[0] * axes[DEPTH].input, axes[HEIGHT], axes[WIDTH]);
    const int64_t area = axes[HEIGHT].output * axes[WIDTH].output;
    const tap_window_axis kept = {area, area, .kernel = 1, .stride = 1, .dilation = 1};
    return input->rank < 5 ? x : pool_plane(x, input->dims[0], axes[DEPTH], kept);
}

static tap_expr *raised(tap_expr *x, double power) {
    return tap_binary("ElementWisePower", x, tap_number(x, power));
}

// Each channel is first divided by its largest magnitude, which keeps the powers in range.
static tap_status lower_norm(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const double p = (double)((const tap_window_params *)b->node->params)->p;
    const tap_window window = tap_window_of(b->node);
    const int64_t *x = tap_input(b->node, 0)->shape.dims;
    tap_expr *planes =
        tap_viewed(tap_operand(b, 0), (tap_shape){3, {x[0], (int64_t)window.input_size, x[1]}});
    tap_expr *unit = tap_unit_of(planes, 1U << 1);
    tap_expr *means = pool_box(raised(tap_magnitude(tap_over(planes, unit)), p), &window);
    // Scaled after the root, where it cannot overflow.
    tap_expr *norms = tap_scaled(raised(means, 1 / p), pow((double)window.kernel_size, 1 / p));
    const tap_shape result = {3, {x[0], (int64_t)window.output_size, x[1]}};
    return tap_emit_output(tap_times(tap_viewed(norms, result), unit), 0);
}

static bool is_one_op(const tap_qnn_builder *b, const tap_window *window) {
    const tap_tensor *x = tap_input(b->node, 0);
    return x->shape.rank <= 4 && tap_dtype_is_float(x->dtype) &&
           window->axes[HEIGHT].dilation == 1 && window->axes[WIDTH].dilation == 1 &&
           !tap_qnn_avoids(b, TAP_PAD_UNEVEN_POOL) && !tap_qnn_avoids(b, TAP_PAD_AVERAGE) &&
           !tap_qnn_avoids(b, TAP_AVERAGE_BY_CONV) && !tap_qnn_avoids(b, TAP_GATHER_POOL_TAPS);
}

static tap_status lower_pool(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_window window = tap_window_of(node);
    tap_expr *x = tap_operand(b, 0);
    if (is_one_op(b, &window)) {
        const tap_expr op = pool_op(node, window.axes[HEIGHT].kernel, window.axes[WIDTH].kernel);
        return tap_emit_output(
            tap_windowed(op, x, &window, tap_qnn_held_shape(tap_output(node, 0))), 0);
    }
    x = pool_box(tap_dtype_is_float(x->dtype) ? x : tap_converted(x, TAP_FLOAT16), &window);
    return tap_emit_output(is_max(node) ? x : correct_average(x, &window), 0);
}

#define POOL refuses_pool, TAP_MOVES_ANYTHING, TAP_CHANNELS_LAST

const tap_lowering tap_pool_lowerings[] = {
    {&tap_op_max_pool, NULL, lower_pool, POOL},
    {&tap_op_global_max_pool, NULL, lower_pool, POOL},
    {&tap_op_average_pool, NULL, lower_pool, POOL},
    {&tap_op_global_average_pool, NULL, lower_pool, POOL},
    {&tap_op_lp_pool, NULL, lower_norm, POOL},
    {&tap_op_global_lp_pool, NULL, lower_norm, POOL},
    {0},
};
