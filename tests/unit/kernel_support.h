// What the kernels' tests share: a run on every instruction set, and buffers that show a stray
// read or write with no help from a sanitizer, since an emulator has none.

#ifndef TAP_TESTS_KERNEL_SUPPORT_H
#define TAP_TESTS_KERNEL_SUPPORT_H

#include "kernels/kernels.h"
#include "support.h"

// Longer than four of the widest vectors, which is the most that a loop takes at once.
enum { LONGEST = 67 };

// Runs the tests once for each instruction set that this CPU has. Their state is its tap_kernels.
int run_on_every_isa(const struct CMUnitTest *tests, size_t count);

// Every buffer lasts until release_buffers, and starts with all its bytes UNTOUCHED.
enum { UNTOUCHED = 0x7B };
// Reading past the end of one of these faults.
void *input_bytes(size_t count);
float *input_floats(const float *values, size_t count);
float *random_floats(size_t count);
// These have guard bytes on both sides.
void *output_bytes(size_t count);
float *output_floats(size_t count);
// Checks the guards.
void release_buffers(void);

// From `low` to `high`, both included.
int32_t random_int(int32_t low, int32_t high);
bool random_bool(void);
// NaN stays NaN.
double clamp(double x, double low, double high);

// A random choice of bias, residual and bounds. `y` has `extent` elements, and may be made to hold
// the residual, so `*residual` is set to a copy of that, or to NULL.
tap_kernel_epilogue random_finish(size_t columns, float *y, size_t extent, const float **residual);
// What `finish` makes of a sum in that column, at that offset in the result.
double finished(double sum, const tap_kernel_epilogue *finish, const float *residual, size_t column,
                size_t offset);

// Names the case in the messages of the assertions below.
void describe_case(const char *format, ...) __attribute__((format(printf, 1, 2)));
// NaN is near NaN, and an infinity only near itself.
void assert_near(float actual, double expected, double relative, double absolute);
// For an element of `y` that no kernel should write, after random_finish.
void assert_left_alone(const float *y, const tap_kernel_epilogue *finish, const float *residual,
                       size_t offset);
void assert_untouched(const float *element);

#endif
