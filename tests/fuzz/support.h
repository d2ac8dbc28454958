// What the fuzzers share. They work in the current folder, which seeds.py has furnished.

#ifndef TAP_TESTS_FUZZ_SUPPORT_H
#define TAP_TESTS_FUZZ_SUPPORT_H

#include "tensortap/tools.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Consumes a status. Any failure is fine but one that admits to a bug.
bool succeeds(tap_status status);
void write_file(const char *path, const uint8_t *data, size_t size);
// "model.onnx", loaded once.
const tap_model *furnished_model(void);
// Runs each sample on one thread, and reads every output.
void run_samples(const tap_model *model, tap_options options, tap_sample_source source);

#endif
