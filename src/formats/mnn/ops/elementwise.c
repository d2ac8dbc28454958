// Ops that work element by element. Comparisons give int32.

#include <math.h>

#include "formats/mnn/data.h"

static tap_mnn_value *apply_to(tap_mnn_emitter *e, const tap_op *op, tap_mnn_values inputs) {
    return tap_mnn_apply(e, op, (tap_mnn_attributes){0}, inputs);
}

static tap_mnn_value *is_negative(tap_mnn_emitter *e, tap_mnn_value *x) {
    return APPLY(e, less, x, tap_mnn_like(e, x, 0));
}

static tap_mnn_value *floor_quotient(tap_mnn_emitter *e, tap_mnn_value *a, tap_mnn_value *b) {
    return tap_dtype_is_float(tap_mnn_dtype(a))
               ? APPLY(e, floor, APPLY(e, div, a, b))
               : APPLY(e, div, APPLY(e, sub, a, APPLY(e, mod, a, b)), b);
}

static tap_mnn_value *angle(tap_mnn_emitter *e, tap_mnn_value *y, tap_mnn_value *x) {
    tap_mnn_value *zero = tap_mnn_like(e, y, 0);
    tap_mnn_value *slope = APPLY(e, where, APPLY(e, equal, y, zero), zero, APPLY(e, div, y, x));
    tap_mnn_value *turn =
        APPLY(e, where, is_negative(e, y), tap_mnn_like(e, y, -TAP_PI), tap_mnn_like(e, y, TAP_PI));
    return APPLY(e, add, APPLY(e, atan, slope), APPLY(e, where, is_negative(e, x), turn, zero));
}

// ONNX shifts only unsigned numbers. The upper half of 64 bits supplies the sign.
static tap_mnn_value *shifted(tap_mnn_emitter *e, tap_mnn_value *a, tap_mnn_value *b,
                              const char *direction) {
    tap_mnn_value *wide =
        APPLY_WITH(e, bit_shift, WITH(A_STRING("direction", direction)),
                   tap_mnn_cast(e, a, TAP_UINT64), tap_mnn_cast(e, b, TAP_UINT64));
    return tap_mnn_cast(e, wide, tap_mnn_dtype(a));
}

// clang-format off
enum {
    ADD, SUB, MUL, POW = 6, REALDIV, MINIMUM, MAXIMUM, GREATER, GREATER_EQUAL, LESS, FLOORDIV,
    SQUARED_DIFFERENCE, EQUAL, LESS_EQUAL, FLOORMOD, MOD = 19, ATAN2, LOGICALOR, NOTEQUAL,
    BITWISE_AND, BITWISE_OR, BITWISE_XOR, LOGICALXOR, LEFTSHIFT, RIGHTSHIFT, MUL_SILU, BINARY_KINDS,
};
// clang-format on

// NULL for an unknown kind.
static tap_mnn_value *combine(tap_mnn_emitter *e, int32_t kind, tap_mnn_value *a,
                              tap_mnn_value *b) {
    static const tap_op *const plain[BINARY_KINDS] = {
        [ADD] = &tap_op_add,
        [SUB] = &tap_op_sub,
        [POW] = &tap_op_pow,
        [REALDIV] = &tap_op_div,
        [MINIMUM] = &tap_op_min,
        [MAXIMUM] = &tap_op_max,
        [GREATER] = &tap_op_greater,
        [GREATER_EQUAL] = &tap_op_greater_or_equal,
        [LESS] = &tap_op_less,
        [EQUAL] = &tap_op_equal,
        [LESS_EQUAL] = &tap_op_less_or_equal,
        [BITWISE_AND] = &tap_op_bitwise_and,
        [BITWISE_OR] = &tap_op_bitwise_or,
        [BITWISE_XOR] = &tap_op_bitwise_xor,
    };
    const bool is_float = tap_dtype_is_float(tap_mnn_dtype(a));
    switch (kind) {
    case MUL:
        return tap_mnn_truth(a) && tap_mnn_truth(b) && !is_float
                   ? APPLY(e, logical_and, tap_mnn_truth(a), tap_mnn_truth(b))
                   : APPLY(e, mul, a, b);
    case FLOORDIV:
        return floor_quotient(e, a, b);
    case SQUARED_DIFFERENCE:
        a = APPLY(e, sub, a, b);
        return APPLY(e, mul, a, a);
    case MOD:
        return APPLY_WITH(e, mod, WITH(AN_INT("fmod", is_float)), a, b);
    case FLOORMOD:
        return is_float ? APPLY(e, sub, a, APPLY(e, mul, floor_quotient(e, a, b), b))
                        : APPLY_WITH(e, mod, WITH(AN_INT("fmod", 1)), a, b);
    case ATAN2:
        return angle(e, a, b);
    case LOGICALOR:
        return APPLY(e, logical_or, tap_mnn_cast(e, a, TAP_BOOL), tap_mnn_cast(e, b, TAP_BOOL));
    case NOTEQUAL:
    case LOGICALXOR:
        return APPLY(e, logical_not, APPLY(e, equal, a, b));
    case LEFTSHIFT:
    case RIGHTSHIFT:
        return shifted(e, a, b, kind == LEFTSHIFT ? "LEFT" : "RIGHT");
    case MUL_SILU:
        return APPLY(e, mul, a, APPLY(e, mul, b, APPLY(e, sigmoid, b)));
    default:
        return (size_t)kind < BINARY_KINDS && plain[kind] ? apply_to(e, plain[kind], VALUES(a, b))
                                                          : NULL;
    }
}

static tap_status binary(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { KIND, ACTIVATION = 2 };
    const int32_t kind = tap_table_int(op->params, KIND, 0);
    tap_mnn_value *a = op->inputs.at[0];
    tap_mnn_value *b = op->inputs.at[1];
    op->format = (tap_mnn_rank(b) > tap_max(tap_mnn_rank(a), 0) ? b : a)->format;
    tap_mnn_value *y = combine(e, kind, a, kind == POW ? b : tap_mnn_cast(e, b, tap_mnn_dtype(a)));
    if (!y) {
        return TAP_MNN_LACKS("operation %d", (int)kind);
    }
    y = tap_mnn_dtype(y) == TAP_BOOL ? tap_mnn_cast(e, y, TAP_INT32) : y;
    return tap_mnn_give(op, tap_table_int(op->params, ACTIVATION, 0) == 1 ? APPLY(e, relu, y) : y);
}

static tap_status eltwise(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { KIND, COEFFICIENTS, MOST_INPUTS = 256 };
    static const int32_t kinds[] = {MUL, ADD, MAXIMUM, SUB};
    const size_t kind = (size_t)tap_table_byte(op->params, KIND, 0);
    const tap_vector coefficients = tap_table_vector(op->params, COEFFICIENTS, sizeof(float));
    if (kind >= TAP_COUNT_OF(kinds) || op->inputs.count > MOST_INPUTS) {
        return TAP_MNN_LACKS("operation %zu on %zu inputs", kind, op->inputs.count);
    }
    for (size_t i = 0; i < coefficients.count; i++) {
        if (tap_vector_float(coefficients, i) != 1) {
            return TAP_MNN_LACKS("a coefficient of %g", tap_vector_float(coefficients, i));
        }
    }
    tap_mnn_value *y = op->inputs.at[0];
    for (size_t i = 1; i < op->inputs.count; i++) {
        y = combine(e, kinds[kind], y, op->inputs.at[i]);
    }
    return tap_mnn_give(op, y);
}

// Winitzki's approximation, which two of Newton's steps bring to the precision of erf itself.
static tap_mnn_value *inverse_erf(tap_mnn_emitter *e, tap_mnn_value *x) {
    const double a = 0.147;
    tap_mnn_value *one = tap_mnn_like(e, x, 1);
    tap_mnn_value *ln = APPLY(e, log, APPLY(e, mul, APPLY(e, sub, one, x), APPLY(e, add, one, x)));
    tap_mnn_value *t = APPLY(e, mul, ln, tap_mnn_like(e, x, 0.5));
    t = APPLY(e, add, t, tap_mnn_like(e, x, 2 / (TAP_PI * a)));
    tap_mnn_value *square =
        APPLY(e, sub, APPLY(e, mul, t, t), APPLY(e, div, ln, tap_mnn_like(e, x, a)));
    tap_mnn_value *first = APPLY(e, sqrt, APPLY(e, abs, APPLY(e, sub, APPLY(e, sqrt, square), t)));
    first = APPLY(e, mul, APPLY(e, sign, x), first);
    tap_mnn_value *y = first;
    for (int step = 0; step < 2; step++) {
        tap_mnn_value *run = APPLY(e, exp, APPLY(e, mul, y, y));
        run = APPLY(e, div, run, tap_mnn_like(e, x, TAP_2_SQRTPI));
        y = APPLY(e, sub, y, APPLY(e, mul, APPLY(e, sub, APPLY(e, erf, y), x), run));
    }
    return APPLY(e, where, APPLY(e, less, APPLY(e, abs, x), one), y, first);
}

static tap_mnn_value *round_half_away(tap_mnn_emitter *e, tap_mnn_value *x) {
    tap_mnn_value *half = tap_mnn_like(e, x, 0.5);
    tap_mnn_value *even = APPLY(e, round, x);
    tap_mnn_value *is_tie = APPLY(e, equal, APPLY(e, abs, APPLY(e, sub, x, even)), half);
    return APPLY(e, where, is_tie, APPLY(e, add, x, APPLY(e, mul, APPLY(e, sign, x), half)), even);
}

static tap_status unary(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { SQUARE = 4, RSQRT = 6, LOG1P = 16, ROUND = 23, ERFC = 26, ERFINV, EXPM1 };
    enum { GELU = 32, SILU = 34 };
    // clang-format off
    static const tap_op *const plain[] = {
        &tap_op_abs, &tap_op_neg, &tap_op_floor, &tap_op_ceil, NULL, &tap_op_sqrt, NULL,
        &tap_op_exp, &tap_op_log, &tap_op_sin, &tap_op_cos, &tap_op_tan, &tap_op_asin, &tap_op_acos,
        &tap_op_atan, &tap_op_reciprocal, NULL, &tap_op_softplus, &tap_op_acosh, &tap_op_sinh,
        &tap_op_asinh, &tap_op_atanh, &tap_op_sign, NULL, &tap_op_cosh, &tap_op_erf, NULL, NULL,
        NULL, &tap_op_sigmoid, &tap_op_tanh, &tap_op_hard_swish, NULL, &tap_op_gelu,
    };
    // clang-format on
    const size_t kind = (uint32_t)tap_table_int(op->params, 0, 0);
    tap_mnn_value *x = op->inputs.at[0];
    switch (kind) {
    case SQUARE:
        return tap_mnn_give(op, APPLY(e, mul, x, x));
    case RSQRT:
        return tap_mnn_give(op, APPLY(e, reciprocal, APPLY(e, sqrt, x)));
    case LOG1P:
        return tap_mnn_give(op, APPLY(e, log, APPLY(e, add, x, tap_mnn_like(e, x, 1))));
    case ROUND:
        return tap_mnn_give(op, round_half_away(e, x));
    case ERFC:
        return tap_mnn_give(op, APPLY(e, sub, tap_mnn_like(e, x, 1), APPLY(e, erf, x)));
    case ERFINV:
        return tap_mnn_give(op, inverse_erf(e, x));
    case EXPM1:
        return tap_mnn_give(op, APPLY(e, sub, APPLY(e, exp, x), tap_mnn_like(e, x, 1)));
    case GELU:
        return tap_mnn_give(op, APPLY_WITH(e, gelu, WITH(A_STRING("approximate", "tanh")), x));
    case SILU:
        return tap_mnn_give(op, APPLY(e, mul, x, APPLY(e, sigmoid, x)));
    default:
        return kind < TAP_COUNT_OF(plain) ? tap_mnn_give(op, apply_to(e, plain[kind], VALUES(x)))
                                          : TAP_MNN_LACKS("operation %zu", kind);
    }
}

static tap_status same_as_onnx(tap_mnn_emitter *e, tap_mnn_op *op) {
    return tap_mnn_give(op, apply_to(e, op->type->detail, VALUES(op->inputs.at[0])));
}

static tap_status relu(tap_mnn_emitter *e, tap_mnn_op *op) {
    const float slope = tap_table_float(op->params, 0, 0);
    tap_mnn_value *x = op->inputs.at[0];
    return tap_mnn_give(op, slope == 0
                                ? APPLY(e, relu, x)
                                : APPLY_WITH(e, leaky_relu, WITH(A_FLOAT("alpha", slope)), x));
}

static tap_status relu6(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *x = op->inputs.at[0];
    const tap_dtype dtype = tap_mnn_dtype(x);
    const double low = fmax(tap_table_float(op->params, 0, 0), tap_dtype_lowest(dtype));
    const double high = fmin(tap_table_float(op->params, 1, 6), tap_dtype_highest(dtype));
    return tap_mnn_give(op, APPLY(e, clip, x, tap_mnn_like(e, x, low), tap_mnn_like(e, x, high)));
}

static tap_status prelu(tap_mnn_emitter *e, tap_mnn_op *op) {
    const tap_tensor slopes = tap_mnn_inline_vector(e, op->params, 1, TAP_FLOAT32);
    tap_mnn_value *x = op->inputs.at[0];
    return tap_mnn_give(op,
                        APPLY(e, prelu, x, tap_mnn_by_channel(e, tap_mnn_constant(e, &slopes), x)));
}

static tap_status scale(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { FACTORS = 1, OFFSETS, EXTERNAL };
    tap_mnn_value *x = op->inputs.at[0];
    tap_tensor factors;
    tap_tensor offsets;
    TAP_TRY(tap_mnn_read_vector(e, op, (tap_mnn_place){op->params, FACTORS, EXTERNAL, 0},
                                TAP_FLOAT32, &factors));
    TAP_TRY(tap_mnn_read_vector(e, op, (tap_mnn_place){op->params, OFFSETS, EXTERNAL, 1},
                                TAP_FLOAT32, &offsets));
    tap_mnn_value *y = APPLY(e, mul, x, tap_mnn_by_channel(e, tap_mnn_constant(e, &factors), x));
    if (tap_tensor_count(&offsets)) {
        y = APPLY(e, add, y, tap_mnn_by_channel(e, tap_mnn_constant(e, &offsets), x));
    }
    return tap_mnn_give(op, y);
}

static tap_status elu(tap_mnn_emitter *e, tap_mnn_op *op) {
    const float alpha = tap_table_float(op->params, 0, 0);
    return tap_mnn_give(op, APPLY_WITH(e, elu, WITH(A_FLOAT("alpha", alpha)), op->inputs.at[0]));
}

static tap_status threshold(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *x = op->inputs.at[0];
    tap_mnn_value *level = tap_mnn_like(e, x, tap_table_float(op->params, 0, 0));
    return tap_mnn_give(op, tap_mnn_cast(e, APPLY(e, greater, x, level), tap_mnn_dtype(x)));
}

static tap_status selu(tap_mnn_emitter *e, tap_mnn_op *op) {
    return tap_mnn_give(op, APPLY_WITH(e, selu,
                                       WITH(A_FLOAT("gamma", tap_table_float(op->params, 0, 0)),
                                            A_FLOAT("alpha", tap_table_float(op->params, 1, 0))),
                                       op->inputs.at[0]));
}

static tap_status cast(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { TARGET = 1, TO_BOOL = 10 };
    const int32_t target = tap_table_int(op->params, TARGET, 0);
    tap_mnn_value *x = op->inputs.at[0];
    tap_dtype dtype = TAP_DTYPE_NONE;
    TAP_TRY(tap_mnn_read_dtype(target, &dtype));
    x = target == TO_BOOL ? tap_mnn_cast(e, x, TAP_BOOL) : x;
    return tap_mnn_give(op, tap_mnn_cast(e, x, dtype));
}

static tap_status cast_like(tap_mnn_emitter *e, tap_mnn_op *op) {
    return tap_mnn_give(op, tap_mnn_cast(e, op->inputs.at[0], tap_mnn_dtype(op->inputs.at[1])));
}

static tap_status choose(tap_mnn_emitter *e, tap_mnn_op *op) {
    tap_mnn_value *const *x = op->inputs.at;
    op->format = x[1]->format;
    return tap_mnn_give(op, APPLY(e, where, tap_mnn_cast(e, x[0], TAP_BOOL), x[1],
                                  tap_mnn_cast(e, x[2], tap_mnn_dtype(x[1]))));
}

const tap_mnn_op_type tap_mnn_elementwise_ops[] = {
    {7, "BinaryOp", binary, 6, 2},
    {101, "UnaryOp", unary, 70, 1},
    {22, "Eltwise", eltwise, 14, 2},
    {69, "ReLU", relu, 51, 1},
    {70, "ReLU6", relu6, 52, 1},
    {49, "PReLU", prelu, 32, 1},
    {77, "Scale", scale, 58, 1},
    {0, "AbsVal", same_as_onnx, 0, 1, .detail = &tap_op_abs},
    {81, "Sigmoid", same_as_onnx, 0, 1, .detail = &tap_op_sigmoid},
    {95, "TanH", same_as_onnx, 0, 1, .detail = &tap_op_tanh},
    {149, "Det", same_as_onnx, 0, 1, .detail = &tap_op_det},
    {23, "ELU", elu, 81, 1},
    {97, "Threshold", threshold, 81, 1},
    {78, "Selu", selu, 59, 1},
    {9, "Cast", cast, 8, 1},
    {92, "CastLike", cast_like, 0, 2},
    {257, "Select", choose, 0, 3},
    {0},
};
