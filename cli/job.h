// A model, its samples and a session: what most commands work on.

#ifndef TAP_CLI_JOB_H
#define TAP_CLI_JOB_H

#include <jansson.h>

#include "base/limits.h"
#include "settings.h"

// Starts zeroed, and must not move. Close it even after a failure.
typedef struct job {
    const char *operand; // a model file or a case folder
    char model_path[TAP_MAX_PATH];
    tap_model *model;
    const arguments *given;
    settings settings;
    tap_samples *samples;
    tap_session *session;
    const tap_sample *sample; // the one last read
    char *notice;             // the last that was shown
} job;

tap_status load_model(const char *operand, job *work);
// The same, and reads the settings.
tap_status load_with_settings(const char *operand, const arguments *given, job *work);
// A case brings its own samples unless the user gives others.
tap_sample_source source_for(const job *work, const arguments *given);
// Does that, and lists the samples.
tap_status open_job(const char *operand, const arguments *given, job *work);
void close_job(job *work);

// Refuses flags that shape a dump when none is asked for.
tap_status check_dump_flags(const arguments *given);

// Says on standard error if the sample is random, or was converted in a new way.
tap_status read_sample(job *work, size_t index);
// It takes the state that --carry has from the one before. A failure names the sample if there are
// several.
tap_status run_sample(job *work);

// The nodes for which the CPU stands in, and the one to name. Starts zeroed.
typedef struct fallbacks {
    size_t count;
    const char *node;
    const char *reason;
    bool is_mend;
} fallbacks;

// `mend` may be NULL.
void count_fallback(fallbacks *all, const tap_source *node, tap_placement placed, const char *mend);
void warn_of(const fallbacks *all, bool is_past);
// Says on standard error what the session has had to work around on its device.
void print_notice(const job *work);
// The same, whether the CPU has stood in for the chosen backend, and which flags had no effect.
void warn_of_fallback(const job *work);
// What the self-check has done; null if it is off.
json_t *json_checks(const job *work);

#endif
