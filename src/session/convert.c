// Writes a model as plain ONNX.

#include "formats/onnx/export/exporter.h"
#include "os/transaction.h"
#include "session/model.h"

// MNN's converter stores a batch of any size as 1, and ONNX would hold its users to that.
static void open_batch(tap_port *port) {
    if (port->shape.rank > 1 && port->shape.dims[0] == 1) {
        port->shape.dims[0] = -1;
    }
}

static tap_status convert(const tap_model *model, const char *path, tap_arena *arena) {
    const tap_onnx_model *source = &model->source;
    const size_t input_count = tap_model_input_count(model);
    tap_port *inputs = tap_arena_copy(arena, source->inputs, input_count * sizeof *inputs);
    TAP_CHECK_ALLOC(inputs);
    for (size_t i = 0; source->resizes_inputs && i < input_count; i++) {
        open_batch(&inputs[i]);
    }
    const tap_selection whole = {inputs, input_count, source->outputs,
                                 tap_model_output_count(model)};
    tap_bytes file;
    TAP_TRY_IN(tap_export_file(source, model->fused[0], &whole, arena, &file), "cannot write '%s'",
               path);
    return tap_replace_files(&(tap_new_file){path, &file, 1}, 1);
}

tap_status tap_model_convert(const tap_model *model, const char *path) {
    TAP_TRY(tap_onnx_files_spare(&model->source.files, path, "converted"));
    tap_arena arena = {0};
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&model->source.files, &leases);
    status = status ? status : convert(model, path, &arena);
    tap_end_leases(&leases);
    tap_arena_release(&arena);
    return status;
}
