#include <math.h>
#include <stdio.h>

#include "debug/replay/metrics.h"
#include "tensortap/tools.h"

static bool is_close(const tap_tensor *actual, const tap_tensor *expected, size_t index,
                     const tap_tolerance *tolerance) {
    if (!tap_dtype_is_float(expected->dtype)) {
        return tap_int_at(actual, index) == tap_int_at(expected, index);
    }
    const double a = tap_real_at(actual, index);
    const double e = tap_real_at(expected, index);
    if (!isfinite(a) || !isfinite(e)) {
        return tap_same_non_finite(a, e);
    }
    // ONNX's own test runner allows bfloat16 two of its steps, each of which is far above 1e-3.
    const double rtol = fmax(tolerance->rtol, expected->dtype == TAP_BFLOAT16 ? 0x1p-6 : 0);
    return tolerance->uses_max_error || fabs(a - e) <= tolerance->atol + rtol * fabs(e);
}

static void compare_elements(const tap_tensor *actual, const tap_tensor *expected,
                             const tap_tolerance *tolerance, tap_comparison *result) {
    tap_metrics metrics = {0};
    tap_metrics_add(&metrics, actual, expected, false);
    result->max_error = tap_metrics_max_error(&metrics);
    const size_t count = tap_tensor_count(expected);
    size_t wrong = 0;
    size_t first = 0;
    for (size_t i = count; i-- > 0;) {
        if (!is_close(actual, expected, i, tolerance)) {
            wrong++;
            first = i;
        }
    }
    char *reason = result->reason.chars;
    if (wrong) {
        snprintf(reason, sizeof result->reason,
                 "%zu of %zu elements differ; element %zu is %.9g, expected %.9g", wrong, count,
                 first, tap_real_at(actual, first), tap_real_at(expected, first));
    } else if (tolerance->uses_max_error && !(result->max_error <= tolerance->max_error)) {
        snprintf(reason, sizeof result->reason,
                 "its largest error is %.2e of its largest magnitude, above %.2e",
                 result->max_error, tolerance->max_error);
    } else {
        result->passed = true;
    }
}

static tap_status compare(const tap_tensor *actual, const tap_tensor *expected,
                          const tap_tolerance *tolerance, tap_arena *scratch,
                          tap_comparison *result) {
    if (actual->dtype != expected->dtype || !tap_shape_equal(&actual->shape, &expected->shape)) {
        result->max_error = INFINITY;
        snprintf(result->reason.chars, sizeof result->reason, "it is %s %.70s, expected %s %.70s",
                 tap_dtype_name(actual->dtype), tap_shape_text(&actual->shape).chars,
                 tap_dtype_name(expected->dtype), tap_shape_text(&expected->shape).chars);
        return NULL;
    }
    tap_tensor plain[2];
    TAP_TRY(tap_tensor_as_plain(actual, scratch, &plain[0]));
    TAP_TRY(tap_tensor_as_plain(expected, scratch, &plain[1]));
    compare_elements(&plain[0], &plain[1], tolerance, result);
    return NULL;
}

tap_status tap_compare(const tap_tensor *actual, const tap_tensor *expected,
                       const tap_tolerance *tolerance, tap_comparison *comparison) {
    *comparison = (tap_comparison){0};
    tap_arena scratch = {0};
    tap_status status = compare(actual, expected, tolerance, &scratch, comparison);
    tap_arena_release(&scratch);
    return status;
}
