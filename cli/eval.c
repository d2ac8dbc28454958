#include <stdlib.h>

#include "job.h"
#include "print.h"

static tap_status evaluate(job *work, job *original, const arguments *given,
                           tap_evaluation **found) {
    TAP_REQUIRE(given->against, "'eval' needs the original model; add --against FILE");
    TAP_TRY(open_job(given->operands[0], given, work));
    TAP_TRY(load_model(given->against, original));
    TAP_TRY(read_sample(work, 0));
    const tap_eval_options how = {sizeof how, original->model, given->labels, print_steps};
    TAP_TRY(tap_evaluate(work->model, &work->settings.options, work->samples, &how, found));
    warn_of_idle_flags(work->model, given, (*found)->target.backend);
    if (!given->json) {
        return tap_evaluation_describe(*found, print_line, NULL);
    }
    char *text = NULL;
    TAP_TRY(tap_evaluation_json(*found, &text));
    puts(text);
    free(text);
    return NULL;
}

tap_status command_eval(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    job work = {0};
    job original = {0};
    tap_evaluation *found = NULL;
    tap_status status = evaluate(&work, &original, given, &found);
    tap_evaluation_free(found);
    close_job(&original);
    close_job(&work);
    return status;
}
