#include "support.h"

#include <stdio.h>
#include <stdlib.h>

static void give_up(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    abort();
}

bool succeeds(tap_status status) {
    if (tap_status_code(status) == TAP_INTERNAL) {
        give_up(tap_status_message(status));
    }
    const bool succeeded = !status;
    tap_status_free(status);
    return succeeded;
}

void write_file(const char *path, const uint8_t *data, size_t size) {
    remove(path); // truncating a file makes some file systems write it out
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0) {
        give_up("cannot write in the current folder");
    }
}

const tap_model *furnished_model(void) {
    static tap_model *model;
    if (!model && !succeeds(tap_model_load("model.onnx", &model))) {
        give_up("there is no model.onnx here; start the fuzzer from test_fuzzers.py");
    }
    return model;
}

static void read_outputs(const tap_model *model, const tap_session *session) {
    for (size_t i = 0; i < tap_model_output_count(model); i++) {
        tap_tensor *copy = NULL;
        succeeds(tap_tensor_create_plain(tap_session_output(session, i), &copy));
        tap_tensor_free(copy);
    }
}

void run_samples(const tap_model *model, tap_options options, tap_sample_source source) {
    options.size = sizeof options;
    options.threads = 1;
    source.size = sizeof source;
    tap_samples *samples = NULL;
    tap_session *session = NULL;
    if (succeeds(tap_samples_create(model, &source, &samples)) &&
        succeeds(tap_session_create(model, &options, &session))) {
        for (size_t i = 0; i < tap_samples_count(samples); i++) {
            const tap_sample *sample = NULL;
            if (succeeds(tap_samples_read(samples, i, &sample)) &&
                succeeds(tap_session_run(session, sample->feeds, sample->feed_count))) {
                read_outputs(model, session);
            }
        }
    }
    tap_session_free(session);
    tap_samples_free(samples);
}
