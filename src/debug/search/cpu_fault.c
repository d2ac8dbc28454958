#include "debug/search/cpu_fault.h"

#include <string.h>

#include "base/numbers.h"
#include "debug/verdict.h"

typedef struct experiment {
    const char *flag;
    const char *measured;
    bool no_fusion;
    const char *isa;
    const char *backend;
    size_t max_fusions;
} experiment;

static const experiment experiments[] = {
    {"--no-fusion", "a rewrite that joins nodes", .no_fusion = true},
    {"--isa scalar", "a vector kernel", .isa = "scalar"},
    {"--backend reference", "a kernel of the CPU backend", .backend = "reference"},
};

static tap_status run(tap_debug_context *context, const experiment *e, tap_report *report,
                      tap_trial_result *result) {
    const tap_options usual = context->options;
    context->options.no_fusion |= e->no_fusion;
    context->options.isa = e->isa ? e->isa : usual.isa;
    context->options.backend = e->backend ? e->backend : usual.backend;
    context->options.max_fusions = e->max_fusions;
    tap_debug_announce(context, "trying %s", e->flag);
    const tap_trial trial = {.sample = TAP_EVERY_SAMPLE, .builds = &report->search_builds};
    tap_status status = tap_trial_run(context, &trial, result);
    context->options = usual;
    return status;
}

// Finds the fewest fusions with which the outputs are wrong. The last of those is the faulty one.
static tap_status name_rewrite(tap_debug_context *context, tap_report *report) {
    tap_trial_result wrong;
    TAP_TRY(run(context, &(experiment){"every fusion", .max_fusions = SIZE_MAX}, report, &wrong));
    size_t right_count = 0;
    while (wrong.fusion_count > right_count + 1) {
        const size_t count = (right_count + wrong.fusion_count) / 2;
        tap_trial_result result;
        TAP_TRY(
            run(context, &(experiment){"fewer fusions", .max_fusions = count}, report, &result));
        if (result.error <= context->bound) {
            right_count = count;
        } else {
            wrong = result;
        }
    }
    // A run that crashes cannot say which rewrites it made.
    return wrong.fusion_count && wrong.error > context->bound
               ? tap_report_note(context, report,
                                 "the outputs go wrong with the rewrite '%s' at node '%s'",
                                 wrong.last_fusion.name, wrong.last_fusion.node)
               : NULL;
}

tap_status tap_find_curing_flag(tap_debug_context *context, tap_report *report) {
    const tap_options *options = &context->options;
    const bool is_cpu = !options->backend || strcmp(options->backend, "cpu") == 0;
    // With fewer bits, the reference would be a cure for mere rounding too.
    const bool is_exact = options->precision != TAP_FLOAT16 && !options->weights;
    for (size_t i = 0; is_cpu && context->bound > 0 && i < TAP_COUNT_OF(experiments); i++) {
        const experiment *e = &experiments[i];
        if (e->backend && !is_exact) {
            continue;
        }
        tap_trial_result result;
        TAP_TRY(run(context, e, report, &result));
        if (result.error <= context->bound) {
            report->cure = e->flag;
            TAP_TRY(e->no_fusion ? name_rewrite(context, report) : NULL);
            return tap_report_note(context, report,
                                   "with %s the outputs' error is %.1e, so the fault is "
                                   "tensortap's own, in %s; please report it",
                                   e->flag, result.error, e->measured);
        }
    }
    return NULL;
}
