// A compiled file's metadata and record. Its context binaries are Qualcomm's to read, not ours.

#include <stdlib.h>
#include <string.h>

#include "formats/onnx/compiled/record.h"
#include "support.h"

static volatile size_t sink;

static void read_event(const tap_event *event) {
    sink = strlen(event->name) + strlen(event->layer.name) + strlen(event->layer.op);
    sink = tap_tensor_bytes(event->tensor);
    for (size_t i = 0; i < event->layer.source_count; i++) {
        sink = strlen(event->layer.sources[i]->name);
    }
}

static void read_compilation(const tap_model *model) {
    const tap_compilation *info = tap_model_compilation(model);
    const size_t inputs = tap_model_input_count(model);
    for (size_t shape = 0; info && shape < info->shape_count; shape++) {
        for (size_t i = 0; i < inputs; i++) {
            sink = strlen(tap_shape_text(&info->shapes[shape * inputs + i]).chars);
        }
        tap_event event;
        for (size_t i = 0; tap_model_compiled_tensor(model, shape, i, &event); i++) {
            read_event(&event);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *file = size > TAP_CHECKSUM_DIGITS ? malloc(size) : NULL;
    if (!file) {
        return 0;
    }
    // No mutation would get past the checksum.
    memcpy(file, data, size);
    memcpy(file + size - TAP_CHECKSUM_DIGITS, tap_checksum_text((tap_bytes){file, size}).chars,
           TAP_CHECKSUM_DIGITS);
    tap_model *model = NULL;
    if (succeeds(tap_model_load_bytes(file, size, &model))) {
        read_compilation(model);
    }
    tap_model_free(model);
    free(file);
    return 0;
}
