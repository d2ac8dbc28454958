#include <stdlib.h>
#include <string.h>

#include "job.h"
#include "os/clock.h"
#include "os/memory.h"
#include "profile.h"

enum { LEAST_RUNS = 3, MOST_RUNS = 100000 };

typedef struct benchmark {
    job work;
    profile nodes;
    double base_rss_mb; // before the model is opened
    double load_ms;     // reading the model, making the session, and planning
    double first_ms;
    double *times;
    size_t runs;
} benchmark;

static double now_ms(void) {
    return 1e3 * tap_now();
}

static double resident_mb(bool at_peak) {
    return (double)tap_resident_bytes(at_peak) / (1 << 20);
}

static tap_status time_run(job *work, double *ms) {
    const double start = now_ms();
    TAP_TRY(run_sample(work));
    *ms = now_ms() - start;
    return NULL;
}

static tap_status load(benchmark *b, const arguments *given) {
    job *work = &b->work;
    tap_options options = given->options;
    if (given->profile) {
        options.observer = profile_observer(&b->nodes);
    }
    b->base_rss_mb = resident_mb(false);
    double start = now_ms();
    TAP_TRY(open_job(given->operands[0], given, work));
    TAP_TRY(tap_session_create(work->model, &options, &work->session));
    b->load_ms = now_ms() - start;
    TAP_TRY(read_sample(work, (size_t)given->data_set));
    start = now_ms();
    TAP_TRY(tap_session_prepare(work->session, work->sample->feeds, work->sample->feed_count));
    b->load_ms += now_ms() - start;
    return time_run(work, &b->first_ms);
}

static int ascending(const void *a, const void *b) {
    const double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

static tap_status measure(benchmark *b, const arguments *given) {
    const bool is_counted = given->runs > 0;
    const size_t least = is_counted ? (size_t)given->runs : LEAST_RUNS;
    const size_t most = is_counted ? least : MOST_RUNS;
    const double budget_ms = 1e3 * (given->seconds < 0 ? 2 : given->seconds);
    for (double spent = b->first_ms, ms = 0; !is_counted && spent < budget_ms / 5; spent += ms) {
        TAP_TRY(time_run(&b->work, &ms));
    }
    b->times = malloc(most * sizeof *b->times);
    TAP_CHECK_ALLOC(b->times);
    b->nodes.is_recording = true;
    for (double spent = 0; b->runs < most && (b->runs < least || spent < budget_ms); b->runs++) {
        TAP_TRY(time_run(&b->work, &b->times[b->runs]));
        spent += b->times[b->runs];
    }
    qsort(b->times, b->runs, sizeof *b->times, ascending);
    return NULL;
}

static tap_status report(benchmark *b, const arguments *given) {
    const tap_session_info *info = tap_session_describe(b->work.session);
    const double median_ms = (b->times[(b->runs - 1) / 2] + b->times[b->runs / 2]) / 2;
    warn_of_fallback(&b->work);
    if (given->json) {
        json_t *gflop = given->profile ? json_real(profile_gflop(&b->nodes, b->runs)) : NULL;
        return print_json(
            json_pack("{s:s, s:f, s:f, s:I, s:f, s:f, s:f, s:f, s:i, s:s, s:o, s:o*, s:o*}",
                      "backend", info->backend, "median_ms", median_ms, "min_ms", b->times[0],
                      "runs", (json_int_t)b->runs, "load_ms", b->load_ms, "first_ms", b->first_ms,
                      "base_rss_mb", b->base_rss_mb, "peak_rss_mb", resident_mb(true), "threads",
                      info->threads, "isa", info->isa, "self_check", json_checks(&b->work), "gflop",
                      gflop, "profile", given->profile ? json_profile(&b->nodes, b->runs) : NULL));
    }
    printf("%s: median %.3f ms, least %.3f ms, over %zu runs\n", target_text(info).chars, median_ms,
           b->times[0], b->runs);
    printf("load and plan %.1f ms, first run %.1f ms, peak memory %.0f MB\n", b->load_ms,
           b->first_ms, resident_mb(true));
    if (given->profile) {
        print_profile(&b->nodes, b->runs);
    }
    return NULL;
}

static tap_status bench(benchmark *b, const arguments *given) {
    TAP_TRY(load(b, given));
    TAP_TRY(measure(b, given));
#if defined(__x86_64__)
    if (tap_session_describe(b->work.session)->soc) {
        say(stderr,
            "tensortap: this is the host emulator's time, which says nothing about an NPU\n");
    }
#endif
    return report(b, given);
}

tap_status command_bench(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    benchmark b = {0};
    tap_status status = bench(&b, given);
    free(b.times);
    free_profile(&b.nodes);
    close_job(&b.work);
    return status;
}
