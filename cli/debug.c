#include <stdlib.h>
#include <string.h>

#include "job.h"
#include "print.h"

static tap_status debug(job *work, const arguments *given, tap_report **report) {
    TRY(open_job(given->operands[0], given, work));
    TRY(read_sample(work, 0));
    const tap_debug_options settings = {sizeof settings, given->max_error};
    TRY(tap_debug(work->model, &given->options, work->samples, &settings, report));
    const tap_report *r = *report;
    printf("%s: %s; error %.2e, rounded %.2e, builds %zu+%zu\n", tap_verdict_name(r->verdict),
           r->reason, r->error, r->rounded_error, r->target_builds, r->search_builds);
    for (size_t i = 0; i < r->culprit_count; i++) {
        const tap_culprit *c = &r->culprits[i];
        printf("  %s (+%zu) %s, effect %.1e: %s\n", c->node->name, c->with_count,
               tap_fault_kind_name(c->kind), c->effect, c->evidence);
    }
    if (r->fix) {
        printf("  fix: verified %d, %zu overrides, error %.2e\n", r->fix->verified,
               r->fix->override_count, r->fix->error);
    }
    for (size_t i = 0; i < r->note_count; i++) {
        printf("  note: %s\n", r->notes[i]);
    }
    for (size_t i = 0; given->json && i < r->layer_count; i++) {
        const tap_layer_error *l = &r->layers[i];
        printf("    %-30.30s %-12s %.1e %.1e %.1e %.1e\n", l->tensor, l->layer.op, l->accumulated,
               l->own, l->expected, l->rounded);
    }
    return NULL;
}

tap_status command_debug(const arguments *given, exit_status *result) {
    job work = {0};
    tap_report *report = NULL;
    tap_status status = debug(&work, given, &report);
    *result = report && report->verdict == TAP_VERDICT_HEALTHY ? EXIT_FINE : EXIT_MISMATCH;
    tap_report_free(report);
    close_job(&work);
    return status;
}
