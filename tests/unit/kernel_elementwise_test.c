// The unary and binary kernels, against the C library in double.

#include <math.h>
#include <string.h>

#include "kernel_support.h"

static const float special[] = {0,    -0.0F, NAN,   INFINITY, -INFINITY, 88.7F,  88.8F,
                                -100, -200,  3e38F, -3e38F,   1e-30F,    0.375F, -0.625F};

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double exact_unary(const tap_unary_params *f, double x) {
    switch (f->kind) {
    case TAP_UNARY_CLAMP:
        return clamp(x, f->alpha, f->beta);
    case TAP_UNARY_AFFINE:
        return (float)x * f->alpha + f->beta;
    case TAP_UNARY_FAKE_QUANTIZE:
        return f->gamma * (isnan(x) ? f->alpha : rint(clamp(x / f->gamma, f->alpha, f->beta)));
    case TAP_UNARY_ABS:
        return fabs(x);
    case TAP_UNARY_SQUARE:
        return x * x;
    case TAP_UNARY_RECIPROCAL:
        return 1 / x;
    case TAP_UNARY_SQRT:
        return sqrt(x);
    case TAP_UNARY_LEAKY_RELU:
        return x < 0 ? x * f->alpha : x;
    case TAP_UNARY_HARD_SIGMOID:
        return clamp(x * f->alpha + f->beta, 0, 1);
    case TAP_UNARY_HARD_SWISH:
        return x * clamp(x * f->alpha + f->beta, 0, 1);
    case TAP_UNARY_SIGMOID:
        return sigmoid(x);
    case TAP_UNARY_SWISH:
        return x * sigmoid(x * f->alpha);
    case TAP_UNARY_TANH:
        return tanh(x);
    case TAP_UNARY_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case TAP_UNARY_GELU_TANH:
        return x * sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
    case TAP_UNARY_ERF:
        return erf(x);
    case TAP_UNARY_EXP:
        return exp(x);
    default:
        fail_msg("unary kernel %d has no plain version", f->kind);
        return 0;
    }
}

static tap_unary_params unary_of(tap_unary_kind kind) {
    if (kind == TAP_UNARY_FAKE_QUANTIZE) {
        return (tap_unary_params){kind, -100, 27, 0.25F};
    }
    // With a factor that is not a power of two, rounding once would give other results.
    return (tap_unary_params){kind, kind == TAP_UNARY_AFFINE ? 0.3F : 0.25F, 0.5F};
}

static void check_unary(const tap_kernels *k, const tap_unary_params *f, const float *x,
                        size_t count) {
    const tap_unary_kind kind = f->kind;
    const bool is_exact = kind <= TAP_UNARY_LEAKY_RELU;
    // The hard functions and the tails of GELU cancel, so their error is absolute.
    const bool cancels = kind == TAP_UNARY_HARD_SIGMOID || kind == TAP_UNARY_HARD_SWISH ||
                         kind == TAP_UNARY_GELU || kind == TAP_UNARY_GELU_TANH;
    const double absolute = cancels ? 2e-7 : 2e-38;
    float *y = output_floats(count);
    k->unary[kind](random_bool() ? x : memcpy(y, x, count * sizeof *x), y, count, f);
    for (size_t i = 0; i < count; i++) {
        assert_near(y[i], exact_unary(f, x[i]), is_exact ? 0 : 1e-6, is_exact ? 0 : absolute);
    }
    release_buffers();
}

static void unary(void **state) {
    for (tap_unary_kind kind = 0; kind < TAP_UNARY_COUNT; kind++) {
        describe_case("unary kernel %d", kind);
        const tap_unary_params f = unary_of(kind);
        check_unary(*state, &f, input_floats(special, TAP_COUNT_OF(special)),
                    TAP_COUNT_OF(special));
        for (size_t trial = 0; trial < 2000; trial++) {
            const size_t count = trial % LONGEST;
            float *x = random_floats(count);
            for (size_t i = 0; i < count; i++) {
                x[i] = ldexpf(x[i], (int)(trial % 13) - 6);
            }
            check_unary(*state, &f, x, count);
        }
    }
}

static float exact_binary(tap_binary_kind kind, float u, float v) {
    const bool has_nan = isnan(u) || isnan(v);
    const float results[TAP_BINARY_COUNT] = {
        [TAP_BINARY_ADD] = u + v,
        [TAP_BINARY_SUB] = u - v,
        [TAP_BINARY_MUL] = u * v,
        [TAP_BINARY_DIV] = u / v,
        [TAP_BINARY_MAX] = has_nan ? NAN : fmaxf(u, v),
        [TAP_BINARY_MIN] = has_nan ? NAN : fminf(u, v),
        [TAP_BINARY_PRELU] = u < 0 ? u * v : u,
    };
    return results[kind];
}

// Its rows have the result's stride, or are all the same one.
static tap_f32_operand random_operand(const tap_f32_matrix *y, size_t column_stride) {
    const size_t row_stride = random_int(0, 3) ? y->stride : 0;
    const size_t count = (y->rows - 1) * row_stride + (column_stride ? y->columns : 1);
    float *data = random_floats(count);
    for (size_t i = 0; i < count; i++) {
        if (random_int(0, 3) == 0) {
            data[i] = special[random_int(0, TAP_COUNT_OF(special) - 1)];
        }
    }
    return (tap_f32_operand){data, row_stride, column_stride};
}

static float element_of(const tap_f32_operand *x, size_t row, size_t column) {
    return x->data[row * x->row_stride + column * x->column_stride];
}

static void check_binary(const tap_kernels *k, tap_binary_kind kind, size_t columns,
                         size_t a_stride, size_t b_stride) {
    describe_case("binary kernel %d, %zu columns, strides %zu and %zu", kind, columns, a_stride,
                  b_stride);
    tap_f32_matrix y = {NULL, columns + 2, (size_t)random_int(1, 3), columns};
    const size_t extent = y.rows * y.stride - 2;
    y.data = output_floats(extent);
    const tap_f32_operand operands[] = {random_operand(&y, a_stride), random_operand(&y, b_stride)};
    tap_f32_operand given[] = {operands[0], operands[1]};
    tap_f32_operand *reused = &given[random_int(0, 1)];
    if (reused->row_stride && reused->column_stride && random_bool()) {
        for (size_t i = 0; i < extent; i += y.stride) {
            memcpy(y.data + i, reused->data + i, columns * sizeof(float));
        }
        reused->data = y.data;
    }
    k->binary[kind](&given[0], &given[1], &y);
    for (size_t i = 0; i < extent; i++) {
        if (i % y.stride < columns) {
            const float u = element_of(&operands[0], i / y.stride, i % y.stride);
            const float v = element_of(&operands[1], i / y.stride, i % y.stride);
            assert_near(y.data[i], exact_binary(kind, u, v), 0, 0);
        } else {
            assert_untouched(y.data + i);
        }
    }
    release_buffers();
}

static void binary(void **state) {
    for (tap_binary_kind kind = 0; kind < TAP_BINARY_COUNT; kind++) {
        for (size_t columns = 0; columns <= LONGEST; columns++) {
            for (size_t strides = 0; strides < 4; strides++) {
                check_binary(*state, kind, columns, strides % 2, strides / 2);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(unary), cmocka_unit_test(binary)};
    return run_on_every_isa(tests, TAP_COUNT_OF(tests));
}
