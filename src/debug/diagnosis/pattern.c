#include "debug/diagnosis/pattern.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "debug/replay/metrics.h"

#define NOT_FINITE 1e30

// Both sides' values. Masked elements are made equal, and those that are not finite are NOT_FINITE.
typedef struct pair {
    double *actual;
    double *right;
    size_t count;
    double energy; // of the error
} pair;

static double square(double x) {
    return x * x;
}

static double explained(const pair *p, double residual) {
    return p->energy > 0 ? fmax(1 - residual / p->energy, 0) : 0;
}

int tap_channel_axis(const tap_tensor *stored) {
    const bool is_image =
        stored->storage.layout == TAP_LAYOUT_CHANNELS_LAST || stored->shape.rank > 3;
    return is_image ? 1 : stored->shape.rank - 1;
}

static void tame(pair *p, tap_pattern *pattern) {
    for (size_t i = 0; i < p->count; i++) {
        double *actual = &p->actual[i];
        double *right = &p->right[i];
        pattern->not_finite += !isfinite(*actual) && isfinite(*right);
        if (tap_is_masked(*actual, *right) ||
            (!isfinite(*actual) && tap_same_non_finite(*actual, *right))) {
            *actual = *right = 0;
        }
        *actual = isnan(*actual) ? NOT_FINITE : fmax(fmin(*actual, NOT_FINITE), -NOT_FINITE);
        *right = isnan(*right) ? NOT_FINITE : fmax(fmin(*right, NOT_FINITE), -NOT_FINITE);
        p->energy += square(*actual - *right);
    }
}

static void measure_ends(const pair *p, const tap_storage *storage, tap_pattern *pattern) {
    const double limit = storage->scale != 0 ? INFINITY : tap_dtype_highest(storage->dtype);
    pattern->low = INFINITY;
    pattern->high = -INFINITY;
    for (size_t i = 0; i < p->count; i++) {
        pattern->low = fmin(pattern->low, p->actual[i]);
        pattern->high = fmax(pattern->high, p->actual[i]);
    }
    double held = 0;
    double kept = 0;
    double unclipped = 0;
    for (size_t i = 0; i < p->count; i++) {
        const double error = square(p->actual[i] - p->right[i]);
        const double clamped = fmin(fmax(p->right[i], pattern->low), pattern->high);
        held += fabs(p->right[i]) <= limit || fabs(p->right[i]) == NOT_FINITE ? error : 0;
        kept += p->actual[i] != 0 ? error : 0;
        unclipped += square(p->actual[i] - clamped);
        pattern->clipped_count += clamped != p->right[i];
        if (error > square(p->actual[pattern->worst] - p->right[pattern->worst])) {
            pattern->worst = i;
        }
    }
    pattern->out_of_range = explained(p, held);
    pattern->flushed = explained(p, kept);
    pattern->clipped = explained(p, unclipped);
}

// A value that overflows inside an op comes out at the end of the range, or as no number at all.
static double share_blown_up(const pair *p, const tap_storage *storage) {
    const double limit =
        tap_dtype_is_float(storage->dtype) ? tap_dtype_highest(storage->dtype) : INFINITY;
    double sizes[2] = {0};
    size_t counts[2] = {0};
    double rest = 0;
    for (size_t i = 0; i < p->count; i++) {
        const bool is_blown = fabs(p->actual[i]) >= fmin(limit, NOT_FINITE);
        sizes[is_blown] += fabs(p->right[i]);
        counts[is_blown]++;
        rest += is_blown ? 0 : square(p->actual[i] - p->right[i]);
    }
    const bool are_largest = sizes[1] * (double)counts[0] >= sizes[0] * (double)counts[1];
    return are_largest ? explained(p, rest) : 0;
}

// The sums of a least-squares line from the right values to the error.
typedef struct line {
    double count, x, y, xx, xy, yy;
    double first; // actual value
    bool varies;  // whether the actual values do
} line;

static void add_point(line *l, double right, double actual) {
    const double error = actual - right;
    l->first = l->count > 0 ? l->first : actual;
    l->varies |= actual != l->first;
    l->count++;
    l->x += right;
    l->y += error;
    l->xx += right * right;
    l->xy += right * error;
    l->yy += error * error;
}

static double spread_of(const line *l) {
    return l->xx - l->x * l->x / l->count;
}

static double slope_of(const line *l) {
    return spread_of(l) > 1e-12 * l->xx ? (l->xy - l->x * l->y / l->count) / spread_of(l) : 0;
}

static double residual_of(const line *l) {
    return l->yy - l->y * l->y / l->count - square(slope_of(l)) * spread_of(l);
}

static tap_status fit_lines(const pair *p, const tap_shape *shape, int axis, tap_arena *arena,
                            tap_pattern *pattern) {
    // With fewer points than this in a channel, a line through them shows nothing.
    enum { FEWEST_POINTS = 8 };
    const size_t channels = axis >= 0 ? (size_t)shape->dims[axis] : 1;
    const size_t inner = tap_shape_span(shape, axis + 1, shape->rank);
    line *lines = TAP_NEW(arena, line, channels);
    TAP_CHECK_ALLOC(lines);
    line all = {0};
    for (size_t i = 0; i < p->count; i++) {
        add_point(&all, p->right[i], p->actual[i]);
        add_point(&lines[i / inner % channels], p->right[i], p->actual[i]);
    }
    double residual = 0;
    double spread = 0;
    bool varies = false;
    for (size_t c = 0; c < channels; c++) {
        residual += residual_of(&lines[c]);
        spread += spread_of(&lines[c]);
        varies |= lines[c].varies;
    }
    pattern->affine = explained(p, residual_of(&all));
    pattern->gain = 1 + slope_of(&all);
    pattern->shift = (all.y - slope_of(&all) * all.x) / all.count;
    pattern->is_dead |= !all.varies || (!varies && spread > 1e-9 * all.xx);
    if (p->count / channels >= FEWEST_POINTS) {
        pattern->affine_by_channel = fmax(pattern->affine_by_channel, explained(p, residual));
    }
    return NULL;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static size_t count_levels(const double *sorted, size_t count, double gap) {
    size_t levels = count > 0;
    for (size_t i = 1, last = 0; i < count; i++) {
        if (sorted[i] - sorted[last] > gap) {
            levels++;
            last = i;
        }
    }
    return levels;
}

// This leaves only the wrong elements, sorted.
static void compare_sorted(pair *p, double rounding, tap_pattern *pattern) {
    const double noticeable = fmax(8 * rounding, 1e-3 * sqrt(p->energy / (double)p->count));
    double energy = 0;
    size_t wrong = 0;
    for (size_t i = 0; i < p->count; i++) {
        if (fabs(p->actual[i] - p->right[i]) > noticeable) {
            energy += square(p->actual[i] - p->right[i]);
            p->actual[wrong] = p->actual[i];
            p->right[wrong++] = p->right[i];
        }
    }
    qsort(p->actual, wrong, sizeof(double), ascending);
    qsort(p->right, wrong, sizeof(double), ascending);
    double left = 0;
    for (size_t i = 0; i < wrong; i++) {
        left += square(p->actual[i] - p->right[i]);
    }
    pattern->wrong = wrong;
    pattern->is_reordered =
        wrong > 1 && left < 1e-4 * energy && left <= square(noticeable) * (double)wrong / 4;
    const size_t levels = count_levels(p->actual, wrong, rounding);
    pattern->is_coarse =
        left > 0.7 * energy && levels > 2 && 3 * levels < count_levels(p->right, wrong, rounding);
}

tap_status tap_find_pattern(const tap_tensor *actual, const tap_tensor *right,
                            const tap_tensor *stored, double rounding, tap_arena *arena,
                            tap_pattern *pattern) {
    pair p = {tap_tensor_doubles(actual, arena), tap_tensor_doubles(right, arena),
              tap_tensor_count(right)};
    TAP_CHECK_ALLOC(p.actual && p.right);
    *pattern = (tap_pattern){p.count};
    if (!p.count) {
        return NULL;
    }
    tame(&p, pattern);
    measure_ends(&p, &stored->storage, pattern);
    pattern->blown_up = share_blown_up(&p, &stored->storage);
    TAP_TRY(fit_lines(&p, &right->shape, right->shape.rank - 1, arena, pattern));
    if (right->shape.rank > 2) {
        TAP_TRY(fit_lines(&p, &right->shape, 1, arena, pattern));
    }
    compare_sorted(&p, rounding, pattern);
    return NULL;
}
