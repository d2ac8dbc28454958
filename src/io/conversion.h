// Gives an input the type that its model takes.

#ifndef TAP_IO_CONVERSION_H
#define TAP_IO_CONVERSION_H

#include "tensor/tensor.h"

// Fills a plain tensor of the same shape. Refuses a value that would be lost beyond a float's
// rounding. Floats that are to become integers must be plain.
TAP_MUST_USE tap_status tap_convert_values(const tap_tensor *source, tap_tensor *converted);
// The same, but only from a float to a float or from an integer to an integer. Any other mismatch
// is more likely the wrong data than the wrong type.
TAP_MUST_USE tap_status tap_convert_input(const tap_tensor *source, const char *name,
                                          tap_tensor *converted);

#endif
