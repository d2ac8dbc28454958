// CumSum, CumProd and LogCumSumExp.

#include <math.h>

#include "base/numbers.h"
#include "ops/elementwise/binary.h"
#include "ops/reduction/reduce.h"

enum { AXIS = 1 };

typedef struct accumulation {
    const tap_op *fold; // whose `detail` is the step
    double identity;
} accumulation;

static void accumulate_floats(const tap_node *node, tap_run x, tap_run y, size_t count) {
    const tap_cumulative_params *params = node->params;
    const accumulation *how = node->op->detail;
    const tap_binary_math *math = how->fold->detail;
    double total = how->identity;
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        tap_load_doubles(tap_run_advance(x, done), length, values);
        for (size_t i = 0; i < length; i++) {
            const double before = total;
            total = math->real(total, values[i]);
            values[i] = params->exclusive ? before : total;
        }
        tap_store_doubles(tap_run_advance(y, done), length, values);
    }
}

static void accumulate_integers(const tap_node *node, tap_run x, tap_run y, size_t count) {
    const tap_cumulative_params *params = node->params;
    const accumulation *how = node->op->detail;
    const tap_integer_function step = tap_binary_integer(how->fold->detail, x.dtype);
    int64_t total = (int64_t)how->identity;
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        int64_t values[TAP_CHUNK];
        tap_load_ints(tap_run_advance(x, done), length, values);
        for (size_t i = 0; i < length; i++) {
            const int64_t before = total;
            total = step(total, values[i]);
            values[i] = params->exclusive ? before : total;
        }
        tap_store_ints(tap_run_advance(y, done), length, values);
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_cumulative_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *given = tap_optional_input(node, AXIS);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(given ? tap_int_at(given, 0) : params->axis, x->shape.rank, &axis));
    const tap_lanes lanes = tap_lanes_of(&x->shape, axis, axis + 1);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        tap_run source = tap_lane(x, lanes, lane);
        tap_run target = tap_lane(tap_output(node, 0), lanes, lane);
        if (params->reverse) {
            source = tap_run_reverse(source, lanes.extent);
            target = tap_run_reverse(target, lanes.extent);
        }
        if (tap_dtype_is_float(x->dtype)) {
            accumulate_floats(node, source, target, lanes.extent);
        } else {
            accumulate_integers(node, source, target, lanes.extent);
        }
    }
    return NULL;
}

int64_t tap_cum_sum_length(const tap_node *node) {
    if (!tap_inputs_are_constant(node, AXIS)) {
        return 0;
    }
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const int64_t given = tap_int_at(tap_input(node, AXIS), 0);
    const int64_t axis = given < 0 ? given + shape->rank : given;
    return axis >= 0 && axis < shape->rank ? shape->dims[axis] : 0;
}

static tap_status infer(const tap_node *node) {
    TAP_TRY(tap_require_count(node, AXIS, 1));
    return tap_infer_same(node);
}

static const tap_field fields[] = {
    TAP_FIELD(tap_cumulative_params, exclusive),
    TAP_FIELD(tap_cumulative_params, reverse),
    {0},
};

#define CUMULATIVE(symbol, op_name, ...)                                                           \
    const tap_op tap_op_##symbol = {                                                               \
        .name = (op_name),                                                                         \
        .inputs = {2, 2},                                                                          \
        .flags = TAP_OP_CHEAP,                                                                     \
        .fields = fields,                                                                          \
        TAP_PARAMS(tap_cumulative_params, 0),                                                      \
        .infer = infer,                                                                            \
        .evaluate = evaluate,                                                                      \
        .detail = &(const accumulation){__VA_ARGS__},                                              \
    }

CUMULATIVE(cum_prod, "CumProd", .fold = &tap_op_mul, .identity = 1);
CUMULATIVE(cum_sum, "CumSum", .fold = &tap_op_add, .identity = 0);

// log(exp(a) + exp(b)). Equal infinities have no difference, so equal arguments come first.
static double log_add_exp(double a, double b) {
    if (a == b) {
        return a + TAP_LN2;
    }
    return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

static const tap_op log_add = {.detail = &(const tap_binary_math){.real = log_add_exp}};

static tap_status infer_log(const tap_node *node) {
    const tap_cumulative_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    TAP_REQUIRE(tap_dtype_is_float(x->dtype), "'%s' is %s; cast it to a float type",
                node->inputs[0]->name, tap_dtype_name(x->dtype));
    return tap_infer_same(node);
}

const tap_op tap_op_log_cum_sum_exp = {
    .name = "LogCumSumExp",
    .inputs = {1, 1},
    .fields = (const tap_field[]){TAP_FIELD(tap_cumulative_params, axis), {0}},
    TAP_PARAMS(tap_cumulative_params, 0),
    .infer = infer_log,
    .evaluate = evaluate,
    .detail = &(const accumulation){.fold = &log_add, .identity = -INFINITY},
};
