#include "debug/dumps/reader.h"

#include <stdlib.h>
#include <string.h>

#include "debug/dumps/mnn.h"
#include "debug/dumps/net_run.h"
#include "debug/dumps/numbered.h"
#include "io/manifest.h"
#include "session/model.h"

// The reading of one execution.
typedef struct recollection {
    tap_dump_reader *dump_reader;
    const tap_debug_context *context;
    const tap_sample *sample;
    tap_outcome *outcome;
    tap_match_quality *match_quality;
    tap_arena scratch;
} recollection;

static tap_status find_inputs(const tap_model *model, tap_dump_reader *dump_reader) {
    tap_manifest first;
    tap_map held = {0};
    TAP_TRY(tap_read_manifest(dump_reader->dump.executions[0].path, &dump_reader->arena, &first));
    for (tap_row *row = first.rows; row < first.rows + first.count; row++) {
        TAP_TRY(tap_is_input_row(row) ? tap_map_put_name(&held, &dump_reader->arena, row->name, row)
                                      : NULL);
    }
    dump_reader->holds_inputs = true;
    for (size_t i = 0; i < tap_model_input_count(model); i++) {
        const tap_port *port = tap_model_input(model, i);
        dump_reader->holds_inputs &= port->default_value || tap_map_get_name(&held, port->name);
    }
    return NULL;
}

tap_status tap_dump_reader_open(const tap_model *model, const char *path,
                                tap_dump_reader *dump_reader) {
    const tap_dump_folder *dump = &dump_reader->dump;
    TAP_TRY(tap_open_dump_folder(path, &dump_reader->arena, &dump_reader->dump));
    if (dump->kind != TAP_DUMP_OURS) {
        return NULL;
    }
    const tap_text hash = tap_model_hash(model->source.files.contents.file);
    TAP_REQUIRE(dump->is_of_compiled_file || strcmp(hash.chars, dump->model_hash) == 0,
                "'%s' is a dump of another model (%s, but this one is %s); give the file that "
                "was run",
                path, dump->model_hash, hash.chars);
    for (size_t i = 0; i < tap_model_node_count(model); i++) {
        const tap_source *node = tap_model_node(model, i);
        TAP_TRY(
            tap_map_put_name(&dump_reader->nodes, &dump_reader->arena, node->name, (void *)node));
    }
    return find_inputs(model, dump_reader);
}

void tap_dump_reader_close(tap_dump_reader *dump_reader) {
    tap_replayer_close(dump_reader->replayer);
    tap_arena_release(&dump_reader->arena);
}

static int by_number(const void *number, const void *execution) {
    const size_t wanted = *(const size_t *)number;
    const size_t found = ((const tap_execution *)execution)->number;
    return (wanted > found) - (wanted < found);
}

const tap_execution *tap_dump_reader_find(const tap_dump_reader *dump_reader, size_t sample) {
    const tap_dump_folder *dump = &dump_reader->dump;
    return bsearch(&sample, dump->executions, dump->count, sizeof *dump->executions, by_number);
}

// A dump does not say which of a layer's nodes is the main one.
static const tap_source *main_source(const tap_layer *layer) {
    for (size_t i = 0; i < layer->source_count; i++) {
        if (strcmp(layer->sources[i]->op, layer->op) == 0) {
            return layer->sources[i];
        }
    }
    for (size_t i = 0; i < layer->source_count; i++) {
        const char *op = layer->sources[i]->op;
        if (strcmp(op, "QuantizeLinear") != 0 && strcmp(op, "DequantizeLinear") != 0) {
            return layer->sources[i];
        }
    }
    return layer->source_count ? layer->sources[0] : NULL;
}

static tap_status add_row(recollection *r, tap_row *row) {
    tap_outcome *outcome = r->outcome;
    const tap_source **sources = TAP_NEW(&r->scratch, const tap_source *, row->node_count);
    TAP_CHECK_ALLOC(sources);
    const bool is_fallback =
        strcmp(outcome->info.backend, "qnn") == 0 && strcmp(row->backend, "cpu") == 0;
    for (size_t i = 0; i < row->node_count; i++) {
        sources[i] = tap_map_get_name(&r->dump_reader->nodes, row->nodes[i]);
        TAP_REQUIRE(sources[i], "the model has no node '%s'; give the model that was run",
                    row->nodes[i]);
        outcome->placements[sources[i]->index] =
            (tap_placement){row->backend, is_fallback ? "the dump says so" : "", is_fallback};
    }
    tap_layer layer = {"",      row->op,         row->backend,
                       sources, row->node_count, *row->lowering ? row->lowering : NULL};
    const tap_source *main = main_source(&layer);
    layer.name = main ? main->name : "";
    TAP_TRY(tap_load_row(row, &r->scratch));
    return tap_trace_add(&outcome->taps, &(tap_event){row->name, false, &row->tensor, layer});
}

static tap_status recall_ours(recollection *r, const char *path) {
    tap_outcome *outcome = r->outcome;
    tap_arena *arena = &outcome->outputs.arena;
    tap_manifest manifest;
    TAP_TRY(tap_read_manifest(path, arena, &manifest));
    TAP_REQUIRE(manifest.is_ours, "'%s' lacks tensortap's columns; copy the dump again", path);
    const size_t count = tap_model_node_count(r->context->model);
    outcome->info = r->dump_reader->dump.target;
    outcome->placements = TAP_NEW(arena, tap_placement, count);
    TAP_CHECK_ALLOC(outcome->placements);
    for (size_t i = 0; i < count; i++) {
        outcome->placements[i] = (tap_placement){outcome->info.backend, ""};
    }
    for (tap_row *row = manifest.rows; row < manifest.rows + manifest.count; row++) {
        tap_arena_reset(&r->scratch);
        TAP_TRY_IN(row->is_helper ? NULL : add_row(r, row), "'%s', tensor '%s'", path, row->name);
    }
    return NULL;
}

static tap_status open_replayer(tap_dump_reader *dump_reader, const tap_debug_context *context) {
    const tap_replayer_options quick = {.is_quick = true, .threads = dump_reader->threads};
    return dump_reader->replayer ? NULL
                                 : tap_replayer_open(context->model, &context->graph_index, &quick,
                                                     &dump_reader->replayer);
}

static tap_status recall_foreign(recollection *r, const char *path) {
    tap_dump_reader *dump_reader = r->dump_reader;
    tap_outcome *outcome = r->outcome;
    TAP_TRY(open_replayer(dump_reader, r->context));
    // Check the inputs first, so that bad ones are not reported as a dump that cannot be matched.
    TAP_TRY(tap_replayer_run(dump_reader->replayer, r->sample, NULL, NULL, NULL));
    tap_recognition task = {r->context->model,     &r->context->graph_index,
                            dump_reader->replayer, r->sample,
                            &r->scratch,           &outcome->taps};
    if (dump_reader->dump.kind != TAP_DUMP_MNN) {
        TAP_TRY(tap_recognize_net_run(&task, path, dump_reader->has_native_files));
    } else {
        TAP_TRY(task.model->source.numbered ? tap_recognize_numbered(&task, path)
                                            : tap_recognize_mnn(&task, path));
    }
    TAP_REQUIRE(outcome->taps.count,
                "'%s' holds none of the model's tensors; give the model that was run", path);
    r->match_quality->doubt = task.doubt;
    r->match_quality->account = tap_arena_format(&outcome->outputs.arena, "%s", task.account);
    TAP_CHECK_ALLOC(r->match_quality->account);
    return tap_describe_foreign(&r->context->graph_index, &outcome->taps, &outcome->info);
}

static tap_status put_in_place(void *user, const char *name, tap_tensor *tensor) {
    recollection *r = user;
    const tap_record *record = tap_trace_take(&r->outcome->taps, name);
    if (!record) {
        return NULL;
    }
    tap_tensor values;
    tap_arena_reset(&r->scratch);
    TAP_TRY(tap_record_values(record, &r->scratch, &values));
    return tap_tensor_copy(&values, tensor);
}

// An output that the dump lacks is computed on the host from the tensors that it has, so that those
// can still be judged.
static tap_status add_outputs(recollection *r, tap_expected_outputs *finished) {
    for (size_t i = 0; i < tap_model_output_count(r->context->model); i++) {
        const char *name = tap_model_output(r->context->model, i)->name;
        const tap_record *record = tap_trace_find(&r->outcome->taps, name);
        if (!record && !r->match_quality->missing_output) {
            r->match_quality->missing_output = name;
            TAP_TRY(open_replayer(r->dump_reader, r->context));
            TAP_TRY(
                tap_try_on_host(r->dump_reader->replayer, r->sample, put_in_place, r, finished));
        }
        record = record ? record : tap_trace_find(&finished->outputs, name);
        while (record && record->again) {
            record = record->again;
        }
        if (record) {
            tap_tensor values;
            TAP_TRY(tap_record_values(record, &r->scratch, &values));
            const tap_event output = {name, false, &values, {.backend = ""}};
            TAP_TRY(tap_trace_add(&r->outcome->outputs, &output));
        }
    }
    return NULL;
}

tap_status tap_dump_reader_read(tap_dump_reader *dump_reader, const tap_debug_context *context,
                                size_t sample, tap_outcome *outcome,
                                tap_match_quality *match_quality) {
    const char *path = tap_dump_reader_find(dump_reader, sample)->path;
    recollection r = {dump_reader, context, NULL, outcome, match_quality};
    tap_expected_outputs finished = {0};
    *match_quality = (tap_match_quality){0};
    TAP_TRY(tap_samples_read(context->samples, sample, &r.sample));
    tap_status status =
        dump_reader->dump.kind == TAP_DUMP_OURS ? recall_ours(&r, path) : recall_foreign(&r, path);
    status = status ? status : add_outputs(&r, &finished);
    tap_expected_outputs_release(&finished);
    tap_arena_release(&r.scratch);
    return status;
}
