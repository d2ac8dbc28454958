// What the unit tests share.

#ifndef TAP_TESTS_SUPPORT_H
#define TAP_TESTS_SUPPORT_H

// cmocka needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "tensor/tensor.h"

// Fails the test with the status's message.
void assert_ok(tap_status status);
// Consumes a status that must have this code, and `words` in its message.
void assert_fails(tap_status status, tap_code code, const char *words);

// A seeded sequence, uniform in [-1, 1).
float random_float(void);

// Loads "<name>.onnx", which models.py writes.
tap_model *load_model(const char *name);
// A tensor with these values, or with random ones if `values` is NULL.
tap_tensor *make_tensor(tap_dtype dtype, tap_shape shape, const double *values);
tap_tensor *make_scalar(tap_dtype dtype, double value);

#endif
