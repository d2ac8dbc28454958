// Pools. One that HTP lacks or gets wrong is built from pools that have no padding.

#include <math.h>

#include "backends/qnn/compose/algebra.h"
#include "backends/qnn/compose/along.h"
#include "backends/qnn/compose/moves.h"
#include "backends/qnn/compose/window.h"
#include "backends/qnn/lowering.h"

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
static tap_qnn_op pool_op(const tap_node *node, int64_t height, int64_t width) {
    const tap_window_params *params = node->params;
    tap_qnn_op op = {is_max(node) ? "PoolMax2d" : "PoolAvg2d"};
    op.params[2] = tap_qnn_pair("filter_size", height, width);
    if (!is_max(node)) {
        op.params[3] = TAP_QNN_SCALAR("count_pad_for_edges", TAP_BOOL, params->count_include_pad);
    }
    return op;
}

// Rewrites one axis of the input, and `axis` with it, so that it needs no padding or dilation.
static tap_status spell_out(tap_chain *chain, int at, tap_window_axis *axis) {
    const double filler = is_max(chain->builder->node) ? tap_dtype_lowest(TAP_FLOAT16) : 0;
    const int64_t after = tap_max(axis->pad_after + tap_window_overhang(axis), 0);
    const int64_t end = axis->pad_before + axis->input;
    TAP_TRY(tap_chain_pad(chain, at, axis->pad_before, after, filler));
    // HTP would fold a bare Pad back into the pool.
    tap_value *padding = NULL;
    TAP_TRY(
        tap_qnn_filled(chain->builder, "padding", chain->dtype, &(tap_shape){0}, filler, &padding));
    TAP_TRY(tap_chain_fill_outside(chain, at, axis->pad_before, end, padding));
    const bool is_fragile =
        tap_is_fragile_pool_axis(axis) && tap_qnn_avoids(chain->builder, TAP_GATHER_POOL_TAPS);
    if (axis->dilation == 1 && !is_fragile) {
        return NULL;
    }
    const int64_t count = axis->output * axis->kernel;
    int64_t *taps = TAP_NEW(&chain->builder->scratch, int64_t, (size_t)count);
    TAP_CHECK_ALLOC(taps);
    for (int64_t i = 0; i < count; i++) {
        taps[i] = axis->pad_before + tap_window_source(axis, i / axis->kernel, i % axis->kernel);
    }
    axis->stride = axis->kernel;
    return tap_chain_take(chain, at, taps, count);
}

// Pools the result so far as `images` of `h.input` by `w.input`, channels last.
static tap_status pool_plane(tap_chain *chain, int64_t images, tap_window_axis h,
                             tap_window_axis w) {
    const int64_t channels = tap_input(chain->builder->node, 0)->shape.dims[1];
    chain->shape = (tap_shape){4, {images, h.input, w.input, channels}};
    TAP_TRY(spell_out(chain, 1, &h));
    TAP_TRY(spell_out(chain, 2, &w));
    tap_qnn_builder *b = chain->builder;
    tap_qnn_op op = pool_op(b->node, h.kernel, w.kernel);
    if (tap_qnn_avoids(b, TAP_AVERAGE_BY_CONV)) {
        const tap_shape filter = {4, {h.kernel, w.kernel, 1, channels}};
        op = (tap_qnn_op){channels > 1 ? "DepthWiseConv2d" : "Conv2d",
                          .params[2] = tap_qnn_pair("dilation", 1, 1)};
        TAP_TRY(tap_qnn_filled(b, "shares", TAP_FLOAT32, &filter, 1 / (double)(h.kernel * w.kernel),
                               &op.inputs[1]));
    }
    op.params[0] = tap_qnn_pair("stride", h.stride, w.stride);
    op.params[1] = (tap_qnn_param){"pad_amount", TAP_UINT32, {2, {2, 2}}};
    return tap_chain_add(chain, &op, (tap_shape){4, {images, h.output, w.output, channels}});
}

// How many taps along one axis an average divides by.
static int64_t counted_taps(const tap_window_axis *axis, int64_t position, bool counts_padding) {
    const int64_t begin = counts_padding ? -axis->pad_before : 0;
    const int64_t end = axis->input + (counts_padding ? axis->pad_after : 0);
    return tap_window_taps_before(axis, position, end) -
           tap_window_taps_before(axis, position, begin);
}

// Turns averages over whole windows into averages over the taps that count.
static tap_status correct_average(tap_chain *chain, const tap_window *window) {
    const tap_window_params *params = chain->builder->node->params;
    const tap_shape *y = &tap_output(chain->builder->node, 0)->shape;
    const int64_t rows = window->axes[DEPTH].output * window->axes[HEIGHT].output;
    const tap_shape plane = {4, {1, rows, window->axes[WIDTH].output, 1}};
    tap_value *factors = NULL;
    TAP_TRY(tap_qnn_filled(chain->builder, "factors", TAP_FLOAT32, &plane, 1, &factors));
    bool is_needed = false;
    for (size_t position = 0; position < window->output_size; position++) {
        int64_t at[TAP_WINDOW_AXES];
        tap_window_locate(window, position, at);
        int64_t count = 1;
        for (int a = 0; a < TAP_WINDOW_AXES; a++) {
            count *= counted_taps(&window->axes[a], at[a], params->count_include_pad);
        }
        is_needed |= (size_t)count != window->kernel_size;
        tap_set_real(&factors->tensor, position, (double)window->kernel_size / (double)count);
    }
    chain->shape = (tap_shape){4, {y->dims[0], rows, plane.dims[2], y->dims[1]}};
    return is_needed ? tap_chain_apply(chain, "ElementWiseMultiply", factors) : NULL;
}

// A maximum or a mean over a box is one over its planes and then one over its depth.
static tap_status pool_box(tap_chain *chain, const tap_window *window) {
    const tap_shape *x = &tap_input(chain->builder->node, 0)->shape;
    const tap_window_axis *axes = window->axes;
    TAP_TRY(pool_plane(chain, x->dims[0] * axes[DEPTH].input, axes[HEIGHT], axes[WIDTH]));
    if (x->rank < 5) {
        return NULL;
    }
    const int64_t area = axes[HEIGHT].output * axes[WIDTH].output;
    const tap_window_axis kept = {area, area, .kernel = 1, .stride = 1, .dilation = 1};
    return pool_plane(chain, x->dims[0], axes[DEPTH], kept);
}

// Each channel is first divided by its largest magnitude, which keeps the powers in range.
static tap_status lower_norm(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const double p = (double)((const tap_window_params *)b->node->params)->p;
    const tap_window window = tap_window_of(b->node);
    const int64_t *x = tap_input(b->node, 0)->shape.dims;
    tap_term *planes =
        tap_viewed(tap_operand(b, 0), (tap_shape){3, {x[0], (int64_t)window.input_size, x[1]}});
    tap_term *unit = tap_unit_of(planes, 1U << 1);
    tap_value *scaled = NULL;
    tap_value *factors = NULL;
    TAP_TRY(tap_term_value(tap_magnitude(tap_over(planes, unit)), &scaled));
    TAP_TRY(tap_term_value(unit, &factors));

    tap_chain chain = tap_chain_from(b, scaled);
    TAP_TRY(tap_chain_apply_number(&chain, "ElementWisePower", p));
    TAP_TRY(pool_box(&chain, &window));
    TAP_TRY(tap_chain_apply_number(&chain, "ElementWisePower", 1 / p));
    // After the root, where it cannot overflow.
    TAP_TRY(tap_chain_apply_number(&chain, "ElementWiseMultiply",
                                   pow((double)window.kernel_size, 1 / p)));
    chain.shape = (tap_shape){3, {x[0], (int64_t)window.output_size, x[1]}};
    TAP_TRY(tap_chain_apply(&chain, "ElementWiseMultiply", factors));
    return tap_chain_end(&chain, b->node->outputs[0]);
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
    if (is_one_op(b, &window)) {
        tap_qnn_op op = pool_op(node, window.axes[HEIGHT].kernel, window.axes[WIDTH].kernel);
        op.inputs[0] = node->inputs[0];
        op.output = node->outputs[0];
        return tap_qnn_add_windowed(b, &window, &op);
    }
    tap_chain chain = tap_chain_from(b, node->inputs[0]);
    TAP_TRY(tap_chain_cast(&chain, TAP_FLOAT16));
    TAP_TRY(pool_box(&chain, &window));
    if (!is_max(node)) {
        TAP_TRY(correct_average(&chain, &window));
    }
    return tap_chain_end(&chain, node->outputs[0]);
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
