#include <stdlib.h>

#include "job.h"
#include "os/file.h"
#include "print.h"

static tap_status quantize(job *work, const arguments *given, tap_quantize_report **report) {
    tap_quantize_options how = given->quantizing;
    how.size = sizeof how;
    how.on_progress = print_steps;
    TAP_REQUIRE(given->output, "'quantize' needs a file to write; add -o FILE");
    const bool has_samples = given->source.item_count || given->source.input_list ||
                             (!how.encodings && tap_is_folder(given->operands[0]));
    TAP_TRY(has_samples ? open_job(given->operands[0], given, work)
                        : load_with_settings(given->operands[0], given, work));
    TAP_TRY(has_samples ? read_sample(work, 0) : NULL);
    TAP_TRY(tap_model_quantize(work->model, &work->settings.options, work->samples, &how,
                               given->output, report));
    if (!given->json) {
        return tap_quantize_report_describe(*report, print_line, NULL);
    }
    char *text = NULL;
    TAP_TRY(tap_quantize_report_json(*report, &text));
    puts(text);
    free(text);
    return NULL;
}

tap_status command_quantize(const arguments *given, exit_status *result) {
    job work = {0};
    tap_quantize_report *report = NULL;
    tap_status status = quantize(&work, given, &report);
    *result = report && report->shortfall ? EXIT_MISMATCH : EXIT_FINE;
    tap_quantize_report_free(report);
    close_job(&work);
    return status;
}
