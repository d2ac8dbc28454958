// The casts, which change what elements are, and Convert, which changes only how they are stored.

#include "ops/elementwise/cast.h"

#include <math.h>

#include "ops/rules.h"

static tap_status infer_cast(const tap_node *node) {
    const tap_cast_params *params = node->params;
    tap_dtype dtype = TAP_DTYPE_NONE;
    TAP_TRY(tap_dtype_from_onnx(params->to, &dtype));
    tap_declare(node, 0, dtype, &tap_input(node, 0)->shape);
    return NULL;
}

enum { ROUND_UP, ROUND_DOWN, ROUND_TO_NEAREST };

static double power_of_two_near(double x, int round_mode) {
    if (!isfinite(x) || x == 0) {
        return x;
    }
    const double below = ldexp(1, ilogb(x));
    const bool rises = round_mode == ROUND_UP
                           ? fabs(x) > below
                           : round_mode == ROUND_TO_NEAREST && fabs(x) >= 1.5 * below;
    return rises ? 2 * below : below;
}

static void cast_to_small_floats(const tap_node *node) {
    const tap_cast_params *params = node->params;
    const tap_tensor *y = tap_output(node, 0);
    for (size_t i = 0; i < tap_tensor_count(y); i++) {
        double x = tap_real_at(tap_input(node, 0), i);
        x = y->dtype == TAP_FLOAT8E8M0 ? power_of_two_near(x, params->round_mode) : x;
        if (params->saturate && !isnan(x)) {
            x = fmin(fmax(x, tap_dtype_lowest(y->dtype)), tap_dtype_highest(y->dtype));
        }
        tap_set_real(y, i, x);
    }
}

static tap_status evaluate_cast(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    if (tap_dtype_is_small_float(y->dtype)) {
        cast_to_small_floats(node);
        return NULL;
    }
    tap_copy_run(tap_tensor_run(tap_input(node, 0), 0), tap_tensor_run(y, 0), tap_tensor_count(y));
    return NULL;
}

static const char *const round_modes[] = {"up", "down", "nearest", NULL};

// CastLike has all but the first.
static const tap_field cast_fields[] = {
    TAP_REQUIRED_FIELD(tap_cast_params, to),
    TAP_FIELD(tap_cast_params, saturate),
    TAP_CHOICE_FIELD(tap_cast_params, round_mode, round_modes),
    {0},
};

const tap_op tap_op_cast = {
    .name = "Cast",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .fields = cast_fields,
    TAP_PARAMS(tap_cast_params, .saturate = 1),
    .infer = infer_cast,
    .evaluate = evaluate_cast,
};

static tap_status infer_cast_like(const tap_node *node) {
    tap_declare(node, 0, tap_input(node, 1)->dtype, &tap_input(node, 0)->shape);
    return NULL;
}

const tap_op tap_op_cast_like = {
    .name = "CastLike",
    .inputs = {2, 2},
    .flags = TAP_OP_CHEAP,
    .type_inputs = TAP_INPUT(1),
    .fields = cast_fields + 1,
    TAP_PARAMS(tap_cast_params, .saturate = 1),
    .infer = infer_cast_like,
    .evaluate = evaluate_cast,
};

static tap_status infer_bit_cast(const tap_node *node) {
    TAP_TRY(infer_cast(node));
    const tap_dtype from = tap_input(node, 0)->dtype;
    const tap_dtype to = tap_output(node, 0)->dtype;
    TAP_REQUIRE(tap_dtype_bits(from) == tap_dtype_bits(to),
                "'%s' is %s, which differs in width from %s; use Cast", node->inputs[0]->name,
                tap_dtype_name(from), tap_dtype_name(to));
    return NULL;
}

// Not TAP_OP_VIEW: a view may pass on data that a backend stores in a narrower type.
const tap_op tap_op_bit_cast = {
    .name = "BitCast",
    .inputs = {1, 1},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_REQUIRED_FIELD(tap_cast_params, to), {0}},
    TAP_PARAMS(tap_cast_params, 0),
    .infer = infer_bit_cast,
    .evaluate = tap_evaluate_copy,
};

static tap_status evaluate_convert(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    tap_tensor *y = tap_output(node, 0);
    const tap_view view = tap_tensor_broadcast(tap_input(node, 0), &y->shape);
    tap_tensor x = *tap_input(node, 0);
    x.shape = y->shape;
    x.storage.strides = view.strides;
    return tap_tensor_copy(&x, y);
}

static tap_status infer_convert(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_shape shape = tap_shape_pad(&x->shape, *(const int *)node->params);
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

const tap_op tap_op_convert = {
    .name = "Convert",
    .inputs = {1, 1},
    .flags = TAP_OP_AS_STORED,
    .infer = infer_convert,
    .evaluate = evaluate_convert,
};
