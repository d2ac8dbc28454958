// Max, average and Lp pools, global or not.

#include <math.h>

#include "ops/layers/window.h"

// The `detail` of a pool.
typedef struct pooling {
    bool is_global;
    bool is_max;
    bool is_norm;
} pooling;

tap_status tap_pool_window(const tap_node *node, tap_window *window) {
    const tap_window_params *params = node->params;
    const pooling *kind = node->op->detail;
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const tap_ints whole = {shape->dims + 2, (size_t)tap_max(shape->rank - 2, 0)};
    return tap_window_resolve(params, shape, kind->is_global ? whole : params->kernel_shape,
                              window);
}

static tap_status infer(const tap_node *node) {
    const tap_window_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    TAP_REQUIRE(params->p > 0, "attribute 'p' must be positive");
    tap_window window;
    TAP_TRY(tap_pool_window(node, &window));
    const tap_shape shape = tap_window_output(&window, &x->shape, x->shape.dims[1]);
    tap_declare(node, 0, x->dtype, &shape);
    tap_declare(node, 1, TAP_INT64, &shape);
    return NULL;
}

// The offset of the first largest value, or -1 if the window holds only padding.
static int64_t find_largest(const double *plane, const int64_t *sources, size_t count) {
    int64_t best = -1;
    for (size_t k = 0; k < count; k++) {
        const int64_t at = sources[k];
        if (at >= 0 && (best < 0 || plane[at] > plane[best] || isnan(plane[at]))) {
            best = at;
        }
    }
    return best;
}

static int64_t to_column_major(const tap_window *window, int64_t offset) {
    int64_t result = 0;
    for (int a = TAP_WINDOW_AXES - 1; a >= 0; a--) {
        result = result * window->axes[a].input + offset % window->axes[a].input;
        offset /= window->axes[a].input;
    }
    return result;
}

static double average(const double *plane, const int64_t *sources, size_t count, size_t divisor) {
    double total = 0;
    size_t inside = 0;
    for (size_t k = 0; k < count; k++) {
        total += sources[k] < 0 ? 0 : plane[sources[k]];
        inside += sources[k] >= 0;
    }
    return total / (double)(divisor ? divisor : inside);
}

static double norm(const double *plane, const int64_t *sources, size_t count, double p) {
    double total = 0;
    for (size_t k = 0; k < count; k++) {
        total += sources[k] < 0 ? 0 : pow(fabs(plane[sources[k]]), p);
    }
    return pow(total, 1 / p);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_window_params *params = node->params;
    const pooling *kind = node->op->detail;
    const tap_tensor *y = tap_output(node, 0);
    tap_window window;
    TAP_TRY(tap_pool_window(node, &window));
    const double *x = tap_tensor_doubles(tap_input(node, 0), scratch);
    int64_t *sources = TAP_NEW(scratch, int64_t, window.kernel_size);
    TAP_CHECK_ALLOC(x && sources);
    for (size_t position = 0; position < window.output_size; position++) {
        tap_window_sources(&window, position, sources);
        const size_t divisor =
            params->count_include_pad ? tap_window_padded_size(&window, position) : 0;
        for (size_t p = 0; p < tap_shape_span(&y->shape, 0, 2); p++) {
            const double *plane = x + p * window.input_size;
            const size_t at = p * window.output_size + position;
            if (kind->is_norm) {
                tap_set_real(y, at, norm(plane, sources, window.kernel_size, (double)params->p));
                continue;
            }
            if (!kind->is_max) {
                tap_set_real(y, at, average(plane, sources, window.kernel_size, divisor));
                continue;
            }
            int64_t best = find_largest(plane, sources, window.kernel_size);
            tap_set_real(y, at, best < 0 ? tap_dtype_lowest(y->dtype) : plane[best]);
            if (node->output_count > 1) {
                best = params->storage_order && best >= 0 ? to_column_major(&window, best) : best;
                tap_set_int(tap_output(node, 1), at, (int64_t)(p * window.input_size) + best);
            }
        }
    }
    return NULL;
}

#define POOL(...)                                                                                  \
    .inputs = {1, 1}, TAP_PARAMS(tap_window_params, .p = 2), .infer = infer, .evaluate = evaluate, \
    .detail = &(const pooling) {                                                                   \
        __VA_ARGS__                                                                                \
    }

static const tap_field max_fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, ceil_mode),
    TAP_FIELD(tap_window_params, storage_order),
    {0},
};

static const tap_field average_fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, ceil_mode),
    TAP_FIELD(tap_window_params, count_include_pad),
    {0},
};

static const tap_field norm_fields[] = {
    TAP_WINDOW_FIELDS,
    TAP_FIELD(tap_window_params, ceil_mode),
    TAP_FIELD(tap_window_params, p),
    {0},
};

const tap_op tap_op_max_pool = {
    .name = "MaxPool",
    .outputs = {1, 2},
    .fields = max_fields,
    POOL(.is_max = true),
};
const tap_op tap_op_average_pool = {
    .name = "AveragePool",
    .fields = average_fields,
    POOL(.is_max = false),
};
const tap_op tap_op_global_max_pool = {
    .name = "GlobalMaxPool",
    POOL(.is_global = true, .is_max = true),
};
const tap_op tap_op_global_average_pool = {
    .name = "GlobalAveragePool",
    POOL(.is_global = true),
};
const tap_op tap_op_lp_pool = {
    .name = "LpPool",
    .fields = norm_fields,
    POOL(.is_norm = true),
};
const tap_op tap_op_global_lp_pool = {
    .name = "GlobalLpPool",
    .fields = (const tap_field[]){TAP_FIELD(tap_window_params, p), {0}},
    POOL(.is_global = true, .is_norm = true),
};
