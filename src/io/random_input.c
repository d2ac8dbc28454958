#include "io/random_input.h"

#include <math.h>

#include "base/map.h"
#include "base/numbers.h"

// Uniform in (0, 1).
static double uniform(uint64_t seed, uint64_t index) {
    const uint64_t words[] = {seed, index};
    return ((double)(tap_hash(words, sizeof words) >> 12) + 0.5) * 0x1p-52;
}

tap_status tap_random_input(const tap_port *port, uint64_t seed, tap_arena *arena,
                            tap_tensor *tensor) {
    TAP_REQUIRE(port->dtype, "input '%s' has no declared type; give it with -i", port->name);
    TAP_REQUIRE(port->shape.rank >= 0, "input '%s' has no declared shape; give it with --shape",
                port->name);
    tap_shape shape = port->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = shape.dims[axis] < 0 ? 1 : shape.dims[axis];
    }
    TAP_TRY_IN(tap_tensor_check(port->dtype, &shape), "input '%s'", port->name);
    *tensor = tap_tensor_plain(port->dtype, &shape);
    TAP_TRY(tap_tensor_allocate(tensor, arena));
    for (size_t i = 0, count = tap_tensor_count(tensor); i < count; i++) {
        const double u = uniform(seed, 2 * i);
        if (tap_dtype_is_float(port->dtype)) {
            tap_set_real(tensor, i, sqrt(-2 * log(u)) * cos(2 * TAP_PI * uniform(seed, 2 * i + 1)));
        } else {
            tap_set_int(tensor, i, shape.rank < 2 || count == 1 || u < 0.5);
        }
    }
    return NULL;
}
