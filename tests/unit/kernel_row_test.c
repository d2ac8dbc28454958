// The kernels that reduce or normalise a row, against plain loops in double.

#include <math.h>
#include <string.h>

#include "kernel_support.h"

enum { LONGEST_ROW = 2 * LONGEST };

// So far below zero that exp underflows unless the largest is taken off. Some are masked out.
static float *random_logits(size_t count) {
    float *x = random_floats(count);
    for (size_t i = 0; i < count; i++) {
        x[i] = i % 5 == 4 ? -INFINITY : x[i] * 8 - 200;
    }
    return x;
}

static double sum_of_powers(const float *x, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += exp((double)x[i]);
    }
    return total;
}

static void softmax(void **state) {
    const tap_kernels *k = *state;
    for (size_t count = 1; count <= LONGEST_ROW; count++) {
        describe_case("%zu elements", count);
        const float *x = random_logits(count);
        const double total = sum_of_powers(x, count);
        float *y = output_floats(count);
        float *logarithms = output_floats(count);
        k->softmax(x, y, count);
        k->log_softmax(x, logarithms, count);
        for (size_t i = 0; i < count; i++) {
            assert_near(y[i], exp((double)x[i]) / total, 2e-6, 0);
            assert_near(logarithms[i], log(exp((double)x[i]) / total), 2e-6, 0);
        }
        release_buffers();
    }
}

static void softmax_spreads_nan(void **state) {
    const tap_kernels *k = *state;
    for (size_t place = 0; place < LONGEST; place++) {
        describe_case("NaN at %zu", place);
        float *x = random_logits(LONGEST);
        float *y = output_floats(LONGEST);
        float *logarithms = output_floats(LONGEST);
        x[place] = NAN;
        k->softmax(x, y, LONGEST);
        k->log_softmax(x, logarithms, LONGEST);
        for (size_t i = 0; i < LONGEST; i++) {
            assert_near(y[i], NAN, 0, 0);
            assert_near(logarithms[i], NAN, 0, 0);
        }
        release_buffers();
    }
}

// Checks one more part of a row. `*total` is the sum of the powers so far, with nothing taken off.
static void check_part(const tap_kernels *k, size_t count, bool is_masked_out,
                       tap_running_softmax *running, double *total) {
    const float scale = random_bool() ? 1 : 0.5F;
    const float *x = random_logits(count);
    float *mask = is_masked_out || random_bool() ? random_floats(count) : NULL;
    float *logits = output_floats(count);
    float largest = running->largest;
    for (size_t i = 0; i < count; i++) {
        if (is_masked_out) {
            mask[i] = -INFINITY;
        }
        logits[i] = x[i] + (mask ? mask[i] : 0);
        largest = fmaxf(largest, logits[i]);
    }
    float *y = output_floats(count);
    for (size_t i = 0; i < count; i++) {
        y[i] = x[i] / scale;
    }
    const tap_running_softmax before = *running;
    const float factor = k->attention.continue_softmax(y, mask, scale, count, running);
    const double unit = isinf(largest) ? 1 : exp((double)largest);
    for (size_t i = 0; i < count; i++) {
        assert_near(y[i], exp((double)logits[i]) / unit, 2e-6, 0);
    }
    // Any finite factor will do for parts that are all zero.
    assert_near(before.total * factor, *total / unit, 2e-6, 0);
    *total += sum_of_powers(logits, count);
    assert_near(running->largest, largest, 0, 0);
    assert_near(running->total, *total / unit, 2e-6, 0);
    release_buffers();
}

static void running_softmax(void **state) {
    for (size_t count = 1; count <= LONGEST_ROW; count++) {
        tap_running_softmax running = {-INFINITY, 0};
        double total = 0;
        for (size_t part = 0; part < 4; part++) {
            describe_case("part %zu, of %zu elements", part, count);
            check_part(*state, count, part == count % 5, &running, &total);
        }
    }
}

static void check_norm(const tap_kernels *k, size_t count, bool centres) {
    describe_case("%zu elements, centred %d", count, centres);
    const float *x = random_floats(count);
    const float *scale = count % 2 ? random_floats(count) : NULL;
    const float *bias = count % 3 ? random_floats(count) : NULL;
    float *y = output_floats(count);
    double mean = 0;
    double square = 0;
    for (size_t i = 0; i < count; i++) {
        mean += centres ? x[i] / (double)count : 0;
        square += (double)x[i] * x[i] / (double)count;
    }
    const tap_row_moments moments = k->normalize(x, scale, bias, 0.01F, centres, y, count);
    assert_near(moments.mean, mean, 0, 1e-6);
    assert_near(moments.inverse_deviation, 1 / sqrt(square - mean * mean + 0.01), 2e-6, 0);
    for (size_t i = 0; i < count; i++) {
        const double unit = (x[i] - mean) / sqrt(square - mean * mean + 0.01);
        assert_near(y[i], unit * (scale ? scale[i] : 1) + (bias ? bias[i] : 0), 0, 2e-6);
    }
    release_buffers();
}

static void norms(void **state) {
    for (size_t count = 1; count <= LONGEST_ROW; count++) {
        check_norm(*state, count, true);
        check_norm(*state, count, false);
    }
    check_norm(*state, 10001, true);
}

// Whole numbers make the sum exact in any order.
static void check_sum(const tap_kernels *k, size_t count) {
    describe_case("%zu elements", count);
    float *x = input_bytes(count * sizeof *x);
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        x[i] = (float)random_int(1, 99);
        total += x[i];
    }
    assert_near(k->fold_row(TAP_FOLD_SUM, x, count, 0), total, 0, 0);
    release_buffers();
}

static void sums(void **state) {
    for (size_t count = 1; count <= LONGEST_ROW; count++) {
        check_sum(*state, count);
    }
    check_sum(*state, 10001);
}

static void ranges(void **state) {
    const tap_kernels *k = *state;
    const float starts[][2] = {{INFINITY, -INFINITY}, {0, 0}, {-0.5F, 2}};
    const float special[] = {NAN, NAN, NAN, NAN, INFINITY, -INFINITY};
    for (size_t count = 1; count <= LONGEST_ROW; count++) {
        for (size_t start = 0; start < TAP_COUNT_OF(starts); start++) {
            describe_case("%zu elements, start %zu", count, start);
            float *x = random_floats(count);
            x[random_int(0, (int32_t)count - 1)] = NAN;
            x[random_int(0, (int32_t)count - 1)] =
                special[random_int(0, TAP_COUNT_OF(special) - 1)];
            float *range = memcpy(output_floats(2), starts[start], sizeof starts[start]);
            float low = range[0];
            float high = range[1];
            for (size_t i = 0; i < count; i++) {
                low = fminf(low, x[i]);
                high = fmaxf(high, x[i]);
            }
            k->widen_range(x, count, range);
            assert_near(range[0], low, 0, 0);
            assert_near(range[1], high, 0, 0);
            release_buffers();
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(softmax),
        cmocka_unit_test(softmax_spreads_nan),
        cmocka_unit_test(running_softmax),
        cmocka_unit_test(norms),
        cmocka_unit_test(sums),
        cmocka_unit_test(ranges),
    };
    return run_on_every_isa(tests, TAP_COUNT_OF(tests));
}
