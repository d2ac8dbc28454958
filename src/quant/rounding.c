#include "quant/rounding.h"

#include <math.h>

enum { COLUMNS, DEPTH, COLUMN_STRIDE, DEPTH_STRIDE, HAS_SIGNED_SCALES };

// The weights from `first` of a row, as far as the end of their tap.
static tap_run run_at(const tap_block_matrix *m, const tap_tensor *tensor, size_t row, size_t first,
                      size_t *length) {
    const size_t *view = m->layout;
    const size_t k = first % view[DEPTH];
    tap_run run = tap_tensor_run(tensor, row / view[COLUMNS] * view[COLUMNS] * m->depth +
                                             row % view[COLUMNS] * view[COLUMN_STRIDE] +
                                             k * view[DEPTH_STRIDE] + first / view[DEPTH]);
    run.stride = (int64_t)view[DEPTH_STRIDE];
    *length = view[DEPTH] - k;
    return run;
}

static void load(const tap_block_matrix *m, size_t row, size_t first, size_t count,
                 float *weights) {
    for (size_t done = 0, length = 0; done < count; done += length) {
        const tap_run run = run_at(m, m->data, row, first + done, &length);
        length = tap_min_size(length, count - done);
        tap_copy_run(run, (tap_run){TAP_FLOAT32, weights + done, 0, 1}, length);
    }
}

static tap_block_params choose_params(const tap_block_matrix *m, size_t row, size_t block) {
    const size_t end = tap_min_size((block + 1) * m->block_size, m->depth);
    float extreme = 0;
    for (size_t first = block * m->block_size; first < end; first += TAP_CHUNK) {
        float weights[TAP_CHUNK];
        const size_t count = tap_min_size(TAP_CHUNK, end - first);
        load(m, row, first, count, weights);
        for (size_t i = 0; i < count; i++) {
            extreme =
                fabsf(weights[i]) > fabsf(extreme) || isnan(weights[i]) ? weights[i] : extreme;
        }
    }
    const float middle = (float)(1 << (m->bits - 1));
    return (tap_block_params){
        m->layout[HAS_SIGNED_SCALES] ? extreme / -middle : fabsf(extreme) / (middle - 1), middle};
}

static void round_codes(const tap_block_matrix *m, size_t row, size_t first, size_t count,
                        const tap_block_params *params, uint8_t *codes) {
    const float middle = params->zero_point;
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        float weights[TAP_CHUNK];
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        load(m, row, first + done, length, weights);
        for (size_t i = 0; i < length; i++) {
            const float steps = weights[i] / params->scale;
            // Adding a half makes truncation round to nearest. NaN comes from a block of zeros.
            const float code = steps >= -middle - 1 ? steps + middle + 0.5F : middle;
            codes[done + i] = (uint8_t)fminf(code, 2 * middle - 1);
        }
    }
}

tap_block_matrix tap_rounded_matrix(const tap_tensor *weights, const tap_weight_view *view,
                                    const tap_weight_scheme *scheme, tap_dtype dtype) {
    static const tap_block_format format = {choose_params, round_codes};
    const size_t depth = view->taps * view->depth;
    const bool has_blocks =
        !scheme->has_few_blocks || (dtype == TAP_INT4 && depth % TAP_WEIGHT_BLOCK == 0);
    return (tap_block_matrix){
        .format = &format,
        .rows = view->matrices * view->columns,
        .depth = depth,
        .block_size = has_blocks ? TAP_WEIGHT_BLOCK : depth,
        .bits = tap_dtype_bits(dtype),
        .is_symmetric = true,
        .data = weights,
        .layout = {view->columns, view->depth, view->column_stride, view->depth_stride,
                   scheme->has_signed_scales},
    };
}

tap_status tap_store_rounded(const tap_block_matrix *rounded, const tap_tensor *real_values,
                             tap_arena *scratch) {
    double *weights = TAP_NEW(scratch, double, rounded->depth);
    TAP_CHECK_ALLOC(weights);
    for (size_t row = 0; row < rounded->rows; row++) {
        tap_dequantize_row(rounded, row, weights);
        for (size_t first = 0, length = 0; first < rounded->depth; first += length) {
            const tap_run run = run_at(rounded, real_values, row, first, &length);
            tap_store_doubles(run, length, weights + first);
        }
    }
    return NULL;
}
