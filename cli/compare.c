#include <string.h>

#include "job.h"
#include "report.h"

static tap_status compare(job *work, const arguments *given, tap_report **report) {
    TAP_TRY(load_model(given->operands[0], work));
    TAP_TRY(check_report_folder(given));
    const tap_sample_source inputs = source_for(work, given);
    const tap_dump_source source = {.size = sizeof source,
                                    .path = given->operands[1],
                                    .other = given->operand_count > 2 ? given->operands[2] : NULL,
                                    .inputs = &inputs,
                                    .has_native_files = given->native_files,
                                    .threads = given->options.threads,
                                    .checks_inputs =
                                        given->source.item_count || given->source.input_list};
    const tap_debug_options how = debug_settings(given);
    return tap_compare_dumps(work->model, &source, &how, report);
}

tap_status command_compare(const arguments *given, exit_status *result) {
    job work = {0};
    tap_report *report = NULL;
    tap_status status = compare(&work, given, &report);
    status = status ? status : present_report(given, report, result);
    tap_report_free(report);
    close_job(&work);
    return status;
}
