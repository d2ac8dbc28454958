// The kernels that fold, rescale, resample and interleave, against plain loops in double.

#include <math.h>

#include "kernel_support.h"

enum { WIDEST = 4 * LONGEST, GAP = 3 };

static double folded(tap_fold_kind kind, const float *x, size_t stride, size_t count,
                     float centre) {
    double result = kind == TAP_FOLD_MAX || kind == TAP_FOLD_MIN ? *x : 0;
    for (size_t i = 0; i < count; i++) {
        const double term = x[i * stride];
        if (kind == TAP_FOLD_SUM || kind == TAP_FOLD_SQUARES) {
            result += kind == TAP_FOLD_SUM ? term - centre : (term - centre) * (term - centre);
        } else if (isnan(term) || (kind == TAP_FOLD_MAX ? term > result : term < result)) {
            result = term;
        }
    }
    return result;
}

// Its rows have gaps between them, and nothing follows the last.
static size_t extent_of(const tap_f32_matrix *patch) {
    return (patch->rows - 1) * patch->stride + patch->columns;
}

static tap_f32_matrix random_patch(size_t columns) {
    tap_f32_matrix patch = {NULL, columns + GAP, (size_t)random_int(1, 5), columns};
    patch.data = random_floats(extent_of(&patch));
    return patch;
}

static tap_f32_matrix output_like(tap_f32_matrix patch) {
    patch.data = output_floats(extent_of(&patch));
    return patch;
}

static void folds(void **state) {
    const tap_kernels *k = *state;
    const float special[] = {NAN, INFINITY, -INFINITY};
    for (size_t columns = 1; columns <= WIDEST; columns++) {
        for (tap_fold_kind kind = TAP_FOLD_SUM; kind <= TAP_FOLD_MIN; kind++) {
            describe_case("kind %d, %zu columns", kind, columns);
            const tap_f32_matrix x = random_patch(columns);
            x.data[random_int(0, (int32_t)extent_of(&x) - 1)] = special[random_int(0, 2)];
            const float *centres = random_bool() ? random_floats(columns) : NULL;
            float *y = output_floats(columns);
            k->fold_columns(kind, &x, centres, y);
            for (size_t c = 0; c < columns; c++) {
                const float centre = centres ? centres[c] : 0;
                assert_near(y[c], folded(kind, x.data + c, x.stride, x.rows, centre), 1e-6, 1e-6);
            }
            const float *row = x.data + extent_of(&x) - columns;
            assert_near(k->fold_row(kind, row, columns, 0.5F), folded(kind, row, 1, columns, 0.5F),
                        1e-6, 1e-5);
            release_buffers();
        }
    }
}

static void check_softmax(const tap_kernels *k, size_t columns, bool takes_log) {
    describe_case("%zu columns, logarithm %d", columns, takes_log);
    const tap_f32_matrix x = random_patch(columns);
    for (size_t at = 0; at < extent_of(&x); at++) {
        x.data[at] = at % 7 == 6 ? -INFINITY : roundf(x.data[at] * 8) - 200;
    }
    x.data[random_int(0, (int32_t)extent_of(&x) - 1)] = NAN;
    const tap_f32_matrix y = output_like(x);
    k->softmax_columns(x.data, &y, takes_log);
    for (size_t at = 0; at < extent_of(&x); at++) {
        if (at % x.stride >= columns) {
            assert_untouched(y.data + at);
            continue;
        }
        double total = 0;
        for (size_t row = 0; row < x.rows; row++) {
            total += exp((double)x.data[row * x.stride + at % x.stride]);
        }
        const double share = exp((double)x.data[at]) / total;
        assert_near(y.data[at], takes_log ? log(share) : share, 2e-6, 0);
    }
    release_buffers();
}

static void softmax(void **state) {
    for (size_t columns = 1; columns <= LONGEST; columns++) {
        check_softmax(*state, columns, false);
        check_softmax(*state, columns, true);
    }
}

static void check_rescaling(const tap_kernels *k, size_t columns, bool is_by_column) {
    describe_case("%zu columns, by column %d", columns, is_by_column);
    const tap_f32_matrix x = random_patch(columns);
    const tap_f32_matrix y = output_like(x);
    const size_t terms = is_by_column ? columns : 1;
    const tap_rescaling r = {random_floats(terms), random_floats(terms), random_floats(terms),
                             is_by_column};
    k->rescale(x.data, &r, &y);
    for (size_t at = 0; at < extent_of(&x); at++) {
        const size_t term = at % x.stride % terms;
        if (at % x.stride < columns) {
            const double centred = (double)x.data[at] - r.centres[term];
            assert_near(y.data[at], centred * r.gains[term] + r.biases[term], 0, 1e-6);
        } else {
            assert_untouched(y.data + at);
        }
    }
    release_buffers();
}

static void rescaling(void **state) {
    for (size_t columns = 1; columns <= LONGEST; columns++) {
        check_rescaling(*state, columns, false);
        check_rescaling(*state, columns, true);
    }
}

static void resampling(void **state) {
    const tap_kernels *k = *state;
    for (size_t channels = 1; channels <= WIDEST; channels++) {
        describe_case("%zu channels", channels);
        const float *x = random_floats(5 * channels);
        const tap_blend blends[] = {
            {2, 1, random_floats(1)}, {0, 2, random_floats(2)}, {1, 4, random_floats(4)}};
        const size_t count = TAP_COUNT_OF(blends) * channels;
        float *y = output_floats(count);
        k->resample(x, blends, TAP_COUNT_OF(blends), channels, y);
        for (size_t at = 0; at < count; at++) {
            const tap_blend blend = blends[at / channels];
            double sum = 0;
            for (size_t t = 0; t < blend.count; t++) {
                sum += (double)blend.weights[t] * x[(blend.first + t) * channels + at % channels];
            }
            assert_near(y[at], sum, 0, 1e-6);
        }
        release_buffers();
    }
}

static void interleaving(void **state) {
    const tap_kernels *k = *state;
    for (size_t rows = 2; rows <= TAP_MOST_INTERLEAVED; rows++) {
        for (size_t columns = 1; columns <= WIDEST; columns++) {
            describe_case("%zu rows of %zu", rows, columns);
            const size_t stride = columns + GAP;
            const float *x = random_floats(rows * stride - GAP);
            float *y = output_floats(rows * columns);
            k->interleave(x, stride, y, rows, columns);
            for (size_t at = 0; at < rows * columns; at++) {
                assert_near(y[at], x[at % rows * stride + at / rows], 0, 0);
            }
            release_buffers();
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folds),      cmocka_unit_test(softmax),      cmocka_unit_test(rescaling),
        cmocka_unit_test(resampling), cmocka_unit_test(interleaving),
    };
    return run_on_every_isa(tests, TAP_COUNT_OF(tests));
}
