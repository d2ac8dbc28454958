// Every kernel of every instruction set that this CPU has, against plain loops in double, at sizes
// below, at and above its tile. Inputs have no spare bytes, and outputs end with guards.

#include "kernels/kernels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "support.h"

enum { GUARDS = 16, LONGEST = 35 };
#define GUARD 12345.0F

static float *random_floats(size_t count) {
    float *values = malloc(tap_max_size(count, 1) * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = random_float();
    }
    return values;
}

static float *guarded(size_t count) {
    float *values = malloc((count + GUARDS) * sizeof *values);
    for (size_t i = 0; i < count + GUARDS; i++) {
        values[i] = GUARD;
    }
    return values;
}

static void free_guarded(float *values, size_t count) {
    for (size_t i = count; i < count + GUARDS; i++) {
        assert_true(values[i] == GUARD);
    }
    free(values);
}

static void assert_near(float actual, double expected, double relative, double absolute) {
    const bool is_same = actual == (float)expected || (isnan(actual) && isnan(expected));
    if (!is_same && !(fabs(actual - expected) <= absolute + relative * fabs(expected))) {
        fail_msg("got %.9g, expected %.9g", actual, expected);
    }
}

static double tile_element(const tap_kernels *k, const tap_gemm_tile *t, size_t row,
                           size_t column) {
    double sum = t->bias ? t->bias[column] + t->residual[row * t->c_stride + column] : 0;
    for (size_t i = 0; i < t->segments * t->depth; i++) {
        const float a = t->a[i / t->depth * k->gemm_rows + row][i % t->depth];
        sum += (double)a * t->b[i * k->gemm_columns + column];
    }
    return fmin(fmax(sum, t->low), t->high);
}

static void check_tile(const tap_kernels *k, size_t rows, size_t columns, size_t depth) {
    enum { SEGMENTS = 2 };
    float *a[SEGMENTS * TAP_GEMM_MAX_ROWS] = {0};
    for (size_t i = 0; i < SEGMENTS * k->gemm_rows; i++) {
        a[i] = i % k->gemm_rows < rows ? random_floats(depth) : NULL;
    }
    const size_t stride = columns + 3;
    const size_t extent = (rows - 1) * stride + columns;
    float *b = random_floats(SEGMENTS * depth * k->gemm_columns);
    float *bias = depth % 2 ? random_floats(columns) : NULL;
    float *residual = bias ? random_floats(extent) : NULL;
    float *c = guarded(extent);
    const tap_gemm_tile tile = {
        rows, columns, SEGMENTS, depth, (const float **)a, b, bias, residual, c, stride, -1, 1.5F};
    k->gemm(&tile);
    for (size_t i = 0; i < extent; i++) {
        assert_near(c[i],
                    i % stride < columns ? tile_element(k, &tile, i / stride, i % stride) : GUARD,
                    0, 2e-6);
    }
    for (size_t i = 0; i < TAP_COUNT_OF(a); i++) {
        free(a[i]);
    }
    free(b);
    free(bias);
    free(residual);
    free_guarded(c, extent);
}

static void gemm(void **state) {
    const tap_kernels *k = *state;
    for (size_t rows = 1; rows <= k->gemm_rows; rows++) {
        for (size_t columns = 1; columns <= k->gemm_columns; columns++) {
            for (size_t depth = 1; depth <= 9; depth++) {
                check_tile(k, rows, columns, depth);
            }
        }
    }
}

static double clamp(double x, double low, double high) {
    return isnan(x) ? x : fmin(fmax(x, low), high);
}

// For an alpha of 0.25 and a beta of 0.5.
static double exact_unary(tap_unary_kind kind, double x) {
    const double results[TAP_UNARY_COUNT] = {
        [TAP_UNARY_CLAMP] = clamp(x, 0.25, 0.5),
        [TAP_UNARY_LEAKY_RELU] = x < 0 ? x / 4 : x,
        [TAP_UNARY_HARD_SIGMOID] = clamp(x / 4 + 0.5, 0, 1),
        [TAP_UNARY_HARD_SWISH] = x * clamp(x / 6 + 0.5, 0, 1),
        [TAP_UNARY_SIGMOID] = 1 / (1 + exp(-x)),
        [TAP_UNARY_TANH] = tanh(x),
        [TAP_UNARY_GELU] = x * erfc(-x / sqrt(2)) / 2,
        [TAP_UNARY_GELU_TANH] = x / (1 + exp(-2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))),
        [TAP_UNARY_ERF] = erf(x),
        [TAP_UNARY_EXP] = exp(x),
        [TAP_UNARY_SQRT] = sqrt(x),
    };
    return results[kind];
}

static void unary(void **state) {
    const tap_kernels *k = *state;
    const float special[] = {0,     -0.0F, NAN,  INFINITY, -INFINITY, 88.7F,
                             88.8F, -100,  -200, 3e38F,    -3e38F,    1e-30F};
    for (tap_unary_kind kind = 0; kind < TAP_UNARY_COUNT; kind++) {
        // The hard functions and the tails of GELU cancel, so their error is absolute.
        const bool cancels = kind == TAP_UNARY_HARD_SIGMOID || kind == TAP_UNARY_HARD_SWISH ||
                             kind == TAP_UNARY_GELU || kind == TAP_UNARY_GELU_TANH;
        for (size_t trial = 0; trial < 2000; trial++) {
            const size_t count = trial ? trial % LONGEST : TAP_COUNT_OF(special);
            float *x = random_floats(count);
            float *y = guarded(count);
            for (size_t i = 0; i < count; i++) {
                x[i] = trial ? ldexpf(x[i], (int)(trial % 13) - 6) : special[i];
            }
            k->unary[kind](x, y, count, 0.25F, 0.5F);
            for (size_t i = 0; i < count; i++) {
                assert_near(y[i], exact_unary(kind, x[i]), 1e-6, cancels ? 2e-7 : 2e-38);
            }
            free(x);
            free_guarded(y, count);
        }
    }
}

static void binary(void **state) {
    const tap_kernels *k = *state;
    for (size_t trial = 0; trial < (size_t)LONGEST * 4 * TAP_BINARY_COUNT; trial++) {
        const size_t a_stride = trial % 2;
        const size_t b_stride = trial / 2 % 2;
        const size_t kind = trial / 4 % TAP_BINARY_COUNT;
        const size_t count = trial / 4 / TAP_BINARY_COUNT;
        float *a = random_floats(a_stride ? count : 1);
        float *b = random_floats(b_stride ? count : 1);
        float *y = guarded(count);
        k->binary[kind](a, a_stride, b, b_stride, y, count);
        for (size_t i = 0; i < count; i++) {
            const float u = a[i * a_stride];
            const float v = b[i * b_stride];
            const float results[TAP_BINARY_COUNT] = {u + v, u - v, u * v, u / v};
            assert_true(y[i] == results[kind]);
        }
        free(a);
        free(b);
        free_guarded(y, count);
    }
}

static void softmax(void **state) {
    const tap_kernels *k = *state;
    for (size_t count = 1; count <= LONGEST; count++) {
        float *x = random_floats(count);
        float *y = guarded(count);
        double total = 0;
        for (size_t i = 0; i < count; i++) {
            x[i] = i % 5 == 4 ? -INFINITY : x[i] * 8 - 200;
            total += exp((double)x[i]);
        }
        k->softmax(x, y, count);
        for (size_t i = 0; i < count; i++) {
            assert_near(y[i], exp((double)x[i]) / total, 2e-6, 0);
        }
        free(x);
        free_guarded(y, count);
    }
}

static void layer_norm(void **state) {
    const tap_kernels *k = *state;
    for (size_t count = 1; count <= LONGEST; count++) {
        float *x = random_floats(count);
        float *scale = count % 2 ? random_floats(count) : NULL;
        float *bias = count % 3 ? random_floats(count) : NULL;
        float *y = guarded(count);
        double mean = 0;
        double square = 0;
        for (size_t i = 0; i < count; i++) {
            mean += x[i] / (double)count;
            square += (double)x[i] * x[i] / (double)count;
        }
        k->layer_norm(x, scale, bias, 0.01F, y, count);
        for (size_t i = 0; i < count; i++) {
            const double unit = (x[i] - mean) / sqrt(square - mean * mean + 0.01);
            assert_near(y[i], unit * (scale ? scale[i] : 1) + (bias ? bias[i] : 0), 0, 2e-6);
        }
        free(x);
        free(scale);
        free(bias);
        free_guarded(y, count);
    }
}

static void windows(void **state) {
    enum { TAPS = 3 };
    const tap_kernels *k = *state;
    for (size_t count = 1; count <= LONGEST; count++) {
        float *x = random_floats(TAPS * count);
        float *w = random_floats(TAPS * count);
        float *bias = random_floats(count);
        float *y[] = {guarded(count), guarded(count), guarded(count)};
        const float *p[TAPS] = {x + 2 * count, x, x + count};
        k->depthwise(p, TAPS, w, bias, y[0], count, -0.5F, 1);
        k->max_pool(p, TAPS, y[1], count);
        k->sum_pool(p, TAPS, 0.5F, y[2], count);
        for (size_t c = 0; c < count; c++) {
            const double dot = p[0][c] * w[c] + p[1][c] * w[count + c] + p[2][c] * w[2 * count + c];
            assert_near(y[0][c], clamp(dot + bias[c], -0.5, 1), 0, 1e-6);
            assert_near(y[1][c], fmaxf(p[0][c], fmaxf(p[1][c], p[2][c])), 0, 0);
            assert_near(y[2][c], (p[0][c] + p[1][c] + p[2][c]) / 2, 0, 1e-6);
        }
        free(x);
        free(w);
        free(bias);
        for (size_t i = 0; i < TAP_COUNT_OF(y); i++) {
            free_guarded(y[i], count);
        }
    }
}

static void transpose(void **state) {
    const tap_kernels *k = *state;
    for (size_t rows = 1; rows <= 18; rows++) {
        for (size_t columns = 1; columns <= 18; columns++) {
            float *x = random_floats(rows * (columns + 2) - 2);
            float *y = guarded(columns * (rows + 1));
            k->transpose(x, columns + 2, y, rows + 1, rows, columns);
            for (size_t i = 0; i < columns * (rows + 1); i++) {
                const size_t row = i % (rows + 1);
                assert_true(y[i] == (row < rows ? x[row * (columns + 2) + i / (rows + 1)] : GUARD));
            }
            free(x);
            free_guarded(y, columns * (rows + 1));
        }
    }
}

static void halves(void **state) {
    const tap_kernels *k = *state;
    for (size_t count = 1; count <= LONGEST; count++) {
        float *x = random_floats(count);
        uint16_t *narrow = malloc(count * sizeof *narrow);
        float *y = guarded(count);
        for (size_t i = 0; i < count; i++) {
            x[i] = i == 3 ? -INFINITY : ldexpf(x[i], (int)(i * 7 % 48) - 26);
        }
        k->narrow_to_halves(x, narrow, count);
        k->widen_halves(narrow, y, count);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(narrow[i],
                             tap_half_from_real(isinf(x[i]) ? x[i] : clamp(x[i], -65504, 65504)));
            assert_true(y[i] == tap_half_to_float(narrow[i]));
        }
        free(x);
        free(narrow);
        free_guarded(y, count);
    }
}

static void check_expansion(const tap_kernels *k, size_t lines, bool is_int4) {
    const size_t width = k->gemm_columns;
    const size_t bytes = (is_int4 ? (lines + 1) / 2 : lines) * width;
    int8_t *steps = malloc(bytes);
    float *scales = random_floats(width);
    float *y = guarded(lines * width);
    for (size_t i = 0; i < bytes; i++) {
        steps[i] = (int8_t)floorf(random_float() * 128);
    }
    (is_int4 ? k->expand_int4 : k->expand_int8)(steps, scales, y, lines);
    for (size_t i = 0; i < lines * width; i++) {
        const size_t line = i / width;
        const size_t nibble = 2 * (line / 2 * width + i % width) + line % 2;
        int64_t step = 0;
        tap_load_ints(
            (tap_run){is_int4 ? TAP_INT4 : TAP_INT8, steps, (int64_t)(is_int4 ? nibble : i)}, 1,
            &step);
        assert_true(y[i] == (float)step * scales[i % width]);
    }
    free(steps);
    free(scales);
    free_guarded(y, lines * width);
}

static void expansion(void **state) {
    for (size_t lines = 1; lines <= LONGEST; lines++) {
        check_expansion(*state, lines, false);
        check_expansion(*state, lines, true);
    }
}

int main(void) {
    int failures = 0;
    for (size_t i = 0; tap_isa_name(i); i++) {
        void *kernels = (void *)&tap_kernels_scalar;
#if defined(__x86_64__)
        kernels = strcmp(tap_isa_name(i), "avx2") == 0 ? (void *)&tap_kernels_avx2 : kernels;
#endif
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(gemm, kernels),
            cmocka_unit_test_prestate(unary, kernels),
            cmocka_unit_test_prestate(binary, kernels),
            cmocka_unit_test_prestate(softmax, kernels),
            cmocka_unit_test_prestate(layer_norm, kernels),
            cmocka_unit_test_prestate(windows, kernels),
            cmocka_unit_test_prestate(transpose, kernels),
            cmocka_unit_test_prestate(halves, kernels),
            cmocka_unit_test_prestate(expansion, kernels),
        };
        failures += cmocka_run_group_tests_name(tap_isa_name(i), tests, NULL, NULL);
    }
    return failures;
}
