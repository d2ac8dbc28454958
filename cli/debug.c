#include "job.h"
#include "report.h"

typedef struct inquiry {
    job work;
    job original; // only its model is loaded
    tap_report *report;
} inquiry;

static tap_status debug(inquiry *in, const arguments *given, exit_status *result) {
    tap_debug_options how = debug_settings(given);
    TAP_TRY(open_job(given->operands[0], given, &in->work));
    TAP_TRY(check_report_folder(given));
    if (given->float_model) {
        TAP_TRY(load_model(given->float_model, &in->original));
        how.float_model = in->original.model;
    }
    TAP_TRY(read_sample(&in->work, 0));
    TAP_TRY(
        tap_debug(in->work.model, &in->work.settings.options, in->work.samples, &how, &in->report));
    return present_report(given, in->report, result);
}

tap_status command_debug(const arguments *given, exit_status *result) {
    inquiry in = {0};
    tap_status status = debug(&in, given, result);
    tap_report_free(in.report);
    close_job(&in.original);
    close_job(&in.work);
    return status;
}
