#include "summary.h"

#include <math.h>

static void measure(const double *values, size_t count, summary *s) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        if (isfinite(values[i])) {
            s->low = fmin(s->low, values[i]);
            s->high = fmax(s->high, values[i]);
            total += values[i];
        } else {
            s->non_finite++;
        }
    }
    s->mean = total / (double)(count - s->non_finite);
}

tap_status summarise(const char *name, const tap_tensor *tensor, summary *result) {
    *result = (summary){name, tensor, NAN, NAN, NAN, 0};
    tap_tensor *wide = NULL;
    TAP_TRY(tap_tensor_create(TAP_FLOAT64, tap_tensor_shape(tensor), &wide));
    tap_status status = tap_tensor_copy(tensor, wide);
    measure(tap_tensor_data(wide), tap_tensor_count(wide), result);
    tap_tensor_free(wide);
    return status;
}

json_t *json_summary(const summary *s) {
    return json_pack("{s:o, s:o, s:s, s:o, s:o, s:o, s:I}", "name", json_text(s->name), "shape",
                     json_shape(tap_tensor_shape(s->tensor)), "dtype",
                     tap_dtype_name(tap_tensor_dtype(s->tensor)), "min", json_measure(s->low),
                     "max", json_measure(s->high), "mean", json_measure(s->mean), "non_finite",
                     (json_int_t)s->non_finite);
}

void print_summary(FILE *stream, const summary *s) {
    say(stream, "  %s: %s %s", s->name, tap_dtype_name(tap_tensor_dtype(s->tensor)),
        tap_shape_text(tap_tensor_shape(s->tensor)).chars);
    if (!isnan(s->low)) {
        fprintf(stream, ", min %.6g, max %.6g, mean %.6g", s->low, s->high, s->mean);
    }
    if (s->non_finite) {
        fprintf(stream, ", %zu NaN or infinite", s->non_finite);
    }
    fputc('\n', stream);
}
