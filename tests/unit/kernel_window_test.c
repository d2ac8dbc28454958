// Depthwise convolution, pooling and Winograd's transforms, against plain loops in double.

#include <float.h>
#include <math.h>

#include "kernel_support.h"

enum { MOST_LINES = 3, MOST_AXIS_POINTS = 8 };

static double depthwise_sum(const tap_depthwise_job *job, size_t pixel, size_t channel) {
    double sum = 0;
    for (size_t line = 0; line < job->line_count; line++) {
        for (size_t tap = 0; tap < job->taps; tap++) {
            const int64_t x = job->start + (int64_t)(pixel * job->stride + tap * job->dilation);
            if (x >= 0 && x < (int64_t)job->width) {
                sum += (double)job->lines[line][(size_t)x * job->channels + channel] *
                       job->weights[line][tap * job->channels + channel];
            }
        }
    }
    return sum;
}

// The padding on each side is drawn at random, and may be wider than the kernel.
static void check_depthwise(const tap_kernels *k, tap_depthwise_job job) {
    const int32_t span = (int32_t)((job.taps - 1) * job.dilation + 1);
    job.start = random_int(-span, 1);
    const int64_t end = job.start + (int64_t)((job.count - 1) * job.stride) + span;
    job.width = (size_t)tap_max(end - random_int(0, span), 1);
    job.line_count = (size_t)random_int(0, MOST_LINES);
    describe_case("%zu lines of %zu taps, stride %zu, dilation %zu, %zu pixels of %zu channels",
                  job.line_count, job.taps, job.stride, job.dilation, job.count, job.channels);
    const float *lines[MOST_LINES];
    const float *weights[MOST_LINES];
    for (size_t line = 0; line < job.line_count; line++) {
        float *own = random_floats(job.taps * job.channels);
        // Long sums are scaled down, so that one absolute tolerance serves all.
        for (size_t i = 0; job.taps * job.line_count > 3 && i < job.taps * job.channels; i++) {
            own[i] *= 3 / (float)(job.taps * job.line_count);
        }
        weights[line] = own;
        lines[line] = random_floats(job.width * job.channels);
    }
    job.lines = lines;
    job.weights = weights;
    const size_t extent = job.count * job.channels;
    const float *residual = NULL;
    job.y = output_floats(extent);
    job.epilogue = random_finish(job.channels, job.y, extent, &residual);
    k->depthwise(&job);
    for (size_t i = 0; i < extent; i++) {
        const double sum = depthwise_sum(&job, i / job.channels, i % job.channels);
        assert_near(job.y[i], finished(sum, &job.epilogue, residual, i % job.channels, i), 0, 1e-6);
    }
    release_buffers();
}

static void depthwise(void **state) {
    const tap_kernels *k = *state;
    const size_t channels[] = {1, k->lanes, 2 * k->lanes - 1, 2 * k->lanes + 1};
    tap_depthwise_job job = {0};
    for (job.taps = 1; job.taps <= 8; job.taps++) {
        for (job.stride = 1; job.stride <= 3; job.stride++) {
            for (job.count = 1; job.count <= 23; job.count++) {
                for (size_t i = 0; i < TAP_COUNT_OF(channels); i++) {
                    job.channels = channels[i];
                    job.dilation = random_int(0, 3) ? 1 : 2;
                    check_depthwise(k, job);
                }
            }
        }
    }
}

static void check_pools(const tap_kernels *k, size_t taps, size_t channels, float special) {
    describe_case("%zu taps of %zu channels, with %g", taps, channels, special);
    float *x = random_floats(taps * channels);
    const float **pixels = input_bytes(taps * sizeof *pixels);
    for (size_t t = 0; t < taps; t++) {
        pixels[t] = x + (taps - 1 - t) * channels;
    }
    if (taps) {
        x[random_int(0, (int32_t)(taps * channels) - 1)] = special;
    }
    const float scale = 1.5F / (float)tap_max_size(taps, 1);
    float *largest = output_floats(channels);
    float *sums = output_floats(channels);
    k->max_pool(pixels, taps, largest, channels);
    k->sum_pool(pixels, taps, scale, sums, channels);
    for (size_t c = 0; c < channels; c++) {
        double most = taps ? -INFINITY : -FLT_MAX;
        double sum = 0;
        for (size_t t = 0; t < taps; t++) {
            most = isnan(pixels[t][c]) || pixels[t][c] > most ? pixels[t][c] : most;
            sum += pixels[t][c];
        }
        assert_near(largest[c], most, 0, 0);
        assert_near(sums[c], sum * scale, 0, 1e-6);
    }
    release_buffers();
}

static void pools(void **state) {
    const size_t taps[] = {0, 1, 2, 3, 9, 127, 128, 129, 300};
    const float special[] = {NAN, INFINITY, -INFINITY};
    for (size_t channels = 1; channels <= LONGEST; channels++) {
        for (size_t i = 0; i < TAP_COUNT_OF(taps); i++) {
            check_pools(*state, taps[i], channels, special[(channels + i) % TAP_COUNT_OF(special)]);
        }
    }
}

// A transform along one axis.
typedef struct transform {
    size_t inputs;
    size_t outputs;
    double weights[MOST_AXIS_POINTS][MOST_AXIS_POINTS]; // [output][input]
} transform;

static double finite_point(size_t index) {
    return index ? tap_winograd_points[(index - 1) / 2] * (index % 2 ? 1.0 : -1.0) : 0;
}

// Each point's weights are the coefficients of the product of x - p over the other finite points.
static transform spreading(size_t points) {
    transform t = {points, points};
    for (size_t i = 0; i < points; i++) {
        double *coefficients = t.weights[i];
        coefficients[0] = 1;
        for (size_t other = 0; other < points - 1; other++) {
            for (size_t power = points; other != i && power-- > 0;) {
                coefficients[power] *= -finite_point(other);
                coefficients[power] += power ? coefficients[power - 1] : 0;
            }
        }
    }
    return t;
}

static transform gathering(size_t points, size_t outputs) {
    transform t = {points, outputs};
    for (size_t i = 0; i < outputs; i++) {
        for (size_t j = 0; j < points - 1; j++) {
            t.weights[i][j] = pow(finite_point(j), (double)i);
        }
    }
    t.weights[outputs - 1][points - 1] = 1;
    return t;
}

static size_t tile_size(const tap_winograd_kernel *form, size_t side) {
    return form->is_square ? side * side : side;
}

// One element of a transformed tile.
static double transformed(const tap_winograd_kernel *form, const transform *t,
                          const float *const *tile, size_t index, size_t channel) {
    double sum = 0;
    for (size_t i = 0; i < tile_size(form, t->inputs); i++) {
        const double down = form->is_square ? t->weights[index / t->outputs][i / t->inputs] : 1;
        sum += down * t->weights[index % t->outputs][i % t->inputs] * tile[i][channel];
    }
    return sum;
}

// The weights are short binary fractions, so with numbers like these a transform is exact.
static void fill_with_short_fractions(float *x, size_t count) {
    for (size_t i = 0; i < count; i++) {
        x[i] = (float)random_int(-64, 64) / 256;
    }
}

static void check_spread(const tap_winograd_kernel *form, size_t channels) {
    const transform t = spreading(form->points);
    const size_t count = tile_size(form, form->points);
    const float *pixels[TAP_WINOGRAD_MAX_POINTS];
    for (size_t i = 0; i < count; i++) {
        float *pixel = input_bytes(channels * sizeof *pixel);
        fill_with_short_fractions(pixel, channels);
        pixels[i] = pixel;
    }
    const size_t stride = channels + 2;
    float *y = output_floats(count * stride - 2);
    form->spread(pixels, channels, y, stride);
    for (size_t i = 0; i < count * stride - 2; i++) {
        if (i % stride < channels) {
            assert_near(y[i], transformed(form, &t, pixels, i / stride, i % stride), 0, 0);
        } else {
            assert_untouched(y + i);
        }
    }
    release_buffers();
}

static void check_gather(const tap_winograd_kernel *form, size_t channels) {
    const transform t = gathering(form->points, form->points - form->taps + 1);
    const size_t stride = channels + 2;
    const size_t count = tile_size(form, t.inputs);
    float *x = input_bytes((count * stride - 2) * sizeof *x);
    fill_with_short_fractions(x, count * stride - 2);
    const float *points[TAP_WINOGRAD_MAX_POINTS];
    for (size_t i = 0; i < count; i++) {
        points[i] = x + i * stride;
    }
    const size_t outputs = tile_size(form, t.outputs);
    size_t *offsets = input_bytes(outputs * sizeof *offsets);
    for (size_t i = 0; i < outputs; i++) {
        offsets[i] = random_int(0, 4) ? (outputs - 1 - i) * channels : SIZE_MAX;
    }
    const float *residual = NULL;
    float *y = output_floats(outputs * channels);
    const tap_kernel_epilogue finish = random_finish(channels, y, outputs * channels, &residual);
    form->gather(x, stride, channels, offsets, y, &finish);
    for (size_t i = 0; i < outputs * channels; i++) {
        const size_t pixel = outputs - 1 - i / channels;
        if (offsets[pixel] == SIZE_MAX) {
            assert_left_alone(y, &finish, residual, i);
        } else {
            const double sum = transformed(form, &t, points, pixel, i % channels);
            assert_near(y[i], finished(sum, &finish, residual, i % channels, i), 2e-7, 2e-7);
        }
    }
    release_buffers();
}

static void winograd(void **state) {
    const tap_kernels *k = *state;
    for (size_t i = 0; i < TAP_WINOGRAD_FORMS; i++) {
        const tap_winograd_kernel *form = &k->winograd[i];
        assert_in_range(form->points, form->taps + 1, MOST_AXIS_POINTS);
        assert_in_range(tile_size(form, form->points), 1, TAP_WINOGRAD_MAX_POINTS);
        for (size_t channels = 1; channels <= 17; channels++) {
            describe_case("form %zu, %zu channels", i, channels);
            check_spread(form, channels);
            check_gather(form, channels);
        }
    }
}

static void energy(void **state) {
    const tap_kernels *k = *state;
    for (size_t channels = 1; channels <= 70; channels++) {
        const size_t count = 1 + channels % 5;
        const float *weights = random_floats(channels);
        const float *pixels[5];
        double expected = 0;
        for (size_t p = 0; p < count; p++) {
            pixels[p] = random_floats(channels);
            for (size_t c = 0; c < channels; c++) {
                expected += (double)pixels[p][c] * pixels[p][c] * weights[c];
            }
        }
        describe_case("%zu channels", channels);
        assert_near(k->energy(pixels, count, weights, channels), expected, 1e-5, 1e-4);
        release_buffers();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(depthwise),
        cmocka_unit_test(pools),
        cmocka_unit_test(winograd),
        cmocka_unit_test(energy),
    };
    return run_on_every_isa(tests, TAP_COUNT_OF(tests));
}
