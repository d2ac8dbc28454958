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

tap_status tap_list_axes(tap_ints given, int rank, tap_shape *axes) {
    TAP_TRY(tap_rank_check(given.count));
    *axes = (tap_shape){.rank = given.count ? (int)given.count : rank};
    unsigned seen = 0;
    for (int i = 0; i < axes->rank; i++) {
        int axis = 0;
        TAP_TRY(tap_axis_resolve(given.count ? given.at[i] : i, rank, &axis));
        TAP_REQUIRE(!(seen >> axis & 1), "axis %d is listed twice", axis);
        seen |= 1U << axis;
        axes->dims[i] = axis;
    }
    return NULL;
}

double *tap_load_pixels(const tap_tensor *images, tap_arena *arena) {
    const tap_lanes lanes = tap_lanes_of(&images->shape, 1, 2);
    double *pixels = tap_arena_data(arena, tap_tensor_count(images) * sizeof *pixels);
    for (size_t pixel = 0; pixels && pixel < lanes.outer * lanes.inner; pixel++) {
        tap_load_reals(tap_lane(images, lanes, pixel), lanes.extent, pixels + pixel * lanes.extent);
    }
    return pixels;
}

void tap_store_pixel(const tap_tensor *images, size_t pixel, const double *channels) {
    const tap_lanes lanes = tap_lanes_of(&images->shape, 1, 2);
    tap_store_reals(tap_lane(images, lanes, pixel), lanes.extent, channels);
}
