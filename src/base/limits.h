// What a file may ask for. docs/formats.md lists these, with the limits of the tools' readers.

#ifndef TAP_BASE_LIMITS_H
#define TAP_BASE_LIMITS_H

#include <stdint.h>

// The alignment of tensor data: a cache line.
#define TAP_DATA_ALIGNMENT 64

// Room for a path, with its terminator.
#define TAP_MAX_PATH 4096

// No tensor is larger, so sizes and offsets that pass tap_shape_check cannot overflow.
#define TAP_MAX_ELEMENTS ((int64_t)1 << 36)

enum {
    TAP_MAX_NESTING = 32,    // of bodies and functions
    TAP_MAX_NODES = 1 << 18, // with bodies, and a function's for each call
};

// A fuzzer needs every input to end within moments.
#if defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#define TAP_MAX_TENSOR_BYTES ((uint64_t)1 << 16)
#define TAP_MAX_TRIPS 64
#else
#define TAP_MAX_TENSOR_BYTES ((uint64_t)1 << 34) // of one that tensortap makes
#define TAP_MAX_TRIPS (1 << 22)                  // of every Loop and Scan in one run
#endif

#endif
