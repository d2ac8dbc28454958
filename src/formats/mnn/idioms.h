// Small expressions that many ops need. Each emits nothing where its work is already done.

#ifndef TAP_FORMATS_MNN_IDIOMS_H
#define TAP_FORMATS_MNN_IDIOMS_H

#include "formats/mnn/emitter.h"

// Constants: a scalar, a scalar of another value's type, and an int64 vector.
tap_mnn_value *tap_mnn_number(tap_mnn_emitter *e, tap_dtype dtype, double number);
tap_mnn_value *tap_mnn_like(tap_mnn_emitter *e, const tap_mnn_value *x, double number);
tap_mnn_value *tap_mnn_ints(tap_mnn_emitter *e, tap_ints ints);

// MNN holds truths and sizes as int32. Casting one back gives the value from before its Cast.
tap_mnn_value *tap_mnn_cast(tap_mnn_emitter *e, tap_mnn_value *x, tap_dtype dtype);
// The booleans that `x` was cast from, or NULL.
tap_mnn_value *tap_mnn_truth(const tap_mnn_value *x);

// MNN reads sizes, axes and counts whatever their rank. These pass NULL through.
tap_mnn_value *tap_mnn_flat(tap_mnn_emitter *e, tap_mnn_value *x);
tap_mnn_value *tap_mnn_scalar(tap_mnn_emitter *e, tap_mnn_value *x);
// A flat int64 vector.
tap_mnn_value *tap_mnn_list(tap_mnn_emitter *e, tap_mnn_value *x);

// Here a size of 0 means 0.
tap_mnn_value *tap_mnn_reshape(tap_mnn_emitter *e, tap_mnn_value *x, tap_mnn_value *shape);
// The sizes of the axes from `start` up to `end`, as Shape counts them.
tap_mnn_value *tap_mnn_sizes(tap_mnn_emitter *e, tap_mnn_value *x, int64_t start, int64_t end);
// The `start` or `end` that follows `axis`, which may count from the end.
static inline int64_t tap_mnn_after(int64_t axis) {
    return axis == -1 ? TAP_MAX_RANK : axis + 1;
}

tap_mnn_value *tap_mnn_slice(tap_mnn_emitter *e, tap_mnn_value *x, int64_t axis, int64_t start,
                             int64_t end);
// `sizes`, and then a 1 for each axis that `x` has after `axis`.
tap_mnn_value *tap_mnn_with_ones(tap_mnn_emitter *e, tap_mnn_value *sizes, tap_mnn_value *x,
                                 int64_t axis);
// Shapes a vector to broadcast along the channels of `x`, wherever its format has them.
tap_mnn_value *tap_mnn_by_channel(tap_mnn_emitter *e, tap_mnn_value *vector, tap_mnn_value *x);

// These move the channel axis of a tensor of more than two axes. An unknown rank is taken as 4.
tap_mnn_value *tap_mnn_channels_first(tap_mnn_emitter *e, tap_mnn_value *x);
tap_mnn_value *tap_mnn_channels_last(tap_mnn_emitter *e, tap_mnn_value *x);

#define NUMBERS(e, ...) tap_mnn_ints(e, INTS(__VA_ARGS__))
#define JOINED(e, axis, ...) APPLY_WITH(e, concat, WITH(AN_INT("axis", axis)), __VA_ARGS__)

#endif
