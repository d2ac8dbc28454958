#include "job.h"

tap_status command_convert(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    TAP_REQUIRE(given->output, "'convert' needs a file to write; add -o FILE");
    job work = {0};
    tap_status status = load_model(given->operands[0], &work);
    status = status ? status : tap_model_convert(work.model, given->output);
    close_job(&work);
    return status;
}
