// Comparing and sorting elements of any type.

#ifndef TAP_OPS_REDUCTION_ORDER_H
#define TAP_OPS_REDUCTION_ORDER_H

#include "tensor/elements.h"

// The key of every float NaN: above that of any number.
#define TAP_NAN_KEY INT64_MAX

// Loads integers that compare as the elements do. The two zeros of a float get the same key.
void tap_load_keys(tap_run run, size_t count, int64_t *keys);

// Rows of keys, which compare as words do in a dictionary.
typedef struct tap_key_rows {
    const int64_t *keys;
    size_t count;
    size_t width;
} tap_key_rows;

// Negative, zero or positive as row `a` is below, equal to or above row `b`.
int tap_compare_rows(tap_key_rows rows, int64_t a, int64_t b);
// Sets `order` to the numbers of the `wanted` lowest rows, ascending. Equal rows keep their order.
// `wanted` is at most the number of rows.
void tap_sort_lowest(tap_key_rows rows, size_t wanted, int64_t *order);

#endif
