// Measures what planning costs, for the benchmarks. Each mode prints one line per sample.
//
//   plan_probe lengths MODEL CASE   milliseconds: a first run, a repeated run, and finding the plan
//   plan_probe shapes MODEL         resident kilobytes after a run at each shape on standard input
//   plan_probe cycles MODEL COUNT   the same after each load, open, run and close on the NPU

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tensortap/tools.h"

typedef tap_status session_call(tap_session *session, const tap_feed *feeds, size_t count);

static void check(tap_status status) {
    if (status) {
        fprintf(stderr, "%s\n", tap_status_message(status));
        exit(1);
    }
}

static double time_ms(session_call *call, tap_session *session, const tap_sample *sample) {
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    check(call(session, sample->feeds, sample->feed_count));
    clock_gettime(CLOCK_MONOTONIC, &end);
    return 1e3 * (double)(end.tv_sec - start.tv_sec) + 1e-6 * (double)(end.tv_nsec - start.tv_nsec);
}

static void probe_lengths(const tap_model *model, tap_session *session, const char *folder) {
    tap_samples *samples = NULL;
    check(tap_samples_create(model, &(tap_sample_source){sizeof(tap_sample_source), &folder, 1},
                             &samples));
    for (size_t i = 0; i < tap_samples_count(samples); i++) {
        const tap_sample *sample = NULL;
        check(tap_samples_read(samples, i, &sample));
        const double first = time_ms(tap_session_run, session, sample);
        const double repeated = time_ms(tap_session_run, session, sample);
        printf("%f %f %f\n", first, repeated, time_ms(tap_session_prepare, session, sample));
    }
    tap_samples_free(samples);
}

static long resident_kilobytes(void) {
    char line[256] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(line, sizeof line, file)) {
        check(tap_status_create(TAP_IO_FAILED, "cannot read /proc/self/statm"));
    }
    fclose(file);
    return strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE) / 1024;
}

static void probe_shapes(const tap_model *model, tap_session *session) {
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        tap_samples *samples = NULL;
        const tap_sample *sample = NULL;
        check(tap_samples_create(
            model, &(tap_sample_source){sizeof(tap_sample_source), .shapes = line}, &samples));
        check(tap_samples_read(samples, 0, &sample));
        check(tap_session_run(session, sample->feeds, sample->feed_count));
        tap_samples_free(samples);
        printf("%ld\n", resident_kilobytes());
    }
}

static void probe_cycles(const char *path, long count) {
    const tap_options npu = {sizeof npu, "qnn", .hide_qnn_output = true, .no_fallback = true};
    for (long i = 0; i < count; i++) {
        tap_model *model = NULL;
        tap_session *session = NULL;
        tap_samples *samples = NULL;
        const tap_sample *sample = NULL;
        check(tap_model_load(path, &model));
        check(tap_session_create(model, &npu, &session));
        check(tap_samples_create(model, &(tap_sample_source){sizeof(tap_sample_source)}, &samples));
        check(tap_samples_read(samples, 0, &sample));
        check(tap_session_run(session, sample->feeds, sample->feed_count));
        tap_samples_free(samples);
        tap_session_free(session);
        tap_model_free(model);
        printf("%ld\n", resident_kilobytes());
    }
}

int main(int count, char **words) {
    if (count == 4 && strcmp(words[1], "cycles") == 0) {
        probe_cycles(words[2], strtol(words[3], NULL, 10));
        return 0;
    }
    if (count < 3 || count != (strcmp(words[1], "lengths") == 0 ? 4 : 3)) {
        fputs("usage: plan_probe lengths MODEL CASE | shapes MODEL | cycles MODEL COUNT\n", stderr);
        return 2;
    }
    tap_model *model = NULL;
    tap_session *session = NULL;
    check(tap_model_load(words[2], &model));
    check(tap_session_create(model, &(tap_options){sizeof(tap_options), .threads = 1}, &session));
    if (count == 4) {
        probe_lengths(model, session, words[3]);
    } else {
        probe_shapes(model, session);
    }
    tap_session_free(session);
    tap_model_free(model);
    return 0;
}
