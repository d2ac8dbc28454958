#include "debug/diagnosis/portrait.h"

#include <math.h>

static bool is_drawn(double actual, double right) {
    return isfinite(actual) && isfinite(right) && !tap_is_masked(actual, right);
}

static size_t bin_of(const tap_portrait *portrait, double value) {
    const double width = portrait->high - portrait->low;
    const double share = width > 0 && isfinite(width) ? (value - portrait->low) / width : 0;
    return tap_min_size((size_t)(share * TAP_PORTRAIT_BINS), TAP_PORTRAIT_BINS - 1);
}

static void paint_histograms(const tap_suspect *suspect, tap_portrait *portrait) {
    const size_t count = tap_tensor_count(&suspect->right);
    portrait->low = INFINITY;
    portrait->high = -INFINITY;
    for (int counts = 0; counts < 2; counts++) {
        for (size_t i = 0; i < count; i++) {
            const double actual = tap_real_at(&suspect->actual, i);
            const double right = tap_real_at(&suspect->right, i);
            if (is_drawn(actual, right) && counts) {
                portrait->actual_counts[bin_of(portrait, actual)]++;
                portrait->right_counts[bin_of(portrait, right)]++;
            } else if (is_drawn(actual, right)) {
                portrait->low = fmin(portrait->low, fmin(actual, right));
                portrait->high = fmax(portrait->high, fmax(actual, right));
            }
        }
    }
}

static void note_error(tap_error_profile *profile, size_t index, double error) {
    const size_t bin = index * profile->count / profile->extent;
    if (error > profile->errors[profile->worst * profile->count / profile->extent]) {
        profile->worst = index;
    }
    profile->errors[bin] = fmax(profile->errors[bin], error);
}

static void paint_profiles(const tap_suspect *suspect, tap_portrait *portrait) {
    const tap_shape *shape = &suspect->right.shape;
    const int axis = portrait->channel_axis;
    const size_t count = tap_shape_count(shape);
    const size_t channels = axis >= 0 ? (size_t)shape->dims[axis] : 1;
    const size_t inner = tap_shape_span(shape, axis + 1, shape->rank);
    if (!channels || !inner) {
        return;
    }
    const size_t positions = count / channels;
    portrait->by_channel = (tap_error_profile){channels, tap_min_size(channels, TAP_PORTRAIT_BINS)};
    portrait->by_position =
        (tap_error_profile){positions, tap_min_size(positions, TAP_PORTRAIT_BINS)};
    for (size_t i = 0; i < count; i++) {
        const double actual = tap_real_at(&suspect->actual, i);
        const double right = tap_real_at(&suspect->right, i);
        const bool agrees = tap_is_masked(actual, right) || tap_same_non_finite(actual, right);
        const double error = agrees ? 0 : isnan(actual - right) ? INFINITY : fabs(actual - right);
        note_error(&portrait->by_channel, i / inner % channels, error);
        note_error(&portrait->by_position, i / (inner * channels) * inner + i % inner, error);
    }
}

tap_status tap_paint_portrait(const tap_suspect *suspect, const tap_pattern *pattern,
                              tap_arena *arena, const tap_portrait **portrait) {
    const tap_tensor *stored = &suspect->measured->record->tensor;
    tap_portrait *made = TAP_NEW(arena, tap_portrait, 1);
    TAP_CHECK_ALLOC(made);
    made->channel_axis = tap_channel_axis(stored);
    made->gain = pattern->gain;
    made->shift = pattern->shift;
    made->clipped_share = (double)pattern->clipped_count / (double)tap_max_size(pattern->count, 1);
    made->not_finite = pattern->not_finite;
    paint_histograms(suspect, made);
    paint_profiles(suspect, made);
    *portrait = made;
    return NULL;
}
