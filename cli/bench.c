#include <stdlib.h>

#include "job.h"
#include "os/clock.h"
#include "os/memory.h"
#include "os/transaction.h"
#include "profile.h"

enum { LEAST_RUNS = 3, MOST_RUNS = 100000 };

typedef struct benchmark {
    job work;
    bool is_remote;
    tap_profile *profile; // or NULL
    size_t base_bytes;    // before the model is opened
    double load_ms;       // reading the model, making the session, and planning
    double first_ms;
    double *times;
    size_t runs;
} benchmark;

// Of the call that began then. A device times itself, so that its link does not count.
static double elapsed_ms(const benchmark *b, double began) {
    return 1e3 *
           (b->is_remote ? tap_session_last_call(b->work.session)->seconds : tap_now() - began);
}

static tap_status time_run(benchmark *b, double *ms) {
    const double began = tap_now();
    TAP_TRY(run_sample(&b->work));
    *ms = elapsed_ms(b, began);
    return NULL;
}

static tap_status load(benchmark *b, const arguments *given) {
    job *work = &b->work;
    b->base_bytes = tap_resident_bytes(false);
    double began = tap_now();
    TAP_TRY(open_job(given->operands[0], given, work));
    tap_options options = work->settings.options;
    options.profiles = b->profile;
    TAP_TRY(tap_session_create(work->model, &options, &work->session));
    b->load_ms = elapsed_ms(b, began);
    if (given->trace) {
        TAP_TRY(tap_check_replaceable(given->trace));
        TAP_TRY(tap_check_spared(work->model_path, given->trace));
        TAP_TRY(tap_samples_check_spared(work->samples, given->trace));
    }
    TAP_TRY(read_sample(work, (size_t)given->data_set));
    began = tap_now();
    TAP_TRY(tap_session_prepare(work->session, work->sample->feeds, work->sample->feed_count));
    b->load_ms += elapsed_ms(b, began);
    return time_run(b, &b->first_ms);
}

static int ascending(const void *a, const void *b) {
    const double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

static tap_status measure(benchmark *b, const arguments *given) {
    const bool is_counted = given->runs > 0;
    const size_t least = is_counted ? (size_t)given->runs : LEAST_RUNS;
    const size_t most = is_counted ? least : MOST_RUNS;
    const double budget = given->seconds < 0 ? 2 : given->seconds;
    for (const double warm = tap_now() + budget / 5 - b->first_ms / 1e3;
         !is_counted && tap_now() < warm;) {
        TAP_TRY(run_sample(&b->work));
    }
    b->times = malloc(most * sizeof *b->times);
    TAP_CHECK_ALLOC(b->times);
    for (const double end = tap_now() + budget;
         b->runs < most && (b->runs < least || tap_now() < end); b->runs++) {
        TAP_TRY(time_run(b, &b->times[b->runs]));
        TAP_TRY(b->profile ? tap_profile_add(b->profile, b->work.session) : NULL);
    }
    qsort(b->times, b->runs, sizeof *b->times, ascending);
    return NULL;
}

static double megabytes(size_t bytes) {
    return (double)bytes / (1 << 20);
}

static double median_ms(const benchmark *b) {
    return (b->times[(b->runs - 1) / 2] + b->times[b->runs / 2]) / 2;
}

static tap_status report_as_json(benchmark *b) {
    const tap_call_info call = *tap_session_last_call(b->work.session);
    const tap_session_info *info = tap_session_describe(b->work.session);
    char *profile = NULL;
    TAP_TRY(b->profile ? tap_profile_json(b->profile, &profile) : NULL);
    json_t *document =
        json_pack("{s:s, s:f, s:f, s:I, s:f, s:f, s:f, s:f, s:i, s:s, s:o}", "backend",
                  info->backend, "median_ms", median_ms(b), "min_ms", b->times[0], "runs",
                  (json_int_t)b->runs, "load_ms", b->load_ms, "first_ms", b->first_ms,
                  "base_rss_mb", megabytes(b->is_remote ? call.base_bytes : b->base_bytes),
                  "peak_rss_mb", megabytes(call.peak_bytes), "threads", info->threads, "isa",
                  info->isa, "self_check", json_checks(&b->work));
    if (profile && json_object_update_new(document, json_loads(profile, 0, NULL)) != 0) {
        json_decref(document);
        document = NULL;
    }
    free(profile);
    return print_json(document);
}

static tap_status report(benchmark *b) {
    printf("%s: median %.3f ms, least %.3f ms, over %zu runs\n",
           target_text(tap_session_describe(b->work.session)).chars, median_ms(b), b->times[0],
           b->runs);
    printf("load and plan %.1f ms, first run %.1f ms, peak memory %.0f MB\n", b->load_ms,
           b->first_ms, megabytes(tap_session_last_call(b->work.session)->peak_bytes));
    if (b->profile) {
        const tap_profile_summary *summary = NULL;
        TAP_TRY(tap_profile_summarize(b->profile, &summary));
        print_profile(summary);
    }
    return NULL;
}

static tap_status bench(benchmark *b, const arguments *given) {
    TAP_TRY(given->profile || given->trace ? tap_profile_create(&b->profile) : NULL);
    TAP_TRY(load(b, given));
    TAP_TRY(measure(b, given));
    if (tap_session_last_call(b->work.session)->is_emulated) {
        say(stderr,
            "tensortap: this is the host emulator's time, which says nothing about an NPU\n");
    }
    warn_of_fallback(&b->work);
    TAP_TRY(given->trace ? tap_profile_save_trace(b->profile, given->trace) : NULL);
    return given->json ? report_as_json(b) : report(b);
}

tap_status command_bench(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    benchmark b = {.is_remote = given->options.device};
    tap_status status = bench(&b, given);
    free(b.times);
    tap_profile_free(b.profile);
    close_job(&b.work);
    return status;
}
