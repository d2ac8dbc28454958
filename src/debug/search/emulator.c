#include "debug/search/emulator.h"

#include <string.h>

#include "debug/search/trial.h"
#include "debug/verdict.h"
#include "os/cpu.h"

static tap_status compare(tap_debug_context *host, tap_report *report) {
    tap_trial trial = {.sample = TAP_EVERY_SAMPLE, .builds = &report->search_builds};
    tap_trial_result plain;
    TAP_TRY(tap_trial_run(host, &trial, &plain));
    if (plain.error <= report->bound) {
        report->on_emulator = "right";
        return tap_report_note(host, report,
                               "The emulator gives the right outputs (error %.1e), so the fault is "
                               "this device's own, or that of its libraries",
                               plain.error);
    }
    tap_trial_result fixed = plain;
    if (report->fix && report->fix->verified) {
        host->options.overrides = report->fix->overrides;
        host->options.override_count = report->fix->override_count;
        TAP_TRY(tap_trial_run_widened(host, &trial, &fixed));
    }
    const bool is_same = fixed.error <= report->bound;
    report->on_emulator = is_same ? "same" : "wrong";
    return tap_report_note(host, report, "%s",
                           is_same ? "The emulator has the same fault, and the same fix restores "
                                     "it, so it can be studied without --device"
                                   : "The emulator is wrong too, but no fix has been shown to "
                                     "restore both; run this again without --device");
}

tap_status tap_ask_emulator(const tap_debug_context *context, tap_report *report) {
    if (!context->options.device || !report->target.soc || report->verdict != TAP_VERDICT_FAULTY ||
        strcmp(TAP_PROCESSOR_NAME, "x86_64") != 0) {
        return NULL;
    }
    tap_debug_announce(context, "trying the emulator");
    tap_debug_context host = *context;
    host.options.device = NULL;
    host.options.soc = report->target.soc;
    host.options.htp_performance_mode = NULL;
    tap_status status = compare(&host, report);
    // The findings about the device stand without it.
    if (status && tap_status_code(status) != TAP_OUT_OF_MEMORY) {
        tap_status noting = tap_report_note(context, report, "The emulator could not be tried: %s",
                                            tap_status_message(status));
        tap_status_free(status);
        return noting;
    }
    return status;
}
