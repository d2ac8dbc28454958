#include "session/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/model_file.h"
#include "formats/load.h"
#include "formats/onnx/builder.h"
#include "passes/passes.h"
#include "session/backends.h"

static void count_compiled(const tap_model *model, tap_compiled *compiled) {
    compiled->info.placements = compiled->variants[0].placements;
    for (size_t i = 0; i < compiled->info.shape_count; i++) {
        compiled->info.graph_count += compiled->variants[i].graph_count;
    }
    TAP_EACH_NODE (node, model->fused[0]) {
        for (size_t i = 0; i < node->origin.count; i++) {
            const size_t index = node->origin.sources[i]->index;
            compiled->info.late_count += !compiled->variants[0].placements[index].backend;
        }
    }
}

static tap_status complete(tap_model *model) {
    tap_onnx_model *source = &model->source;
    tap_arena *arena = &source->files.arena;
    model->folded = TAP_NEW(arena, tap_graph *, source->graph_count);
    model->fused = TAP_NEW(arena, tap_graph *, source->graph_count);
    model->strings = TAP_NEW(arena, tap_string_pool, 1);
    TAP_CHECK_ALLOC(model->folded && model->fused && model->strings);
    for (size_t i = 0; i < source->graph_count; i++) {
        TAP_TRY(tap_apply_passes(tap_folding_passes, source->graphs[i], NULL, arena,
                                 &model->folded[i]));
        TAP_TRY(
            tap_apply_passes(tap_fusing_passes, model->folded[i], NULL, arena, &model->fused[i]));
    }
    if (source->compiled && source->compiled->variants) {
        count_compiled(model, source->compiled);
    }
    for (size_t i = 0; i < source->graph->input_count; i++) {
        tap_port *port = &source->inputs[i];
        TAP_TRY(tap_map_put_name(&model->inputs_by_name, arena, port->name, port));
    }
    return tap_weight_store_create(&model->weights);
}

// `status` is that of reading the source.
static tap_status deliver(tap_model *made, tap_status status, tap_model **model) {
    status = status ? status : complete(made);
    if (status) {
        tap_model_free(made);
        return status;
    }
    *model = made;
    return NULL;
}

static tap_status load(const char *path, tap_onnx_model *source) {
    char found[TAP_MAX_PATH];
    tap_find_model_file(path, found);
    TAP_TRY(tap_onnx_files_open(&source->files, found));
    TAP_TRY_IN(tap_read_model(source), "cannot load '%s'", found);
    return NULL;
}

tap_status tap_model_load(const char *path, tap_model **model) {
    tap_model *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    return deliver(made, load(path, &made->source), model);
}

tap_status tap_model_load_bytes(const void *bytes, size_t size, tap_model **model) {
    tap_model *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = tap_onnx_files_copy(&made->source.files, (tap_bytes){bytes, size});
    status = status ? status : tap_read_model(&made->source);
    return deliver(made, status ? tap_annotate(status, "cannot load the model") : NULL, model);
}

tap_status tap_model_borrow(const tap_onnx_contents *contents, tap_model **model) {
    tap_model *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = tap_onnx_files_borrow(&made->source.files, contents);
    return deliver(made, status ? status : tap_read_model(&made->source), model);
}

tap_status tap_model_build(const tap_builder *builder, tap_model **model) {
    tap_model *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    return deliver(made, tap_onnx_build(builder, &made->source), model);
}

void tap_model_free(tap_model *model) {
    if (model) {
        if (model->strings) {
            tap_arena_release(&model->strings->arena);
        }
        tap_weight_store_free(model->weights);
        tap_onnx_files_close(&model->source.files);
        free(model);
    }
}

const tap_graph *tap_model_graph(const tap_model *model, size_t index, const tap_runtime *runtime) {
    if (tap_runtime_is_reference(runtime)) {
        return model->source.graphs[index];
    }
    return runtime->environment.options.no_fusion ? model->folded[index] : model->fused[index];
}

const tap_compilation *tap_model_compilation(const tap_model *model) {
    return model->source.compiled ? &model->source.compiled->info : NULL;
}

bool tap_model_compiled_tensor(const tap_model *model, size_t shape_index, size_t index,
                               tap_event *event) {
    const tap_compiled *compiled = model->source.compiled;
    if (!compiled || shape_index >= compiled->info.shape_count) {
        return false;
    }
    const tap_variant *variant = &compiled->variants[shape_index];
    for (size_t i = 0; i < variant->graph_count; i++) {
        const tap_prebuilt_tensors *outputs = &variant->graphs[i].outputs;
        if (index < outputs->count) {
            const tap_prebuilt_tensor *tensor = &outputs->at[index];
            *event = (tap_event){tensor->name, tensor->is_helper, &tensor->form, tensor->layer};
            return true;
        }
        index -= outputs->count;
    }
    return false;
}

size_t tap_model_input_count(const tap_model *model) {
    return model->source.graph->input_count;
}

const tap_port *tap_model_input(const tap_model *model, size_t index) {
    return index < tap_model_input_count(model) ? &model->source.inputs[index] : NULL;
}

size_t tap_model_output_count(const tap_model *model) {
    return model->source.graph->output_count;
}

const tap_port *tap_model_output(const tap_model *model, size_t index) {
    return index < tap_model_output_count(model) ? &model->source.outputs[index] : NULL;
}

size_t tap_model_node_count(const tap_model *model) {
    return model->source.source_count;
}

const tap_source *tap_model_node(const tap_model *model, size_t index) {
    return index < tap_model_node_count(model) ? model->source.sources[index] : NULL;
}

tap_status tap_model_find_input(const tap_model *model, const char *name, size_t *index) {
    const tap_port *port = tap_map_get_name(&model->inputs_by_name, name);
    if (port) {
        *index = (size_t)(port - model->source.inputs);
        return NULL;
    }
    char names[400] = "";
    const size_t count = tap_model_input_count(model);
    for (size_t i = 0; i < count; i++) {
        const size_t used = strlen(names);
        const char *next = model->source.inputs[i].name;
        if (used + strlen(next) + 32 > sizeof names) {
            snprintf(names + used, sizeof names - used, "%s%zu more", i ? " and " : "", count - i);
            break;
        }
        snprintf(names + used, sizeof names - used, "%s'%s'", i ? ", " : "", next);
    }
    return tap_fail(TAP_INVALID, "the model has no input '%s'; it takes %s", name,
                    count ? names : "none");
}
