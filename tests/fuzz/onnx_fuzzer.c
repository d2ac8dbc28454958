// A model file, through planning and running on both host backends.

#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tap_model *model = NULL;
    if (succeeds(tap_model_load_bytes(data, size, &model)) && !tap_model_compilation(model)) {
        run_samples(model, (tap_options){.backend = "cpu"}, (tap_sample_source){0});
        run_samples(model, (tap_options){.backend = "reference"}, (tap_sample_source){0});
    }
    tap_model_free(model);
    return 0;
}
