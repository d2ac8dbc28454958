// Resize's linear and cubic modes. Both are separable, so they take one pass per axis that
// changes, over one plane at a time: the part of the tensor from the first such axis on.

#include <math.h>

#include "ops/image/resize.h"

typedef struct pass {
    tap_lanes lanes; // of the plane that it reads
    size_t output;
    tap_footprint *footprints; // by output position
} pass;

typedef struct schedule {
    pass passes[TAP_MAX_RANK];
    size_t count;
} schedule;

// `narrowing` is below 1 to widen the filter. Weight past an edge goes to the pixel at that edge.
static tap_status weigh(const tap_resize_params *params, int64_t size, double source,
                        double narrowing, tap_arena *scratch, tap_footprint *f) {
    const double radius = tap_filter_radius(params->mode) / narrowing;
    const int64_t low = (int64_t)floor(source - radius) + 1;
    const int64_t high = (int64_t)ceil(source + radius) - 1;
    f->first = (size_t)tap_clamp(low, 0, size - 1);
    f->count = (size_t)tap_clamp(high, 0, size - 1) - f->first + 1;
    f->weights = TAP_NEW(scratch, double, f->count);
    TAP_CHECK_ALLOC(f->weights);
    double total = 0;
    for (int64_t i = low; i <= high; i++) {
        const int64_t inside = tap_clamp(i, 0, size - 1);
        if (inside == i || !params->exclude_outside) {
            const double weight = tap_filter_weight(params->mode, ((double)i - source) * narrowing,
                                                    params->cubic_coeff_a);
            f->weights[(size_t)inside - f->first] += weight;
            total += weight;
        }
    }
    for (size_t i = 0; total != 0 && i < f->count; i++) {
        f->weights[i] /= total;
    }
    return NULL;
}

tap_status tap_resize_footprints(const tap_resize_params *params, const tap_resize_axis *axis,
                                 tap_arena *arena, tap_footprint **footprints) {
    tap_footprint *list = *footprints = TAP_NEW(arena, tap_footprint, (size_t)axis->output);
    TAP_CHECK_ALLOC(list);
    const double narrowing = params->antialias ? fminf(axis->scale, 1) : 1;
    for (int64_t position = 0; position < axis->output; position++) {
        float source = 0;
        if (tap_resize_source(params, axis, position, &source)) {
            TAP_TRY(weigh(params, axis->input, source, narrowing, arena, &list[position]));
        }
    }
    return NULL;
}

tap_status tap_resize_matrix(const tap_resize_params *params, const tap_resize_axis *axis,
                             tap_arena *arena, double **matrix) {
    tap_footprint *footprints = NULL;
    TAP_TRY(tap_resize_footprints(params, axis, arena, &footprints));
    const size_t output = (size_t)axis->output;
    const size_t count = output * (size_t)axis->input;
    *matrix = TAP_NEW(arena, double, count);
    TAP_CHECK_ALLOC(*matrix);
    for (size_t position = 0; position < output; position++) {
        const tap_footprint *f = &footprints[position];
        double *row = *matrix + position * (size_t)axis->input;
        for (size_t k = 0; k < f->count; k++) {
            row[f->first + k] = f->weights[k];
        }
    }
    return NULL;
}

// Axes that shrink go first, so no plane on the way is larger than both the first and the last.
// Later axes go before earlier ones, whose passes are quicker because they work on whole rows.
static tap_status prepare(const tap_node *node, const tap_resize_axis *axes, int first,
                          tap_arena *scratch, schedule *s) {
    tap_shape shape = tap_input(node, 0)->shape;
    for (int grows = 0; grows < 2; grows++) {
        for (int a = shape.rank - 1; a >= first; a--) {
            if (tap_resize_keeps(&axes[a]) || (axes[a].output > axes[a].input) != grows) {
                continue;
            }
            pass *p = &s->passes[s->count++];
            p->lanes = tap_lanes_of(&shape, a, a + 1);
            p->lanes.outer = tap_shape_span(&shape, first, a);
            p->output = (size_t)axes[a].output;
            TAP_TRY(tap_resize_footprints(node->params, &axes[a], scratch, &p->footprints));
            shape.dims[a] = axes[a].output;
        }
    }
    return NULL;
}

static void blend_rows(const tap_footprint *f, const double *restrict rows, size_t length,
                       double outside, double *restrict result) {
    for (size_t i = 0; i < length; i++) {
        double total = f->count ? 0 : outside;
        for (size_t k = 0; k < f->count; k++) {
            total += f->weights[k] * rows[k * length + i];
        }
        result[i] = total;
    }
}

static void run_pass(const pass *p, const double *from, double outside, double *to) {
    const size_t inner = p->lanes.inner;
    for (size_t outer = 0; outer < p->lanes.outer; outer++, from += p->lanes.extent * inner) {
        for (const tap_footprint *f = p->footprints; f < p->footprints + p->output;
             f++, to += inner) {
            blend_rows(f, from + f->first * inner, inner, outside, to);
        }
    }
}

// A cubic overshoots, and storing would wrap that round.
static void round_and_saturate(double *values, size_t count, tap_dtype dtype) {
    const double lowest = tap_dtype_lowest(dtype);
    const double highest = tap_dtype_highest(dtype);
    for (size_t i = 0; i < count; i++) {
        values[i] = fmin(fmax(rint(values[i]), lowest), highest);
    }
}

tap_status tap_resize_interpolate(const tap_node *node, const tap_resize_axis *axes,
                                  tap_arena *scratch) {
    const tap_resize_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *y = tap_output(node, 0);
    int first = 0;
    while (first < x->shape.rank && tap_resize_keeps(&axes[first])) {
        first++;
    }
    if (first == x->shape.rank) {
        return tap_evaluate_copy(node, scratch);
    }
    schedule s = {0};
    TAP_TRY(prepare(node, axes, first, scratch, &s));
    const size_t x_plane = tap_shape_span(&x->shape, first, x->shape.rank);
    const size_t y_plane = tap_shape_span(&y->shape, first, y->shape.rank);
    const size_t bytes = tap_max_size(x_plane, y_plane) * sizeof(double);
    double *planes[] = {tap_arena_data(scratch, bytes), tap_arena_data(scratch, bytes)};
    TAP_CHECK_ALLOC(planes[0] && planes[1]);
    for (size_t n = 0; n < tap_shape_span(&x->shape, 0, first); n++) {
        tap_load_doubles(tap_tensor_run(x, n * x_plane), x_plane, planes[0]);
        for (size_t i = 0; i < s.count; i++) {
            run_pass(&s.passes[i], planes[i % 2], params->extrapolation_value, planes[(i + 1) % 2]);
        }
        double *result = planes[s.count % 2];
        if (!tap_dtype_is_float(y->dtype)) {
            round_and_saturate(result, y_plane, y->dtype);
        }
        tap_store_doubles(tap_tensor_run(y, n * y_plane), y_plane, result);
    }
    return NULL;
}
