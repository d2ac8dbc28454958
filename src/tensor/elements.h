// Reading and writing runs of elements of any type, at any alignment.

#ifndef TAP_TENSOR_ELEMENTS_H
#define TAP_TENSOR_ELEMENTS_H

#include "tensor/dtype.h"

// Evenly spaced elements. Offset and stride count elements, so 4-bit types need no special case.
typedef struct tap_run {
    tap_dtype dtype;
    void *data;
    int64_t offset;
    int64_t stride;
} tap_run;

// A good length for a stack buffer of converted elements.
enum { TAP_CHUNK = 256 };

// Storing converts as Cast does: floats round to nearest, a float becomes an integer by dropping
// its fraction, and integers wrap, except that a float beyond a 4-bit type gives 0. uint64 elements
// pass through int64_t with their bits unchanged.
void tap_load_doubles(tap_run run, size_t count, double *values);
void tap_store_doubles(tap_run run, size_t count, const double *values);
void tap_load_ints(tap_run run, size_t count, int64_t *values);
void tap_store_ints(tap_run run, size_t count, const int64_t *values);

// Copies between runs that do not overlap, converting as Cast does if their types differ.
void tap_copy_run(tap_run source, tap_run target, size_t count);

static inline tap_run tap_run_advance(tap_run run, size_t count) {
    run.offset += (int64_t)count * run.stride;
    return run;
}

// The first `count` elements of a run, last first. `count` is not 0.
static inline tap_run tap_run_reverse(tap_run run, size_t count) {
    run = tap_run_advance(run, count - 1);
    run.stride = -run.stride;
    return run;
}

#endif
