// Checks of element types and of exact shapes, for shape rules.

#ifndef TAP_OPS_CHECKS_H
#define TAP_OPS_CHECKS_H

#include "ops/rules.h"

// In these four, an input that is left out passes.

// Refuses an input that is not of a float type.
TAP_MUST_USE tap_status tap_require_reals(const tap_node *node, size_t input);
// Refuses an input that is neither int8 nor uint8.
TAP_MUST_USE tap_status tap_require_byte_codes(const tap_node *node, size_t input);
TAP_MUST_USE tap_status tap_require_uint8(const tap_node *node, size_t input);
TAP_MUST_USE tap_status tap_require_exact_shape(const tap_node *node, size_t input,
                                                const tap_shape *shape);

// Reads an attribute that holds the ONNX number of a float type. 0 leaves `dtype` as it is.
TAP_MUST_USE tap_status tap_read_float_type(const char *attribute, int64_t number,
                                            tap_dtype *dtype);
// Reads a list of sizes, and refuses one that is no shape within the limits.
TAP_MUST_USE tap_status tap_read_shape_attribute(tap_ints sizes, tap_shape *shape);

#endif
