#include "debug/reproducer/case_files.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "debug/report/command.h"
#include "debug/report/files.h"
#include "formats/onnx/export/encode.h"
#include "os/stdio.h"

typedef struct file_list {
    tap_arena *arena;
    tap_file *at;
    size_t count;
} file_list;

static tap_status add_file(file_list *files, const char *name, const void *bytes, size_t size) {
    const tap_file file = {name, tap_arena_copy(files->arena, bytes, size), size};
    TAP_CHECK_ALLOC(file.name && file.bytes);
    TAP_APPEND(files->arena, files->at, files->count, file);
    return NULL;
}

static tap_status add_tensor(file_list *files, const char *role, size_t index, tap_feed feed) {
    const char *name =
        tap_arena_format(files->arena, TAP_REPRODUCER_DATA "/%s_%zu.pb", role, index);
    tap_arena scratch = {0};
    const tap_message message = tap_encode_tensor(&scratch, feed.name, feed.tensor);
    tap_bytes bytes;
    tap_status status = tap_message_flatten(&message, &bytes);
    status = status ? status : add_file(files, name, bytes.data, bytes.size);
    tap_arena_release(&scratch);
    return status;
}

static tap_status write_readme(FILE *out, const tap_options *options,
                               const tap_reproducer_candidate *candidate, double max_error) {
    const bool is_qnn = options->backend && strcmp(options->backend, "qnn") == 0;
    tap_qnn_info qnn;
    TAP_TRY(is_qnn ? tap_qnn_probe(options, &qnn) : NULL);
    fputs(
        "A few nodes of a larger model, the inputs that they had there, and the outputs that ONNX\n"
        "defines. To see the fault, run this in this folder:\n\n    tensortap test .",
        out);
    tap_options target = *options;
    target.soc = is_qnn ? qnn.soc : NULL;
    target.no_check &= is_qnn;
    tap_write_target_flags(out, &target);
    fprintf(out, " --max-error %g\n\n", max_error);
    if (candidate->target_failure) {
        fprintf(out, "The target breaks down: %s\n", candidate->target_failure);
    } else if (isfinite(candidate->error)) {
        fprintf(out, "The largest error is %.1e of the largest right value.\n", candidate->error);
    } else {
        fputs("An integer, a shape, a NaN or an infinity differs.\n", out);
    }
    fprintf(out, "\ntensortap: %s\n", tap_version());
    if (is_qnn) {
        fprintf(out, "SoC: %s\nQNN SDK: %s (API %s)\n", qnn.soc, qnn.build, qnn.api_version);
    }
    return NULL;
}

static tap_status add_readme(file_list *files, const tap_options *options,
                             const tap_reproducer_candidate *candidate, double max_error) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = tap_open_text_stream(&text, &size);
    TAP_CHECK_ALLOC(out);
    tap_status status = write_readme(out, options, candidate, max_error);
    if (!tap_close_text_stream(out) && !status) {
        status = tap_out_of_memory();
    }
    status = status ? status : add_file(files, TAP_REPRODUCER_README, text, size);
    free(text);
    return status;
}

tap_status tap_candidate_publish(const tap_debug_context *context,
                                 const tap_reproducer_candidate *candidate, double max_error,
                                 tap_report *report) {
    file_list files = {context->arena};
    TAP_TRY(add_file(&files, TAP_REPRODUCER_MODEL, candidate->file.data, candidate->file.size));
    for (size_t i = 0; i < candidate->subgraph->input_count; i++) {
        TAP_TRY(add_tensor(&files, "input", i, candidate->subgraph->inputs[i]));
    }
    for (size_t i = 0; i < candidate->right.outputs.count; i++) {
        const tap_record *output = candidate->right.outputs.records[i];
        TAP_TRY(add_tensor(&files, "output", i, (tap_feed){output->name, &output->tensor}));
    }
    TAP_TRY(add_readme(&files, &context->options, candidate, max_error));
    report->reproducer = files.at;
    report->reproducer_count = files.count;
    return NULL;
}
