#include <math.h>

#include "job.h"
#include "os/file.h"
#include "print.h"

typedef struct outcome {
    bool is_mismatch; // the failure is a wrong answer, rather than a refusal
    double max_error;
} outcome;

static tap_status choose_tolerance(const char *folder, const arguments *given,
                                   tap_tolerance *tolerance) {
    TAP_TRY(tap_case_tolerance(folder, tolerance));
    tolerance->rtol = given->rtol >= 0 ? given->rtol : tolerance->rtol;
    tolerance->atol = given->atol >= 0 ? given->atol : tolerance->atol;
    tolerance->uses_max_error = given->max_error >= 0;
    tolerance->max_error = given->max_error;
    return NULL;
}

static tap_status check_outputs(const job *work, const tap_tolerance *tolerance, outcome *result) {
    bool has_compared = false;
    for (size_t i = 0; i < tap_model_output_count(work->model); i++) {
        if (!work->sample->expected[i]) {
            continue;
        }
        tap_comparison comparison;
        TAP_TRY(tap_compare(tap_session_output(work->session, i), work->sample->expected[i],
                            tolerance, &comparison));
        result->max_error = fmax(result->max_error, comparison.max_error);
        if (!comparison.passed) {
            result->is_mismatch = true;
            return tap_fail(TAP_INVALID, "%s: output '%s': %s", work->sample->label,
                            tap_model_output(work->model, i)->name, comparison.reason.chars);
        }
        has_compared = true;
    }
    if (!has_compared) {
        return tap_fail(TAP_INVALID, "'%s' has no output_K.pb to compare with",
                        work->sample->label);
    }
    return NULL;
}

static tap_status test_case(const char *folder, const arguments *given, job *work,
                            outcome *result) {
    if (tap_file_exists(folder) && !tap_is_folder(folder)) {
        return tap_fail(TAP_INVALID,
                        "'%s' is not a case; give a folder with a model and test_data_set_N",
                        folder);
    }
    tap_tolerance tolerance;
    TAP_TRY(open_job(folder, given, work));
    TAP_TRY(choose_tolerance(folder, given, &tolerance));
    TAP_TRY(tap_session_create(work->model, &work->settings.options, &work->session));
    for (size_t i = 0; i < tap_samples_count(work->samples); i++) {
        TAP_TRY(read_sample(work, i));
        TAP_TRY(run_sample(work));
        TAP_TRY(check_outputs(work, &tolerance, result));
    }
    warn_of_fallback(work);
    return NULL;
}

// Counts by name the rewrites that were checked.
static void count_rewrites(const tap_session *session, json_t *counts) {
    const tap_rewrite *rewrite = NULL;
    for (size_t i = 0; session && (rewrite = tap_session_rewrite(session, i)); i++) {
        const json_int_t earlier = json_integer_value(json_object_get(counts, rewrite->name));
        json_object_set_new(counts, rewrite->name, json_integer(earlier + rewrite->is_checked));
    }
}

// Reports one case as soon as it is done, since a long list may take a while.
static exit_status report_case(const char *folder, const arguments *given, json_t *cases,
                               json_t *rewrites) {
    job work = {0};
    outcome result = {0};
    tap_status status = test_case(folder, given, &work, &result);
    count_rewrites(work.session, rewrites);
    close_job(&work);
    const char *verdict = result.is_mismatch ? "mismatch" : "refused";
    if (given->json) {
        json_array_append_new(cases,
                              json_pack("{s:o, s:s, s:o, s:o}", "name", json_text(folder), "result",
                                        status ? verdict : "passed", "max_error",
                                        json_measure(result.max_error), "message",
                                        json_text(status ? tap_status_message(status) : "")));
    } else if (status) {
        say(stdout, "FAIL %s (%s): %s\n", folder, verdict, tap_status_message(status));
    } else {
        say(stdout, "ok   %s (max error %.1e)\n", folder, result.max_error);
    }
    fflush(stdout);
    const exit_status failure = result.is_mismatch ? EXIT_MISMATCH : exit_status_of(status);
    const exit_status own = status ? failure : EXIT_FINE;
    tap_status_free(status);
    return own;
}

tap_status command_test(const arguments *given, exit_status *result) {
    json_t *cases = json_array();
    json_t *rewrites = given->options.check_rewrites ? json_object() : NULL;
    json_int_t failed = 0;
    for (size_t i = 0; i < given->operand_count; i++) {
        const exit_status own = report_case(given->operands[i], given, cases, rewrites);
        failed += own != EXIT_FINE;
        *result = own > *result ? own : *result;
    }
    const json_int_t passed = (json_int_t)given->operand_count - failed;
    if (given->json) {
        return print_json(json_pack("{s:I, s:I, s:o, s:o*}", "passed", passed, "failed", failed,
                                    "cases", cases, "rewrites_checked", rewrites));
    }
    json_decref(cases);
    json_decref(rewrites);
    printf("%lld passed, %lld failed\n", (long long)passed, (long long)failed);
    return NULL;
}
