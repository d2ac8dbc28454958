#include "ops/image/image.h"

#include <math.h>

const char *const tap_filter_names[] = {"nearest", "linear", "cubic", NULL};

double tap_filter_weight(int filter, double distance, double a) {
    const double d = fabs(distance);
    if (d >= tap_filter_radius(filter)) {
        return 0;
    }
    if (filter == TAP_FILTER_LINEAR) {
        return 1 - d;
    }
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (d - 1) * (d - 2) * (d - 2);
}

double *tap_load_pixels(const tap_tensor *images, tap_arena *arena) {
    return tap_load_lanes(images, tap_lanes_of(&images->shape, 1, 2), arena);
}

void tap_store_pixel(const tap_tensor *images, size_t pixel, const double *channels) {
    const tap_lanes lanes = tap_lanes_of(&images->shape, 1, 2);
    tap_store_doubles(tap_lane(images, lanes, pixel), lanes.extent, channels);
}
