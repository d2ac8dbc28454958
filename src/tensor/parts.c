#include "tensor/parts.h"

#include <math.h>
#include <stdlib.h>

#include "base/half.h"
#include "base/numbers.h"

// Fewer values than this may all be small by chance, however often a batch repeats them.
enum { SMALLEST_PART = 4 };
// Any further parts share one SNR.
enum { MOST_SCALES = 32 };
// Elements are in different parts if this many powers of two between them are empty.
enum { EMPTY_BINADES = 4, BINADES = 320 };
// Slices are in different parts if one is this much smaller than the next, or than its part's
// first.
#define SLICE_GAP 4.0
#define SLICE_SPAN 64.0
// A part of only negative numbers that reaches this is a mask.
#define MILDEST_MASK 64.0
// Beside the largest magnitude, or beside 1, what is this much smaller may be only a rounded zero.
#define NEGLIGIBLE 1e-3

typedef struct part {
    double peak;
    size_t count;
    size_t zeros;
    double values[SMALLEST_PART]; // the first that differ
    size_t value_count;
    bool has_negative;
    bool has_positive;
    size_t index; // of a slice
} part;

typedef struct judge {
    const tap_shape *shape;
    size_t count;
    const double *expected;
    double *scales; // by element
    int8_t *axes;   // by element: that of the slice which set its scale
    double mask;    // magnitudes from here on belong to a mask
    double peak;    // of the rest
} judge;

static void add_value(part *p, double value) {
    for (size_t i = 0; i < p->value_count; i++) {
        if (p->values[i] == value) {
            return;
        }
    }
    p->values[p->value_count++] = value;
}

static void add_element(part *p, double value) {
    if (p->value_count < SMALLEST_PART) {
        add_value(p, value);
    }
    p->peak = fabs(value) > p->peak ? fabs(value) : p->peak;
    p->count++;
    p->zeros += value == 0;
    p->has_negative |= value < 0;
    p->has_positive |= value > 0;
}

static void merge(part *p, const part *more) {
    p->peak = fmax(p->peak, more->peak);
    p->count += more->count;
    p->has_negative |= more->has_negative;
    p->has_positive |= more->has_positive;
}

// Small probabilities, and what a Relu lets through, are meant to count for little.
static double scale_of(const judge *j, const part *p) {
    const double unit = fmin(j->peak, 1);
    return fmax(p->peak, p->has_negative ? NEGLIGIBLE * unit : unit);
}

static size_t binade_of(double value) {
    return (size_t)tap_clamp(ilogb(value) + BINADES / 2, 0, BINADES - 1);
}

// Parts the elements by their magnitudes alone, wherever there is a wide gap.
static void part_by_magnitude(judge *j) {
    part binades[BINADES] = {0};
    for (size_t i = 0; i < j->count; i++) {
        if (isnormal(j->expected[i])) {
            add_element(&binades[binade_of(j->expected[i])], j->expected[i]);
        }
    }
    size_t below = 0;
    for (size_t b = 0; b < BINADES; b++) {
        below += binades[b].value_count;
    }
    part parts[BINADES] = {0};
    size_t part_of[BINADES] = {0};
    size_t last = 0;
    for (size_t b = BINADES, empty = 0; b-- > 0; below -= binades[b].value_count) {
        last += binades[b].count && parts[last].count && empty >= EMPTY_BINADES &&
                below >= SMALLEST_PART;
        empty = binades[b].count ? 0 : empty + 1;
        merge(&parts[last], &binades[b]);
        part_of[b] = last;
    }
    size_t first = 0;
    while (first < last && !parts[first].has_positive && parts[first].peak >= MILDEST_MASK) {
        first++;
    }
    j->peak = parts[first].peak;
    j->mask = first ? 2 * j->peak : INFINITY;
    for (size_t i = 0; i < j->count; i++) {
        const size_t own = isnormal(j->expected[i]) ? part_of[binade_of(j->expected[i])] : first;
        j->scales[i] = scale_of(j, &parts[own]);
        j->axes[i] = -1;
    }
}

static int largest_first(const void *a, const void *b) {
    const double first = ((const part *)a)->peak;
    const double second = ((const part *)b)->peak;
    return (first < second) - (first > second);
}

static bool is_ordinary(const judge *j, double value) {
    return fabs(value) < j->mask;
}

// A slice that is mostly zeros has no size of its own.
static void scale_slices(const judge *j, part *slices, size_t extent, double *scales) {
    for (size_t i = 0; i < extent; i++) {
        const bool is_vague =
            slices[i].value_count < SMALLEST_PART || 2 * slices[i].zeros >= slices[i].count;
        slices[i].peak = is_vague ? j->peak : slices[i].peak;
        slices[i].index = i;
    }
    qsort(slices, extent, sizeof *slices, largest_first);
    for (size_t begin = 0, end = 1; begin < extent; begin = end++) {
        part group = slices[begin];
        while (end < extent && SLICE_GAP * slices[end].peak > slices[end - 1].peak &&
               SLICE_SPAN * slices[end].peak >= group.peak) {
            merge(&group, &slices[end++]);
        }
        for (size_t i = begin; i < end; i++) {
            scales[slices[i].index] = scale_of(j, &group);
        }
    }
}

static tap_status part_along(judge *j, int axis, tap_arena *scratch) {
    const size_t extent = (size_t)j->shape->dims[axis];
    const size_t inner = tap_shape_span(j->shape, axis + 1, j->shape->rank);
    if (extent < 2 || j->count < SMALLEST_PART * extent) {
        return NULL;
    }
    part *slices = TAP_NEW(scratch, part, extent);
    double *scales = TAP_NEW(scratch, double, extent);
    TAP_CHECK_ALLOC(slices && scales);
    for (size_t run = 0; run < j->count / inner; run++) {
        for (size_t i = run * inner; i < (run + 1) * inner; i++) {
            if (is_ordinary(j, j->expected[i])) {
                add_element(&slices[run % extent], j->expected[i]);
            }
        }
    }
    scale_slices(j, slices, extent, scales);
    for (size_t run = 0; run < j->count / inner; run++) {
        for (size_t i = run * inner; i < (run + 1) * inner; i++) {
            if (is_ordinary(j, j->expected[i]) && scales[run % extent] < j->scales[i]) {
                j->scales[i] = scales[run % extent];
                j->axes[i] = (int8_t)axis;
            }
        }
    }
    return NULL;
}

static double error_of(double actual, double expected, double scale, bool forgives_masks) {
    if (actual == expected || (isnan(actual) && isnan(expected)) ||
        (forgives_masks && actual <= -TAP_LARGEST_HALF / 2 && expected <= -1e8)) {
        return 0;
    }
    const double error = fabs(actual - expected) / (scale > 0 ? scale : 1);
    return isnan(error) ? INFINITY : error;
}

// The squares of the errors and the values of the elements that share a scale, in units of it.
typedef struct energies {
    struct {
        double scale;
        double error;
        double signal;
    } at[MOST_SCALES];
    size_t count;
} energies;

static void add_energy(energies *all, double scale, double error, double value) {
    size_t i = 0;
    while (i < all->count && i + 1 < MOST_SCALES && all->at[i].scale != scale) {
        i++;
    }
    all->count = tap_max_size(all->count, i + 1);
    all->at[i].scale = scale;
    all->at[i].error += error * error;
    all->at[i].signal += isfinite(value) && scale > 0 ? value / scale * (value / scale) : 0;
}

// A part that is negligible beside its scale counts as one element of that size.
static double lowest_snr_db(const energies *all) {
    double lowest = INFINITY;
    for (size_t i = 0; i < all->count; i++) {
        lowest = fmin(lowest, 10 * log10(fmax(all->at[i].signal, 1) / all->at[i].error));
    }
    return lowest;
}

static tap_status judge_floats(const tap_tensor *actual, const tap_tensor *expected,
                               bool forgives_masks, tap_arena *scratch, tap_part_error *result) {
    const size_t count = tap_tensor_count(expected);
    judge j = {&expected->shape, count, tap_tensor_doubles(expected, scratch),
               TAP_NEW(scratch, double, count), TAP_NEW(scratch, int8_t, count)};
    const double *given = tap_tensor_doubles(actual, scratch);
    TAP_CHECK_ALLOC(j.expected && j.scales && j.axes && given);
    part_by_magnitude(&j);
    for (int axis = 0; count && axis < j.shape->rank; axis++) {
        TAP_TRY(part_along(&j, axis, scratch));
    }
    double peak = 0;
    energies sums = {0};
    for (size_t i = 0; i < count; i++) {
        const double error = error_of(given[i], j.expected[i], j.scales[i], forgives_masks);
        if (error > result->error) {
            *result = (tap_part_error){error, i, j.scales[i], .axis = j.axes[i]};
        }
        add_energy(&sums, j.scales[i], error, j.expected[i]);
        peak = isfinite(j.expected[i]) && fabs(j.expected[i]) > peak ? fabs(j.expected[i]) : peak;
    }
    result->peak = peak;
    result->snr_db = lowest_snr_db(&sums);
    return NULL;
}

tap_status tap_error_by_parts(const tap_tensor *actual, const tap_tensor *expected,
                              bool forgives_masks, tap_part_error *result) {
    *result = (tap_part_error){.axis = -1, .snr_db = INFINITY};
    if (actual->dtype != expected->dtype || !tap_shape_equal(&actual->shape, &expected->shape)) {
        *result = (tap_part_error){INFINITY, .axis = -1, .snr_db = -INFINITY};
        return NULL;
    }
    if (tap_dtype_is_float(expected->dtype)) {
        tap_arena scratch = {0};
        tap_status status = judge_floats(actual, expected, forgives_masks, &scratch, result);
        tap_arena_release(&scratch);
        return status;
    }
    for (size_t i = tap_tensor_count(expected); i-- > 0;) {
        if (tap_int_at(actual, i) != tap_int_at(expected, i)) {
            *result = (tap_part_error){INFINITY, i, .axis = -1, .snr_db = -INFINITY};
        }
    }
    return NULL;
}
