#include "formats/onnx/import/load.h"

#include "formats/onnx/fields.h"
#include "formats/onnx/import/importer.h"
#include "formats/onnx/import/supported_ops.h"
#include "formats/protobuf/wire.h"

bool tap_is_onnx(tap_bytes file) {
    const int64_t ir_version = tap_wire_int(file, MODEL_IR_VERSION);
    return ir_version > 0 && ir_version < 100;
}

static tap_status check_is_whole(tap_bytes file) {
    TAP_TRY(tap_wire_check(file));
    TAP_REQUIRE(tap_wire_bytes(file, MODEL_GRAPH).data,
                "it has no graph, so it is cut short or not an ONNX model; export it again");
    TAP_REQUIRE(tap_wire_count(file, MODEL_OPSET),
                "it names no opset, so it may be cut short; download or export it again");
    return NULL;
}

static tap_status read_graph(tap_importer *importer, tap_bytes graph, tap_port **inputs,
                             tap_port **outputs) {
    const tap_onnx_model *model = importer->model;
    importer->graph = graph;
    importer->node_count = 0;
    TAP_TRY(tap_check_ops_are_supported(graph, &importer->functions));
    TAP_TRY(tap_import_main_graph(importer, inputs, outputs));
    return tap_graph_verify(model->graphs[model->graph_count - 1]);
}

static tap_status read_variants(tap_importer *importer) {
    tap_onnx_model *model = importer->model;
    const size_t count = model->compiled->info.shape_count;
    tap_port **inputs = TAP_NEW(&model->files.arena, tap_port *, count);
    TAP_CHECK_ALLOC(inputs);
    for (size_t i = 0; i < count; i++) {
        importer->variant = &model->compiled->variants[i];
        TAP_TRY(read_graph(importer, importer->record.graphs[i], &inputs[i], &model->outputs));
        TAP_REQUIRE(
            model->graphs[i]->input_count == model->graph->input_count &&
                model->graphs[i]->output_count == model->graph->output_count,
            "it is damaged: its shapes differ in their inputs or outputs; compile it again");
    }
    model->inputs = inputs[0];
    return tap_merge_inputs(importer, inputs);
}

tap_status tap_onnx_read(tap_onnx_model *model) {
    model->message = model->files.contents.file;
    return tap_onnx_read_translated(model, &model->files.contents, NULL);
}

tap_status tap_onnx_read_translated(tap_onnx_model *model, const tap_onnx_contents *contents,
                                    const tap_translation *translation) {
    const tap_bytes file = contents->file;
    TAP_TRY(check_is_whole(file));
    tap_importer importer = {.model = model,
                             .ir_version = tap_wire_int(file, MODEL_IR_VERSION),
                             .translation = translation};
    tap_arena *arena = &model->files.arena;
    for (size_t i = 0; i < contents->borrowed_count; i++) {
        const tap_feed *weight = &contents->borrowed[i];
        TAP_TRY(tap_map_put_name(&importer.borrowed, arena, weight->name, (void *)weight->tensor));
    }
    if (tap_has_record(file)) {
        TAP_TRY(tap_read_record(file, model, &importer.record));
    }
    TAP_TRY(tap_read_opset(arena, file, MODEL_OPSET, &model->opset));
    TAP_TRY(tap_read_functions(arena, file, model->opset, &importer.functions));
    if (model->compiled && !translation) {
        return read_variants(&importer);
    }
    return read_graph(&importer, tap_wire_bytes(file, MODEL_GRAPH), &model->inputs,
                      &model->outputs);
}
