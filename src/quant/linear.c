#include "quant/linear.h"

static size_t channels_of(const tap_block_matrix *m) {
    return (size_t)m->data->shape.dims[1];
}

// What makes a code unsigned.
static int offset_of(const tap_block_matrix *m) {
    return -(int)tap_dtype_lowest(m->data->dtype);
}

static tap_block_params find_params(const tap_block_matrix *m, size_t row, size_t block) {
    const tap_shape *each = &m->scales->shape;
    size_t at = tap_shape_count(each) > 1 ? row : 0;
    if (each->rank > 1) {
        const size_t channels = channels_of(m);
        const size_t blocks = (size_t)each->dims[1];
        const size_t first = block * m->block_size;
        at = (row * blocks + first % channels / (channels / blocks)) * (m->depth / channels) +
             first / channels;
    }
    const double scale = tap_real_at(m->scales, at);
    const double zero_point = (m->zero_points ? tap_real_at(m->zero_points, at) : 0) + offset_of(m);
    const double middle = 1 << (m->bits - 1);
    if (m->zero_points && tap_dtype_is_float(m->zero_points->dtype)) {
        return (tap_block_params){(float)scale, (float)middle,
                                  (float)((middle - zero_point) * scale)};
    }
    return (tap_block_params){(float)scale, (float)zero_point};
}

static void unpack(const tap_block_matrix *m, size_t row, size_t first, size_t count,
                   const tap_block_params *params, uint8_t *codes) {
    (void)params;
    const size_t channels = channels_of(m);
    const size_t taps = m->depth / channels;
    const uint8_t *bytes = m->data->data;
    const int flip = offset_of(m);
    size_t tap = first / channels;
    for (size_t i = 0, channel = first % channels; i < count; i++) {
        const size_t at = row * m->depth + channel * taps + tap;
        codes[i] = (uint8_t)((m->bits == 8 ? bytes[at] : bytes[at / 2] >> at % 2 * 4 & 15) ^ flip);
        if (++channel == channels) {
            channel = 0;
            tap++;
        }
    }
}

tap_block_matrix tap_linear_matrix(const tap_tensor *codes, const tap_tensor *scales,
                                   const tap_tensor *zero_points, size_t block_size) {
    static const tap_block_format format = {find_params, unpack};
    const size_t depth = tap_shape_span(&codes->shape, 1, codes->shape.rank);
    return (tap_block_matrix){
        .format = &format,
        .rows = (size_t)codes->shape.dims[0],
        .depth = depth,
        .block_size = scales->shape.rank > 1 ? block_size : tap_round_up(depth, block_size),
        .bits = tap_dtype_bits(codes->dtype),
        .is_symmetric = !zero_points && tap_dtype_lowest(codes->dtype) < 0,
        .has_minimums = zero_points && tap_dtype_is_float(zero_points->dtype),
        .data = codes,
        .scales = scales,
        .zero_points = zero_points,
    };
}
