// Exports each model named on the command line to "<path>.exported", as it was loaded, and to
// "<path>.fused", after the portable passes. Prints those that it cannot load.

#include <stdio.h>

#include "formats/onnx/export/exporter.h"
#include "os/transaction.h"
#include "session/model.h"

static tap_status export_as(const tap_onnx_model *source, const tap_graph *graph, const char *path,
                            const char *extension) {
    const tap_selection whole = {source->inputs, graph->input_count, source->outputs,
                                 graph->output_count};
    tap_arena arena = {0};
    tap_bytes file;
    const tap_new_file made = {tap_arena_format(&arena, "%s.%s", path, extension), &file, 1};
    tap_status status = tap_export_file(source, graph, &whole, &arena, &file);
    status = status ? status : tap_replace_files(&made, 1);
    tap_arena_release(&arena);
    return status;
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        tap_model *model = NULL;
        tap_status status = tap_model_load(words[i], &model);
        if (status) {
            puts(words[i]);
            tap_status_free(status);
            continue;
        }
        status = export_as(&model->source, model->source.graph, words[i], "exported");
        status = status ? status : export_as(&model->source, model->fused[0], words[i], "fused");
        tap_model_free(model);
        if (status) {
            fprintf(stderr, "%s: %s\n", words[i], tap_status_message(status));
            tap_status_free(status);
            return 1;
        }
    }
    return 0;
}
