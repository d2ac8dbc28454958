#include "quantizer/snr.h"

#include <math.h>

#include "base/numbers.h"

#define LEAST_NOISE 1e-10
#define MOST_NOISE 100.0

static double noise_of(const tap_tensor *actual, const tap_tensor *right) {
    double signal = 0;
    double error = 0;
    for (size_t done = 0, count = tap_tensor_count(right); done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double x[TAP_CHUNK];
        double y[TAP_CHUNK];
        tap_load_doubles(tap_tensor_run(actual, done), length, x);
        tap_load_doubles(tap_tensor_run(right, done), length, y);
        for (size_t i = 0; i < length; i++) {
            signal += isfinite(y[i]) ? y[i] * y[i] : 0;
            error +=
                x[i] == y[i] || (isnan(x[i]) && isnan(y[i])) ? 0 : (x[i] - y[i]) * (x[i] - y[i]);
        }
    }
    return error == 0 ? LEAST_NOISE : fmax(fmin(error / signal, MOST_NOISE), LEAST_NOISE);
}

tap_status tap_relative_noise(const tap_tensor *actual, const tap_tensor *right, double *noise) {
    *noise = MOST_NOISE;
    if (!tap_shape_equal(&actual->shape, &right->shape)) {
        return NULL;
    }
    tap_arena scratch = {0};
    tap_tensor x;
    tap_tensor y;
    tap_status status = tap_tensor_as_plain(actual, &scratch, &x);
    status = status ? status : tap_tensor_as_plain(right, &scratch, &y);
    *noise = status ? *noise : noise_of(&x, &y);
    tap_arena_release(&scratch);
    return status;
}

double tap_noise_to_snr_db(double noise) {
    return -10 * log10(fmax(noise, LEAST_NOISE));
}
