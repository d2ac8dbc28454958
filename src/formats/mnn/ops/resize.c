// Interp. It is ONNX's Resize where the two agree, and otherwise a sum of gathered lines.

#include "formats/mnn/data.h"

// The slots of Interp. Each pair has the width first.
enum { SCALE = 0, SIZE = 2, FILTER = 4, ALIGNS_CORNERS, HAS_HALF_PIXELS, MAPPING = 10 };
enum { FLOOR = 1, LINEAR, CUBIC, NEAREST };
enum { NOT_SET, CORNERS, HALF_PIXELS, PYTORCH_HALF_PIXELS, ASYMMETRIC, TENSORFLOW_HALF_PIXELS };

typedef struct resizing {
    int32_t filter;
    int8_t mapping;
    int64_t axes;          // the spatial ones
    tap_mnn_value *sizes;  // of those, in the result
    tap_mnn_value *scales; // NULL unless they, and not the sizes, give the ratios
} resizing;

static tap_mnn_value *real(tap_mnn_emitter *e, double number) {
    return tap_mnn_number(e, TAP_FLOAT32, number);
}

static tap_mnn_value *scale_sizes(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *scales) {
    tap_mnn_value *sizes = tap_mnn_cast(e, tap_mnn_sizes(e, x, 2, TAP_MAX_RANK), TAP_FLOAT32);
    return APPLY_WITH(e, cast, WITH(AN_INT("to", TAP_INT64)), APPLY(e, mul, sizes, scales));
}

static void find_sizes(tap_mnn_emitter *e, const tap_mnn_op *op, tap_mnn_value *x, resizing *r) {
    tap_mnn_value *given = tap_mnn_flat(e, tap_mnn_input(op, 1));
    const int64_t sizes[] = {tap_table_int(op->params, SIZE + 1, 0),
                             tap_table_int(op->params, SIZE, 0)};
    if (given && tap_mnn_count(given) == 2) {
        r->sizes = tap_mnn_list(e, given);
    } else if (given) {
        const int64_t start = -r->axes - (op->format == TAP_MNN_NHWC);
        given = tap_mnn_slice(e, given, 0, start, op->format == TAP_MNN_NHWC ? -1 : INT32_MAX);
        const bool has_scales = tap_dtype_is_float(tap_mnn_dtype(given));
        r->sizes = has_scales ? scale_sizes(e, x, given) : tap_mnn_list(e, given);
        r->scales = has_scales && r->mapping != CORNERS ? given : NULL;
    } else if (sizes[0] && sizes[1]) {
        r->sizes = tap_mnn_ints(e, (tap_ints){sizes, (size_t)r->axes});
    } else {
        tap_mnn_value *scales =
            JOINED(e, 0, tap_mnn_flat(e, real(e, tap_table_float(op->params, SCALE + 1, 0))),
                   tap_mnn_flat(e, real(e, tap_table_float(op->params, SCALE, 0))));
        r->sizes = scale_sizes(e, x, tap_mnn_slice(e, scales, 0, 0, r->axes));
    }
}

static tap_mnn_value *entry(tap_mnn_emitter *e, tap_mnn_value *list, int64_t index) {
    return tap_mnn_cast(e, APPLY(e, gather, list, tap_mnn_number(e, TAP_INT64, (double)index)),
                        TAP_FLOAT32);
}

// Where each line of the result lies in an input of `length` lines.
static tap_mnn_value *coordinates(tap_mnn_emitter *e, const resizing *r, int64_t axis,
                                  tap_mnn_value *length) {
    tap_mnn_value *one = real(e, 1);
    tap_mnn_value *half = real(e, 0.5);
    tap_mnn_value *count = entry(e, r->sizes, axis);
    tap_mnn_value *at = APPLY(e, range, real(e, 0), count, one);
    if (r->mapping == CORNERS) {
        tap_mnn_value *steps = APPLY(e, max, APPLY(e, sub, count, one), one);
        return APPLY(e, mul, at, APPLY(e, div, APPLY(e, sub, length, one), steps));
    }
    tap_mnn_value *ratio =
        r->scales ? APPLY(e, reciprocal, entry(e, r->scales, axis)) : APPLY(e, div, length, count);
    at = APPLY(e, mul, at, ratio);
    if (r->mapping == ASYMMETRIC) {
        return at;
    }
    at = APPLY(e, add, at,
               APPLY(e, mul, half,
                     r->mapping == TENSORFLOW_HALF_PIXELS ? ratio : APPLY(e, sub, ratio, one)));
    return r->mapping == PYTORCH_HALF_PIXELS
               ? APPLY(e, where, APPLY(e, greater, count, one), at, real(e, 0))
               : at;
}

// Keys's kernel with A = -0.75, for a distance that is at most 1, or else from 1 to 2.
static tap_mnn_value *cubic_weight(tap_mnn_emitter *e, tap_mnn_value *distance, bool is_near) {
    static const double coefficients[2][4] = {{-0.75, 3.75, -6, 3}, {1.25, -2.25, 0, 1}};
    tap_mnn_value *weight = real(e, coefficients[is_near][0]);
    for (size_t i = 1; i < 4; i++) {
        weight = APPLY(e, add, APPLY(e, mul, weight, distance), real(e, coefficients[is_near][i]));
    }
    return weight;
}

static tap_mnn_value *resize_axis(tap_mnn_emitter *e, const resizing *r, tap_mnn_value *x,
                                  int64_t axis) {
    tap_mnn_value *length = entry(e, APPLY(e, shape, x), 2 + axis);
    tap_mnn_value *at = coordinates(e, r, axis, length);
    tap_mnn_value *below =
        APPLY(e, floor, r->filter == NEAREST ? APPLY(e, add, at, real(e, 0.499)) : at);
    tap_mnn_value *fraction = APPLY(e, sub, at, below);
    // MNN's cubic filter truncates, and so is one line off before the first.
    below = r->filter == CUBIC ? APPLY(e, max, below, real(e, 0)) : below;
    const int last = r->filter == CUBIC ? 2 : r->filter == LINEAR;
    tap_mnn_value *y = NULL;
    for (int tap = r->filter == CUBIC ? -1 : 0; tap <= last; tap++) {
        tap_mnn_value *line =
            APPLY(e, min, APPLY(e, max, APPLY(e, add, below, real(e, tap)), real(e, 0)),
                  APPLY(e, sub, length, real(e, 1)));
        tap_mnn_value *term = APPLY_WITH(e, gather, WITH(AN_INT("axis", 2 + axis)), x,
                                         tap_mnn_cast(e, line, TAP_INT32));
        if (last) {
            tap_mnn_value *distance = APPLY(e, abs, APPLY(e, sub, fraction, real(e, tap)));
            tap_mnn_value *weight = r->filter == CUBIC
                                        ? cubic_weight(e, distance, tap == 0 || tap == 1)
                                        : APPLY(e, sub, real(e, 1), distance);
            weight = APPLY(e, reshape, weight, tap_mnn_with_ones(e, NUMBERS(e, -1), x, 2 + axis));
            term = APPLY(e, mul, term, weight);
        }
        y = y ? APPLY(e, add, y, term) : term;
    }
    return y;
}

static tap_mnn_value *resize_as_onnx(tap_mnn_emitter *e, const resizing *r, tap_mnn_value *x) {
    static const char *const mappings[] = {NULL, "align_corners", "half_pixel",
                                           "pytorch_half_pixel", "asymmetric"};
    const tap_mnn_attributes how =
        WITH(A_STRING("mode", r->filter == LINEAR ? "linear" : "nearest"),
             A_STRING("nearest_mode", "floor"),
             A_STRING("coordinate_transformation_mode", mappings[r->mapping]));
    if (r->scales) {
        tap_mnn_value *ones = APPLY(e, expand, real(e, 1), NUMBERS(e, 2));
        return APPLY_WITH(e, resize, how, x, NULL, JOINED(e, 0, ones, r->scales));
    }
    return APPLY_WITH(e, resize, how, x, NULL, NULL,
                      JOINED(e, 0, tap_mnn_sizes(e, x, 0, 2), r->sizes));
}

static tap_status interp(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *x = tap_mnn_image(e, op);
    resizing r = {tap_table_int(op->params, FILTER, 0),
                  tap_table_byte(op->params, MAPPING, NOT_SET), tap_mnn_rank(x) == 3 ? 1 : 2};
    if (r.filter < FLOOR || r.filter > NEAREST || r.mapping < 0 ||
        r.mapping > TENSORFLOW_HALF_PIXELS) {
        return TAP_MNN_LACKS("filter %d with coordinate mode %d", (int)r.filter, r.mapping);
    }
    find_sizes(e, op, x, &r);
    if (r.mapping == NOT_SET) {
        r.mapping =
            tap_table_byte(op->params, ALIGNS_CORNERS, 0) && !r.scales ? CORNERS : ASYMMETRIC;
        if (tap_table_byte(op->params, HAS_HALF_PIXELS, 0) && r.filter != FLOOR) {
            r.mapping = HALF_PIXELS;
        }
    }
    if (r.filter <= LINEAR && r.mapping != TENSORFLOW_HALF_PIXELS) {
        return tap_mnn_give_image(e, op, resize_as_onnx(e, &r, x));
    }
    for (int64_t axis = 0; axis < r.axes; axis++) {
        x = resize_axis(e, &r, x, axis);
    }
    return tap_mnn_give_image(e, op, x);
}

const tap_mnn_op_type tap_mnn_resize_ops[] = {
    {35, "Interp", interp, 22, 1},
    {0},
};
