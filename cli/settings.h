// The flags that name a model's inputs, outputs or dimensions, read once the model is loaded.

#ifndef TAP_CLI_SETTINGS_H
#define TAP_CLI_SETTINGS_H

#include "cli.h"

typedef struct carry {
    size_t output;
    const char *input;
    tap_tensor *state; // a copy of that output of the last sample; NULL before the first
} carry;

// Starts zeroed. Free it even after a failure.
typedef struct settings {
    tap_options options; // the command line's, with these
    carry *carries;
    size_t carry_count;
    tap_feed *defaults; // the fixed inputs, and then the first states
    size_t default_count;
    tap_bucket *buckets;
    tap_pad *pads;
    void **owned; // names and lists
    size_t owned_count;
} settings;

tap_status read_settings(const tap_model *model, const arguments *given, settings *made);
void free_settings(settings *s);
// Says on standard error which flags had no effect.
void warn_of_idle_flags(const tap_model *model, const arguments *given, const char *backend);

#endif
