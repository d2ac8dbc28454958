#include "debug/replay/metrics.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

// The mildest mask in common use is -10000, and scores are added to it.
#define MASK_CEILING (-9000.0)

bool tap_same_non_finite(double actual, double expected) {
    return actual == expected || (isnan(actual) && isnan(expected));
}

bool tap_is_masked(double actual, double expected) {
    return (actual <= MASK_CEILING && expected <= MASK_CEILING) ||
           (expected == INFINITY && actual >= tap_dtype_highest(TAP_FLOAT16));
}

static void add_element(tap_metrics *m, double actual, double expected, bool skips_masks) {
    if (skips_masks && tap_is_masked(actual, expected)) {
        m->masked++;
    } else if (!isfinite(actual) || !isfinite(expected)) {
        m->mismatched += !tap_same_non_finite(actual, expected);
    } else {
        const double error = actual - expected;
        m->count++;
        m->largest_error = fabs(error) > m->largest_error ? fabs(error) : m->largest_error;
        m->largest_expected =
            fabs(expected) > m->largest_expected ? fabs(expected) : m->largest_expected;
        m->error_energy += error * error;
        m->expected_energy += expected * expected;
        m->actual_energy += actual * actual;
        m->correlation += actual * expected;
    }
}

void tap_metrics_add(tap_metrics *metrics, const tap_tensor *actual, const tap_tensor *expected,
                     bool skips_masks) {
    if (!tap_shape_equal(&actual->shape, &expected->shape)) {
        metrics->mismatched += tap_max_size(tap_tensor_count(expected), 1);
        return;
    }
    const size_t count = tap_tensor_count(expected);
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double left[TAP_CHUNK];
        double right[TAP_CHUNK];
        tap_load_doubles(tap_tensor_run(actual, done), length, left);
        tap_load_doubles(tap_tensor_run(expected, done), length, right);
        for (size_t i = 0; i < length; i++) {
            add_element(metrics, left[i], right[i], skips_masks);
        }
    }
}

double tap_largest_magnitude(const tap_tensor *tensor, bool skips_masks) {
    tap_metrics metrics = {0};
    tap_metrics_add(&metrics, tensor, tensor, skips_masks);
    return metrics.largest_expected;
}

void tap_metrics_merge(tap_metrics *metrics, const tap_metrics *more) {
    metrics->count += more->count;
    metrics->largest_error = fmax(metrics->largest_error, more->largest_error);
    metrics->largest_expected = fmax(metrics->largest_expected, more->largest_expected);
    metrics->error_energy += more->error_energy;
    metrics->expected_energy += more->expected_energy;
    metrics->actual_energy += more->actual_energy;
    metrics->correlation += more->correlation;
    metrics->masked += more->masked;
    metrics->mismatched += more->mismatched;
}

double tap_metrics_rms(const tap_metrics *metrics) {
    return metrics->count ? sqrt(metrics->error_energy / (double)metrics->count) : 0;
}

double tap_metrics_relative(const tap_metrics *metrics) {
    if (metrics->mismatched) {
        return INFINITY;
    }
    return metrics->expected_energy > 0 ? sqrt(metrics->error_energy / metrics->expected_energy)
                                        : tap_metrics_rms(metrics);
}

double tap_metrics_max_error(const tap_metrics *metrics) {
    return metrics->largest_error / (metrics->largest_expected > 0 ? metrics->largest_expected : 1);
}

double tap_metrics_snr_db(const tap_metrics *metrics) {
    if (metrics->error_energy == 0) {
        return INFINITY;
    }
    return 10 * log10(metrics->expected_energy / metrics->error_energy);
}

double tap_metrics_cosine(const tap_metrics *metrics) {
    if (metrics->actual_energy == 0 || metrics->expected_energy == 0) {
        return metrics->error_energy == 0;
    }
    return metrics->correlation / (sqrt(metrics->actual_energy) * sqrt(metrics->expected_energy));
}

tap_text tap_position_text(const tap_shape *shape, size_t element) {
    tap_shape at = *shape;
    for (int axis = shape->rank; axis-- > 0; element /= (size_t)shape->dims[axis]) {
        at.dims[axis] = (int64_t)(element % (size_t)shape->dims[axis]);
    }
    tap_text text = at.rank ? tap_shape_text(&at) : (tap_text){""};
    for (char *c = text.chars; (c = strchr(c, 'x'));) {
        *c = ',';
    }
    return text;
}
