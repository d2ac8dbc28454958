#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void assert_ok(tap_status status) {
    if (status) {
        fail_msg("%s", tap_status_message(status));
        abort(); // not reached, which cmocka's header does not say
    }
}

void assert_fails(tap_status status, tap_code code, const char *words) {
    if (tap_status_code(status) != code || !strstr(tap_status_message(status), words)) {
        fail_msg("expected code %d and '%s', but got %d: %s", code, words, tap_status_code(status),
                 tap_status_message(status));
    }
    tap_status_free(status);
}

float random_float(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (float)(state >> 40) * 0x1p-23F - 1;
}

tap_model *load_model(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.onnx", MODELS, name);
    tap_model *model = NULL;
    assert_ok(tap_model_load(path, &model));
    return model;
}

tap_tensor *make_tensor(tap_dtype dtype, tap_shape shape, const double *values) {
    tap_tensor *tensor = NULL;
    assert_ok(tap_tensor_create(dtype, &shape, &tensor));
    for (size_t i = 0; i < tap_tensor_count(tensor); i++) {
        tap_set_real(tensor, i, values ? values[i] : random_float());
    }
    return tensor;
}

tap_tensor *make_scalar(tap_dtype dtype, double value) {
    return make_tensor(dtype, (tap_shape){0}, &value);
}
