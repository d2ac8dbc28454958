#include "io/conversion.h"

#include <math.h>

#include "tensortap/tools.h"

static tap_status check_finite(const tap_tensor *source, const tap_tensor *converted,
                               tap_arena *scratch) {
    const size_t count = tap_dtype_is_float(converted->dtype) ? tap_tensor_count(converted) : 0;
    tap_tensor plain = *source;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(tap_real_at(converted, i))) {
            TAP_TRY(tap_tensor_as_plain(&plain, scratch, &plain));
            TAP_REQUIRE(!isfinite(tap_real_at(&plain, i)), "the value %g does not fit in %s",
                        tap_real_at(&plain, i), tap_dtype_name(converted->dtype));
        }
    }
    return NULL;
}

static tap_status check_whole(const tap_tensor *source, tap_dtype dtype) {
    for (size_t i = 0, count = tap_tensor_count(source); i < count; i++) {
        const double value = tap_real_at(source, i);
        TAP_REQUIRE(value == trunc(value) && (dtype != TAP_BOOL || value == 0 || value == 1),
                    "the value %g is not one that %s can hold", value, tap_dtype_name(dtype));
    }
    return NULL;
}

tap_status tap_convert_values(const tap_tensor *source, tap_tensor *converted) {
    if (tap_dtype_is_float(source->dtype) && !tap_dtype_is_float(converted->dtype)) {
        TAP_TRY(check_whole(source, converted->dtype));
    }
    TAP_TRY(tap_tensor_copy(source, converted));
    tap_arena scratch = {0};
    tap_status status = check_finite(source, converted, &scratch);
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_convert_input(const tap_tensor *source, const char *name, tap_tensor *converted) {
    const tap_dtype from = source->dtype;
    const tap_dtype to = converted->dtype;
    TAP_REQUIRE(tap_dtype_is_float(from) == tap_dtype_is_float(to),
                "input '%s' is %s but the model takes %s; convert it", name, tap_dtype_name(from),
                tap_dtype_name(to));
    TAP_TRY_IN(tap_convert_values(source, converted),
               "input '%s' is %s, and cannot be converted for the model", name,
               tap_dtype_name(from));
    return NULL;
}

tap_status tap_tensor_create_converted(const tap_tensor *source, const tap_port *port,
                                       tap_tensor **tensor) {
    tap_tensor *made = NULL;
    TAP_TRY(tap_tensor_create(port->dtype ? port->dtype : source->dtype, &source->shape, &made));
    tap_status status = tap_convert_input(source, port->name, made);
    if (status) {
        tap_tensor_free(made);
        return status;
    }
    *tensor = made;
    return NULL;
}
