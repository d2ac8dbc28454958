#include "debug/report/subject.h"

#include <stdlib.h>

#include "base/path.h"
#include "debug/report/command.h"
#include "io/samples/samples.h"
#include "os/stdio.h"
#include "session/model.h"

static tap_status write_arguments(const tap_debug_context *context, const tap_options *target,
                                  tap_report *report) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = tap_open_text_stream(&text, &size);
    TAP_CHECK_ALLOC(out);
    tap_write_word(out, report->model);
    tap_write_input_flags(out, tap_samples_source(context->samples));
    tap_write_target_flags(out, target);
    if (tap_close_text_stream(out)) {
        report->arguments = tap_arena_string(context->arena, text + 1, size - 1);
    }
    free(text);
    TAP_CHECK_ALLOC(report->arguments);
    return NULL;
}

tap_status tap_name_subject(const tap_debug_context *context, const tap_options *target,
                            tap_report *report) {
    const tap_onnx_files *files = &context->model->source.files;
    const tap_sample *first = NULL;
    TAP_TRY(tap_samples_read(context->samples, 0, &first));
    report->quantized_bits = context->graph_index.quantized_bits;
    report->has_random_inputs = first->is_random;
    report->inputs = tap_samples_describe(context->samples, context->arena);
    TAP_CHECK_ALLOC(report->inputs);
    if (!files->path) {
        return NULL;
    }
    // A name that starts with a dash would pass for a flag.
    const char *name = tap_file_name(files->path);
    const bool has_dash = *(*files->folder ? files->folder : name) == '-';
    report->model =
        tap_arena_format(context->arena, "%s%s%s", has_dash ? "./" : "", files->folder, name);
    TAP_CHECK_ALLOC(report->model);
    return write_arguments(context, target, report);
}
