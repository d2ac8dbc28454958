#include "ops/quantized/quantization.h"

#include <math.h>
#include <string.h>

// The views of a conversion, and the runs of one of its rows.
enum { CODES, REAL_VALUES, SCALE, ZERO_POINT, VIEWS };

typedef void convert_row(const tap_run *runs, size_t count, const tap_quantization *q);

static tap_tensor parameter(const tap_tensor *given, const float *absent) {
    if (!given) {
        tap_tensor scalar = tap_tensor_plain(TAP_FLOAT32, &(tap_shape){0});
        scalar.data = (void *)absent;
        return scalar;
    }
    tap_tensor copy = *given;
    if (tap_tensor_count(given) == 1) {
        copy.shape.rank = 0;
    }
    return copy;
}

tap_quantization tap_quantization_of(const tap_tensor *scale, const tap_tensor *zero_point) {
    static const float one = 1;
    static const float zero = 0;
    return (tap_quantization){.scale = parameter(scale, &one),
                              .zero_point = parameter(zero_point, &zero),
                              .precision = TAP_FLOAT32};
}

void tap_align_vector(tap_tensor *tensor, int axes_after) {
    if (tensor->shape.rank == 1) {
        while (tensor->shape.rank <= axes_after) {
            tensor->shape.dims[tensor->shape.rank++] = 1;
        }
    }
}

void tap_quantize_along(tap_quantization *q, int axis, int64_t block, int rank) {
    if (q->scale.shape.rank > 0) {
        q->axis = axis;
        q->block = block;
        tap_align_vector(&q->scale, rank - 1 - axis);
        tap_align_vector(&q->zero_point, rank - 1 - axis);
    }
}

// Loads a scale or a zero point, which is usually the same all along a row.
static void load_parameter(tap_run run, size_t count, double *values) {
    const size_t distinct = run.stride ? count : 1;
    tap_load_doubles(run, distinct, values);
    for (size_t i = distinct; i < count; i++) {
        values[i] = values[0];
    }
}

static void round_to(tap_dtype dtype, size_t count, double *values) {
    double narrowed[TAP_CHUNK];
    const tap_run run = {dtype, narrowed, 0, 1};
    tap_store_doubles(run, count, values);
    tap_load_doubles(run, count, values);
}

static void quantize_row(const tap_run *runs, size_t count, const tap_quantization *q) {
    const double lowest = tap_dtype_lowest(runs[CODES].dtype);
    const double highest = tap_dtype_highest(runs[CODES].dtype);
    const bool are_floats = tap_dtype_is_float(runs[CODES].dtype);
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        double scales[TAP_CHUNK];
        double zero_points[TAP_CHUNK];
        tap_load_doubles(tap_run_advance(runs[REAL_VALUES], done), length, values);
        load_parameter(tap_run_advance(runs[SCALE], done), length, scales);
        load_parameter(tap_run_advance(runs[ZERO_POINT], done), length, zero_points);
        round_to(q->precision, length, values);
        round_to(q->precision, length, scales);
        for (size_t i = 0; i < length; i++) {
            values[i] /= scales[i];
        }
        round_to(q->precision, length, values);
        for (size_t i = 0; i < length; i++) {
            const double code = (are_floats ? values[i] : rint(values[i])) + zero_points[i];
            const double capped = code > highest ? highest : code;
            values[i] = are_floats && (q->overflows || isnan(code)) ? code
                        : capped > lowest                           ? capped
                                                                    : lowest;
        }
        tap_store_doubles(tap_run_advance(runs[CODES], done), length, values);
    }
}

// Weights are dequantised at every call, so their usual form has a loop that compilers vectorise.
// Returns how many elements it has done.
static size_t dequantize_bytes(const tap_run *runs, size_t count) {
    enum { LANES = 16 };
    if ((runs[CODES].dtype != TAP_INT8 && runs[CODES].dtype != TAP_UINT8) ||
        runs[REAL_VALUES].dtype != TAP_FLOAT32 || runs[CODES].stride != 1 ||
        runs[REAL_VALUES].stride != 1 || runs[SCALE].stride || runs[ZERO_POINT].stride) {
        return 0;
    }
    double scale = 0;
    double zero_point = 0;
    tap_load_doubles(runs[SCALE], 1, &scale);
    tap_load_doubles(runs[ZERO_POINT], 1, &zero_point);
    // Flipping the top bit of a signed byte adds 128, and lets it be read as unsigned.
    const uint8_t flip = runs[CODES].dtype == TAP_INT8 ? 128 : 0;
    const float offset = (float)(zero_point + flip);
    const uint8_t *codes = (const uint8_t *)runs[CODES].data + runs[CODES].offset;
    char *real_values =
        (char *)runs[REAL_VALUES].data + runs[REAL_VALUES].offset * (int64_t)sizeof(float);
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) {
        float values[LANES];
        for (size_t i = 0; i < LANES; i++) {
            values[i] = ((float)(codes[done + i] ^ flip) - offset) * (float)scale;
        }
        memcpy(real_values + done * sizeof(float), values, sizeof values);
    }
    return done;
}

static void dequantize_row(const tap_run *runs, size_t count, const tap_quantization *q) {
    (void)q;
    for (size_t done = dequantize_bytes(runs, count); done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        double scales[TAP_CHUNK];
        double zero_points[TAP_CHUNK];
        tap_load_doubles(tap_run_advance(runs[CODES], done), length, values);
        load_parameter(tap_run_advance(runs[SCALE], done), length, scales);
        load_parameter(tap_run_advance(runs[ZERO_POINT], done), length, zero_points);
        for (size_t i = 0; i < length; i++) {
            values[i] = (float)(values[i] - zero_points[i]) * (float)scales[i];
        }
        tap_store_doubles(tap_run_advance(runs[REAL_VALUES], done), length, values);
    }
}

static void convert_views(const tap_shape *shape, const tap_view *views, const tap_quantization *q,
                          convert_row *convert) {
    tap_walk walk;
    tap_walk_init(&walk, shape, views, VIEWS);
    for (size_t row = 0; row < walk.rows; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&walk, row, runs);
        convert(runs, walk.length, q);
    }
}

// A tensor indexed as [outer, block, place in the block, inner]. One block spans `step` places
// along its axis: 1 for a scale or a zero point, which then does not move within the block.
static tap_view blocked_view(const tap_tensor *tensor, int axis, int64_t step) {
    tap_view view = {.dtype = tensor->dtype, .data = tensor->data};
    if (tensor->shape.rank > 0) {
        const tap_lanes lanes = tap_lanes_of(&tensor->shape, axis, axis + 1);
        const int64_t inner = (int64_t)lanes.inner;
        view.strides[0] = (int64_t)lanes.extent * inner;
        view.strides[1] = step * inner;
        view.strides[2] = step > 1 ? inner : 0;
        view.strides[3] = 1;
    }
    return view;
}

static void convert_blocks(const tap_tensor *codes, const tap_tensor *real_values,
                           const tap_quantization *q, convert_row *convert) {
    const tap_lanes lanes = tap_lanes_of(&codes->shape, q->axis, q->axis + 1);
    const int64_t extent = (int64_t)lanes.extent;
    const int64_t block = tap_clamp(extent, 1, q->block);
    tap_view views[VIEWS] = {
        [CODES] = blocked_view(codes, q->axis, block),
        [REAL_VALUES] = blocked_view(real_values, q->axis, block),
        [SCALE] = blocked_view(&q->scale, q->axis, 1),
        [ZERO_POINT] = blocked_view(&q->zero_point, q->axis, 1),
    };
    const int64_t outer = (int64_t)lanes.outer;
    const int64_t inner = (int64_t)lanes.inner;
    convert_views(&(tap_shape){4, {outer, extent / block, block, inner}}, views, q, convert);
    // The last block may be short.
    for (size_t v = 0; v < VIEWS; v++) {
        views[v].offset = extent / block * views[v].strides[1];
    }
    convert_views(&(tap_shape){4, {outer, 1, extent % block, inner}}, views, q, convert);
}

static void convert_all(const tap_tensor *codes, const tap_tensor *real_values,
                        const tap_quantization *q, convert_row *convert) {
    if (q->block) {
        convert_blocks(codes, real_values, q, convert);
        return;
    }
    const tap_view views[VIEWS] = {
        [CODES] = tap_tensor_view(codes),
        [REAL_VALUES] = tap_tensor_view(real_values),
        [SCALE] = tap_tensor_broadcast(&q->scale, &codes->shape),
        [ZERO_POINT] = tap_tensor_broadcast(&q->zero_point, &codes->shape),
    };
    convert_views(&codes->shape, views, q, convert);
}

void tap_quantize(const tap_tensor *real_values, const tap_quantization *q,
                  const tap_tensor *codes) {
    convert_all(codes, real_values, q, quantize_row);
}

void tap_dequantize(const tap_tensor *codes, const tap_quantization *q,
                    const tap_tensor *real_values) {
    convert_all(codes, real_values, q, dequantize_row);
}

void tap_choose_quantization(const tap_tensor *real_values, const tap_tensor *scale,
                             const tap_tensor *zero_point) {
    const size_t count = tap_tensor_count(real_values);
    double least = 0;
    double most = 0;
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        tap_load_doubles(tap_tensor_run(real_values, done), length, values);
        for (size_t i = 0; i < length; i++) {
            least = values[i] < least ? values[i] : least;
            most = values[i] > most ? values[i] : most;
        }
    }
    const float step = least == most ? 1 : ((float)most - (float)least) / UINT8_MAX;
    tap_set_real(scale, 0, step);
    tap_set_real(zero_point, 0, rintf(fminf(fmaxf((float)-least / step, 0), UINT8_MAX)));
}
