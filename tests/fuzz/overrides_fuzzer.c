// An override file, through a run with its overrides.

#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_file(TAP_FIX_FILE, data, size);
    tap_override_file *file = NULL;
    if (succeeds(tap_override_file_load(TAP_FIX_FILE, &file))) {
        const tap_options options = {.overrides = file->overrides, .override_count = file->count};
        run_samples(furnished_model(), options, (tap_sample_source){0});
    }
    tap_override_file_free(file);
    return 0;
}
