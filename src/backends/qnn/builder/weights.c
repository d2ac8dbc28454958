// Turns any form of weights into float values and quantisation parameters: those that the values
// already fit, or those that they are to be rounded to. Weights that fit no form that HTP takes
// stay in FP16.

#include "backends/qnn/builder/weights.h"

#include <math.h>

#include "backends/qnn/builder/bias.h"
#include "backends/qnn/builder/emit.h"
#include "backends/qnn/builder/lpbq.h"
#include "backends/qnn/passes/qdq.h"
#include "backends/qnn/workarounds/workarounds.h"
#include "ops/quantized/linear.h"
#include "ops/quantized/weights.h"
#include "quant/tiled.h"

typedef struct weights {
    const tap_qnn_filter *filter;
    tap_tensor real_values; // in the filter's shape; without data until they are needed
    tap_qnn_scales quant;   // has no bits if there is none
    tap_block_matrix
        blocks; // has no format unless the weights are stored as, or rounded to, blocks
} weights;

bool tap_qnn_is_weight(const tap_value *value) {
    return !value || tap_is_constant(value) || tap_is_dequantized_constant(value);
}

// The source's elements in the filter's shape, where they lie.
static tap_tensor arranged(const tap_qnn_filter *filter, tap_tensor source) {
    source.shape = filter->shape;
    source.storage.strides = filter->strides;
    return source;
}

// For the ops whose weights have a format of their own.
static tap_status unpack_floats(tap_qnn_builder *b, weights *w) {
    w->real_values = tap_tensor_plain(TAP_FLOAT32, &w->filter->shape);
    TAP_TRY(tap_tensor_allocate(&w->real_values, &b->node_scratch));
    if (w->blocks.format) {
        return tap_dequantize_matrix(&w->blocks, &w->real_values, &b->node_scratch);
    }
    const size_t depth = (size_t)w->real_values.shape.dims[1];
    for (size_t row = 0; row < (size_t)w->real_values.shape.dims[0]; row++) {
        tap_copy_run(tap_tiled_row(tap_input(b->node, 1), row),
                     tap_tensor_run(&w->real_values, row * depth), depth);
    }
    return NULL;
}

// Sets `real_values`, which may have strides.
static tap_status find_floats(tap_qnn_builder *b, weights *w) {
    if (w->real_values.data) {
        return NULL;
    }
    if (b->node->op == &tap_op_tiled_matmul || b->node->op == &tap_op_matmul_nbits) {
        return unpack_floats(b, w);
    }
    TAP_TRY(tap_real_weights(b->node->inputs[1], &b->node_scratch, &w->real_values));
    w->real_values = arranged(w->filter, w->real_values);
    return NULL;
}

// Sets `real_values` as dense float32.
static tap_status load_floats(tap_qnn_builder *b, weights *w) {
    TAP_TRY(find_floats(b, w));
    tap_tensor source = w->real_values;
    source.dtype = TAP_FLOAT32;
    return source.storage.strides ? tap_tensor_clone(&source, &b->node_scratch, &w->real_values)
                                  : NULL;
}

// Allocates the scales. A `block` of 0 means one scale for each channel.
static tap_status make_quant(tap_qnn_builder *b, weights *w, size_t bits, size_t block) {
    const tap_qnn_filter *filter = w->filter;
    const size_t channels = (size_t)filter->shape.dims[filter->channel_axis];
    const size_t blocks = block ? (size_t)filter->shape.dims[filter->depth_axis] / block : 1;
    w->quant = (tap_qnn_scales){.bits = bits,
                                .channel_axis = filter->channel_axis,
                                .depth_axis = filter->depth_axis,
                                .block = block,
                                .count = channels * blocks,
                                .values = TAP_NEW(&b->node_scratch, float, (channels * blocks))};
    TAP_CHECK_ALLOC(w->quant.values);
    return NULL;
}

static bool takes_blocks(const tap_qnn_filter *filter, int64_t block) {
    return filter->depth_axis >= 0 && filter->shape.dims[filter->depth_axis] % block == 0;
}

// Whether HTP takes the weights as integers of these bits when the activations are FP16.
static bool is_whole_matrix(const tap_qnn_builder *b, const tap_qnn_filter *filter, size_t bits) {
    return filter->depth_axis >= 0 &&
           ((size_t)filter->shape.dims[filter->depth_axis] * bits % 32 == 0 ||
            !tap_qnn_avoids(b, TAP_UNPACK_ODD_DEPTH));
}

// Finds each element's scale as the elements go by in order.
typedef struct cursor {
    const weights *of;
    int64_t index[TAP_MAX_RANK];
} cursor;

static float *next_scale(cursor *c) {
    const tap_qnn_scales *quant = &c->of->quant;
    const tap_shape *shape = &c->of->filter->shape;
    size_t at = (size_t)c->index[quant->channel_axis];
    if (quant->block) {
        const size_t blocks = (size_t)shape->dims[quant->depth_axis] / quant->block;
        at = at * blocks + (size_t)c->index[quant->depth_axis] / quant->block;
    }
    tap_index_next(shape, c->index);
    return &quant->values[at];
}

// Whether an axis of the filter is this axis of the source.
static bool is_source_axis(const tap_qnn_filter *filter, int own, const tap_tensor *source,
                           int axis) {
    return own >= 0 && filter->shape.dims[own] == source->shape.dims[axis] &&
           filter->strides[own] == tap_tensor_view(source).strides[axis];
}

static tap_status quant_of_dequantize(tap_qnn_builder *b, weights *w, const tap_node *node) {
    const tap_quantization q = tap_linear_quantization(node);
    const tap_tensor *codes = tap_input(node, 0);
    const tap_qnn_filter *filter = w->filter;
    const bool is_per_tensor = tap_tensor_count(&q.scale) == 1;
    const bool is_blocked = q.block && !is_per_tensor;
    const int axis = is_blocked ? filter->depth_axis : filter->channel_axis;
    const size_t bits = tap_dtype_bits(codes->dtype);
    if (bits > 8 || tap_has_real_zero_points(node) ||
        (!is_per_tensor && !is_source_axis(filter, axis, codes, q.axis)) ||
        (is_blocked && (bits != 4 || !takes_blocks(filter, q.block)))) {
        return NULL;
    }
    TAP_TRY(make_quant(b, w, bits, is_blocked ? (size_t)q.block : 0));
    const size_t channels = (size_t)filter->shape.dims[filter->channel_axis];
    const size_t blocks = w->quant.count / channels;
    const bool is_block_major = is_blocked && q.axis == 0;
    for (size_t i = 0; i < w->quant.count; i++) {
        const size_t at = is_block_major ? i % blocks * channels + i / blocks : i;
        w->quant.values[i] = (float)tap_real_at(&q.scale, is_per_tensor ? 0 : at);
    }
    return NULL;
}

static float middle_code(const tap_block_matrix *m) {
    return (float)(1 << (m->bits - 1));
}

// A block with no scale has steps of zero, so its minimum can serve as its scale.
static tap_status quant_of_float_blocks(tap_qnn_builder *b, weights *w) {
    const tap_block_matrix *m = &w->blocks;
    TAP_TRY(make_quant(b, w, m->bits > 4 ? 8 : 4, m->block_size));
    w->quant.offsets = TAP_NEW(&b->node_scratch, float, w->quant.count);
    TAP_CHECK_ALLOC(w->quant.offsets);
    const size_t blocks = tap_blocks_in_row(m);
    for (size_t i = 0; i < w->quant.count; i++) {
        const tap_block_params params = m->format->params(m, i / blocks, i % blocks);
        const bool has_scale = isnormal(params.scale);
        w->quant.values[i] = has_scale ? params.scale : params.minimum;
        w->quant.offsets[i] =
            has_scale ? middle_code(m) - params.zero_point + params.minimum / params.scale
                      : (float)(params.minimum != 0);
    }
    return NULL;
}

// Older libraries take only symmetric blocks of 4 bits. For others, FP16 is then more accurate than
// one scale for each channel.
static tap_status quant_of_blocks(tap_qnn_builder *b, weights *w, bool is_rounded) {
    const tap_block_matrix *m = &w->blocks;
    const bool is_per_channel = is_rounded && m->block_size == m->depth;
    if (!is_per_channel && (m->bits != 4 || !m->is_symmetric) && b->device->takes_float_blocks &&
        m->block_size % 16 == 0 && takes_blocks(w->filter, (int64_t)m->block_size)) {
        return quant_of_float_blocks(b, w);
    }
    if (!is_per_channel && (m->bits != 4 || !takes_blocks(w->filter, (int64_t)m->block_size))) {
        return NULL;
    }
    TAP_TRY(make_quant(b, w, m->bits, is_per_channel ? 0 : m->block_size));
    const size_t blocks = tap_blocks_in_row(m);
    for (size_t i = 0; i < w->quant.count; i++) {
        w->quant.values[i] = m->format->params(m, i / blocks, i % blocks).scale;
    }
    return NULL;
}

static tap_status find_quant(tap_qnn_builder *b, weights *w) {
    const tap_value *value = b->node->inputs[1];
    const tap_dtype wanted = b->backend->weights;
    tap_weight_scheme scheme = *b->backend->type->weight_scheme;
    scheme.needs_whole_words = tap_qnn_avoids(b, TAP_UNPACK_ODD_DEPTH);
    tap_weight_view view;
    if (tap_stored_blocks(b->node, &w->blocks)) {
        return quant_of_blocks(b, w, false);
    }
    w->blocks.format = NULL;
    if (tap_rounds_weights(b->node, &scheme, wanted, &view)) {
        w->blocks = tap_rounded_matrix(&value->tensor, &view, &scheme, wanted);
        return quant_of_blocks(b, w, true);
    }
    const bool has_codes = w->filter->channel_axis >= 0 && !tap_is_constant(value);
    return has_codes ? quant_of_dequantize(b, w, value->producer) : NULL;
}

// Fills `steps`, one to a byte, unless a code less its zero point is no signed integer of its bits.
static bool unpack_steps(const weights *w, const tap_tensor *steps) {
    const tap_block_matrix *m = &w->blocks;
    const tap_view view = tap_tensor_view(steps);
    const float limit = middle_code(m);
    const size_t blocks = tap_blocks_in_row(m);
    bool fits = true;
    for (size_t i = 0; fits && i < m->rows * blocks; i++) {
        const tap_block_params params = m->format->params(m, i / blocks, i % blocks);
        int8_t *row =
            (int8_t *)steps->data + (int64_t)(i / blocks) * view.strides[w->filter->channel_axis];
        const float zero = w->quant.offsets ? limit : params.zero_point;
        fits = isfinite(params.scale) && (w->quant.offsets || params.minimum == 0) &&
               zero == rintf(zero);
        for (size_t k = i % blocks * m->block_size, end = k + m->block_size; k < end;) {
            uint8_t codes[TAP_CHUNK];
            const size_t count = tap_min_size(TAP_CHUNK, end - k);
            m->format->unpack(m, i / blocks, k, count, &params, codes);
            for (size_t j = 0; fits && j < count; j++) {
                const float step = isnormal(params.scale) ? (float)codes[j] - zero : 0;
                fits = step >= -limit && step < limit;
                row[(int64_t)(k + j) * view.strides[w->filter->depth_axis]] =
                    (int8_t)(fits ? step : 0);
            }
            k += count;
        }
    }
    return fits;
}

// Fills `steps`, one to a byte, unless a weight lies outside the signed range of the bits.
static bool round_to_quant(const weights *w, int8_t *steps) {
    const float limit = (float)(1 << (w->quant.bits - 1));
    const float *real_values = w->real_values.data;
    const size_t count = tap_tensor_count(&w->real_values);
    cursor c = {w};
    for (size_t i = 0; i < count; i++) {
        const float step = rintf(real_values[i] / *next_scale(&c));
        if (!(step >= -limit && step < limit)) {
            return false;
        }
        steps[i] = (int8_t)step;
    }
    return true;
}

// The model's own codes if they are of this type, and as HTP will read them; otherwise NULL.
static const tap_tensor *usable_codes(const tap_value *source, tap_dtype dtype) {
    if (!tap_is_dequantized_constant(source) || tap_input(source->producer, 0)->dtype != dtype) {
        return NULL;
    }
    const tap_tensor *zero_points = tap_optional_input(source->producer, 2);
    for (size_t i = 0; dtype == TAP_INT8 && zero_points && i < tap_tensor_count(zero_points); i++) {
        if (tap_int_at(zero_points, i)) {
            return NULL;
        }
    }
    return tap_input(source->producer, 0);
}

static tap_status copy_codes(tap_qnn_builder *b, const weights *w, const tap_tensor *codes,
                             tap_tensor *held) {
    const tap_tensor source = arranged(w->filter, *codes);
    TAP_TRY(tap_tensor_allocate(held, &b->node_scratch));
    tap_copy_view(&held->shape, tap_tensor_view(&source), tap_tensor_view(held));
    return NULL;
}

// Leaves `value` NULL if the weights do not fit their quantisation.
static tap_status add_on_quant(tap_qnn_builder *b, weights *w, tap_value **value) {
    const tap_tensor *codes = usable_codes(b->node->inputs[1], TAP_INT8);
    for (size_t i = 0; i < w->quant.count; i++) {
        // Such a scale belongs to a channel of zeros.
        codes = isnormal(w->quant.values[i]) ? codes : NULL;
        w->quant.values[i] = isnormal(w->quant.values[i]) ? w->quant.values[i] : 1;
    }
    tap_tensor held = tap_tensor_plain(TAP_FLOAT32, &w->filter->shape);
    held.storage = (tap_storage){TAP_INT8, .scale = 1};
    if (codes) {
        TAP_TRY(copy_codes(b, w, codes, &held));
        return tap_qnn_static(b, "weights", &held, &w->quant, value);
    }
    TAP_TRY(w->blocks.format ? NULL : load_floats(b, w));
    TAP_TRY(tap_tensor_allocate(&held, &b->node_scratch));
    const bool fits = w->blocks.format ? unpack_steps(w, &held) : round_to_quant(w, held.data);
    return fits ? tap_qnn_static(b, "weights", &held, &w->quant, value) : NULL;
}

// With one scale and zero point.
static tap_status add_encoded(tap_qnn_builder *b, weights *w, tap_value **value) {
    const tap_value *source = b->node->inputs[1];
    const tap_tensor *codes = usable_codes(source, TAP_UINT8);
    w->quant.bits = 0;
    if (!codes) {
        TAP_TRY(find_floats(b, w));
        return tap_qnn_static_in(b, "weights", &w->real_values, source->tensor.storage, value);
    }
    tap_tensor held = tap_tensor_plain(TAP_FLOAT32, &w->filter->shape);
    held.storage = source->tensor.storage;
    TAP_TRY(copy_codes(b, w, codes, &held));
    return tap_qnn_static(b, "weights", &held, NULL, value);
}

tap_status tap_qnn_set_weights(const tap_expr *x, const tap_qnn_filter *filter, tap_value *bias,
                               tap_expr *op) {
    tap_qnn_builder *b = x->builder;
    weights w = {filter};
    TAP_TRY(find_quant(b, &w));
    const tap_value *source = b->node->inputs[1];
    bool may_be_fixed = tap_is_fixed_point(x) && tap_is_fixed_point(op) &&
                        tap_qnn_is_weight(bias) && !tap_qnn_avoids(b, TAP_CONV_IN_FLOATS) &&
                        !tap_qnn_avoids(b, TAP_PRODUCT_IN_FLOATS);
    if (may_be_fixed && w.quant.block) {
        TAP_TRY(tap_qnn_find_lpbq(b, &filter->shape, &w.quant));
        may_be_fixed = w.quant.multiples;
    }
    tap_value *values[] = {NULL, bias};
    if (may_be_fixed && source->tensor.storage.dtype == TAP_UINT8 && tap_qnn_is_encoded(source)) {
        TAP_TRY(add_encoded(b, &w, values));
    } else if (w.quant.bits && (may_be_fixed || is_whole_matrix(b, filter, w.quant.bits))) {
        TAP_TRY(add_on_quant(b, &w, values));
    }
    op->needs_floats = !may_be_fixed || !values[0];
    if (!values[0]) {
        TAP_TRY(find_floats(b, &w));
        TAP_TRY(
            tap_qnn_static_in(b, "weights", &w.real_values, (tap_storage){TAP_FLOAT16}, values));
    }
    TAP_TRY(bias && tap_qnn_is_weight(bias)
                ? tap_qnn_add_bias(x, &w.quant, op->needs_floats, values)
                : NULL);
    op->inputs[1] = tap_expr_of(b, values[0]);
    op->inputs[2] = tap_expr_of(b, values[1]);
    if (bias) {
        op->inputs[2] =
            tap_viewed(op->inputs[2], (tap_shape){1, {(int64_t)tap_tensor_count(&bias->tensor)}});
    }
    return NULL;
}
