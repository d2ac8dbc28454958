// The one place that turns a tensor in any storage into one in any other.

#include <math.h>

#include "base/numbers.h"
#include "tensor/tensor.h"

static void copy_encoded(const tap_run runs[2], size_t count, const tap_storage *from,
                         const tap_storage *to) {
    const double lowest = tap_dtype_lowest(to->dtype);
    const double highest = tap_dtype_highest(to->dtype);
    double values[TAP_CHUNK];
    tap_load_doubles(runs[0], count, values);
    for (size_t i = 0; from->scale != 0 && i < count; i++) {
        values[i] = (values[i] - from->zero_point) * from->scale;
    }
    for (size_t i = 0; to->scale != 0 && i < count; i++) {
        // As QuantizeLinear does, this divides in float32 where that can tell the steps apart.
        const double steps = nearbyint(to->dtype == TAP_INT32 ? values[i] / to->scale
                                                              : (float)values[i] / to->scale) +
                             to->zero_point;
        values[i] = steps > highest ? highest : steps >= lowest ? steps : lowest;
    }
    tap_store_doubles(runs[1], count, values);
}

static tap_status check_fit(tap_run source, size_t count, tap_dtype dtype) {
    double values[TAP_CHUNK];
    tap_load_doubles(source, count, values);
    for (size_t i = 0; i < count; i++) {
        TAP_REQUIRE(values[i] >= tap_dtype_lowest(dtype) && values[i] <= tap_dtype_highest(dtype) &&
                        values[i] == trunc(values[i]),
                    "the value %.17g does not fit in %s", values[i], tap_dtype_name(dtype));
    }
    return NULL;
}

tap_status tap_tensor_copy(const tap_tensor *source, tap_tensor *target) {
    TAP_REQUIRE(tap_shape_equal(&source->shape, &target->shape),
                "cannot copy a tensor of shape %s into one of shape %s",
                tap_shape_text(&source->shape).chars, tap_shape_text(&target->shape).chars);
    const tap_storage *from = &source->storage;
    const tap_storage *to = &target->storage;
    const bool is_encoded = from->scale != 0 || to->scale != 0;
    if (!is_encoded && (from->dtype == to->dtype || tap_dtype_is_float(to->dtype))) {
        tap_copy_view(&source->shape, tap_tensor_view(source), tap_tensor_view(target));
        return NULL;
    }
    tap_walk walk;
    tap_walk_init(&walk, &source->shape,
                  (tap_view[]){tap_tensor_view(source), tap_tensor_view(target)}, 2);
    for (size_t row = 0; row < walk.rows; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&walk, row, runs);
        for (size_t done = 0; done < walk.length; done += TAP_CHUNK) {
            const size_t count = tap_min_size(TAP_CHUNK, walk.length - done);
            const tap_run chunk[] = {tap_run_advance(runs[0], done),
                                     tap_run_advance(runs[1], done)};
            if (is_encoded) {
                copy_encoded(chunk, count, from, to);
            } else {
                TAP_TRY(check_fit(chunk[0], count, to->dtype));
                tap_copy_run(chunk[0], chunk[1], count);
            }
        }
    }
    return NULL;
}
