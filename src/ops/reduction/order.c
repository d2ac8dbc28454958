#include "ops/reduction/order.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

// The bits of a float's magnitude rise with its value.
static int64_t key_of_real(double value) {
    if (isnan(value)) {
        return TAP_NAN_KEY;
    }
    const double magnitude = fabs(value);
    int64_t bits = 0;
    memcpy(&bits, &magnitude, sizeof bits);
    return value < 0 ? -bits : bits;
}

void tap_load_keys(tap_run run, size_t count, int64_t *keys) {
    if (!tap_dtype_is_float(run.dtype)) {
        tap_load_ints(run, count, keys);
        for (size_t i = 0; run.dtype == TAP_UINT64 && i < count; i++) {
            keys[i] ^= INT64_MIN;
        }
        return;
    }
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        tap_load_doubles(tap_run_advance(run, done), length, values);
        for (size_t i = 0; i < length; i++) {
            keys[done + i] = key_of_real(values[i]);
        }
    }
}

int tap_compare_rows(tap_key_rows rows, int64_t a, int64_t b) {
    const int64_t *left = rows.keys + (size_t)a * rows.width;
    const int64_t *right = rows.keys + (size_t)b * rows.width;
    for (size_t i = 0; i < rows.width; i++) {
        if (left[i] != right[i]) {
            return left[i] < right[i] ? -1 : 1;
        }
    }
    return 0;
}

static bool precedes(tap_key_rows rows, int64_t a, int64_t b) {
    const int comparison = tap_compare_rows(rows, a, b);
    return comparison ? comparison < 0 : a < b;
}

// Puts `row` into the hole at `at` of a heap that has its highest row on top.
static void sift_down(tap_key_rows rows, int64_t *heap, size_t size, size_t at, int64_t row) {
    for (size_t child = 2 * at + 1; child < size; child = 2 * at + 1) {
        if (child + 1 < size && precedes(rows, heap[child], heap[child + 1])) {
            child++;
        }
        if (precedes(rows, heap[child], row)) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = row;
}

// A heap needs no memory beyond the result, and drops most rows with one comparison.
void tap_sort_lowest(tap_key_rows rows, size_t wanted, int64_t *order) {
    if (!wanted) {
        return;
    }
    for (size_t row = wanted; row-- > 0;) {
        sift_down(rows, order, wanted, row, (int64_t)row);
    }
    for (size_t row = wanted; row < rows.count; row++) {
        if (precedes(rows, (int64_t)row, order[0])) {
            sift_down(rows, order, wanted, 0, (int64_t)row);
        }
    }
    for (size_t size = wanted - 1; size > 0; size--) {
        const int64_t displaced = order[size];
        order[size] = order[0];
        sift_down(rows, order, size, 0, displaced);
    }
}
