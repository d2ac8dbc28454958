#include "io/conversion.h"

#include <math.h>

#include "tensortap/tools.h"

tap_status tap_convert_values(const tap_tensor *source, tap_dtype dtype, tap_arena *arena,
                              tap_tensor *converted) {
    tap_tensor plain;
    TAP_TRY(tap_tensor_as_plain(source, arena, &plain));
    *converted = tap_tensor_plain(dtype, &plain.shape);
    TAP_TRY(tap_tensor_allocate(converted, arena));
    TAP_TRY(tap_tensor_copy(&plain, converted));
    const size_t count = tap_dtype_is_float(dtype) ? tap_tensor_count(&plain) : 0;
    for (size_t i = 0; i < count; i++) {
        TAP_REQUIRE(isfinite(tap_real_at(converted, i)) || !isfinite(tap_real_at(&plain, i)),
                    "the value %g does not fit in %s", tap_real_at(&plain, i),
                    tap_dtype_name(dtype));
    }
    return NULL;
}

tap_status tap_convert_input(const tap_tensor *source, const tap_port *port, tap_arena *arena,
                             tap_tensor *converted) {
    const tap_dtype from = source->dtype;
    const tap_dtype to = port->dtype ? port->dtype : from;
    TAP_REQUIRE(tap_dtype_is_float(from) == tap_dtype_is_float(to),
                "input '%s' is %s but the model takes %s; convert it", port->name,
                tap_dtype_name(from), tap_dtype_name(to));
    TAP_TRY_IN(tap_convert_values(source, to, arena, converted),
               "input '%s' is %s, and cannot be converted for the model", port->name,
               tap_dtype_name(from));
    return NULL;
}

tap_status tap_tensor_create_converted(const tap_tensor *source, const tap_port *port,
                                       tap_tensor **tensor) {
    tap_arena arena = {0};
    tap_tensor converted;
    tap_status status = tap_convert_input(source, port, &arena, &converted);
    status = status ? status : tap_tensor_create_plain(&converted, tensor);
    tap_arena_release(&arena);
    return status;
}
