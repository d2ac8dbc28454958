#include "formats/onnx/compiled/export.h"

#include "base/path.h"
#include "formats/onnx/compiled/record.h"
#include "formats/onnx/export/exporter.h"
#include "formats/onnx/fields.h"
#include "os/transaction.h"

typedef struct file_writer {
    tap_exporter exporter;
    tap_arena *arena;
    const tap_compiled *compiled;
    const char *path;
    tap_new_file *files; // the binaries that go beside it, and then itself
    size_t file_count;
} file_writer;

static tap_status add_name(tap_arena *arena, tap_strings *list, const char *name) {
    const char **names = (const char **)list->at;
    TAP_APPEND(arena, names, list->count, name);
    list->at = names;
    return NULL;
}

static const char *put_scalar(tap_message *fields, const char *wire, const char *role,
                              tap_dtype dtype, double value) {
    const char *name = tap_arena_format(fields->arena, "%s/%s", wire, role);
    tap_tensor scalar = tap_tensor_plain(dtype, &(tap_shape){0});
    scalar.data = TAP_NEW(fields->arena, double, 1);
    if (scalar.data) {
        tap_set_real(&scalar, 0, value);
    }
    tap_put_message(fields, GRAPH_INITIALIZER, tap_encode_tensor(fields->arena, name, &scalar));
    return name;
}

static void put_marked(tap_message *fields, tap_message node) {
    tap_put_string(&node, NODE_DOC, TAP_EDGE_MARK);
    tap_put_message(fields, GRAPH_NODE, node);
}

static void put_cast(tap_message *fields, const char *name, const char *from, const char *to,
                     tap_dtype dtype) {
    tap_message node = tap_encode_node(fields->arena, name, "", "Cast", (tap_strings){&from, 1},
                                       (tap_strings){&to, 1});
    tap_put_int_attribute(&node, "to", dtype);
    put_marked(fields, node);
}

// Converts between float32 `real_values` and the graph's codes.
static void put_coding(const file_writer *w, const tap_prebuilt_tensor *t, const char *real_values,
                       bool is_input, tap_message *fields) {
    const tap_storage *storage = &t->form.storage;
    const char *inputs[] = {is_input ? real_values : t->wire, NULL, NULL};
    inputs[1] = put_scalar(fields, t->wire, "scale", TAP_FLOAT32, storage->scale);
    inputs[2] = put_scalar(fields, t->wire, "zero_point", storage->dtype, storage->zero_point);
    put_marked(fields, tap_encode_node(w->arena, tap_arena_format(w->arena, "%s/coding", t->wire),
                                       "", is_input ? "QuantizeLinear" : "DequantizeLinear",
                                       (tap_strings){inputs, 3},
                                       (tap_strings){is_input ? &t->wire : &real_values, 1}));
}

// Converts between the user's tensor and the graph's form of it, for runtimes that need nodes.
static void put_edge(const file_writer *w, const tap_prebuilt_tensor *t, bool is_input,
                     tap_message *fields) {
    const bool is_coded = t->form.storage.scale != 0;
    const char *cast = tap_arena_format(w->arena, "%s/cast", t->wire);
    const char *between = is_coded ? tap_arena_format(w->arena, "%s/reals", t->wire) : t->wire;
    if (is_input) {
        put_cast(fields, cast, t->name, between, is_coded ? TAP_FLOAT32 : t->form.storage.dtype);
    }
    if (is_coded) {
        put_coding(w, t, between, is_input, fields);
    }
    if (!is_input) {
        put_cast(fields, cast, between, t->name, t->form.dtype);
    }
}

// NULL if the binary is embedded.
static const char *file_of(const file_writer *w, tap_bytes binary) {
    for (size_t i = 0; i < w->file_count; i++) {
        if (w->files[i].parts->data == binary.data) {
            return tap_file_name(w->files[i].path);
        }
    }
    return NULL;
}

static tap_message encode_context(const file_writer *w, const char *name, tap_strings inputs,
                                  tap_strings outputs, tap_bytes binary) {
    tap_message node = tap_encode_node(w->arena, name, tap_op_ep_context.domain,
                                       tap_op_ep_context.name, inputs, outputs);
    tap_put_string_attribute(&node, "source", "QNN");
    tap_put_string_attribute(&node, "partition_name", name);
    tap_put_string_attribute(&node, "ep_sdk_version", w->compiled->info.sdk_version);
    const char *file = file_of(w, binary);
    tap_put_int_attribute(&node, "embed_mode", !file);
    tap_put_int_attribute(&node, "main_context", binary.size != 0);
    if (file) {
        tap_put_string_attribute(&node, "ep_cache_context", file);
        tap_put_int_attribute(&node, TAP_CHECKSUM_ATTRIBUTE,
                              (int64_t)tap_hash(binary.data, binary.size));
    } else if (binary.size) {
        tap_message contents = {w->arena};
        tap_put_encoded(&contents, binary);
        tap_put_bytes_attribute(&node, "ep_cache_context", contents);
    }
    return node;
}

static tap_status put_adapter(const file_writer *w, tap_prebuilt_tensors tensors, bool is_input,
                              tap_message *fields) {
    tap_strings names = {0};
    tap_strings wires = {0};
    for (size_t i = 0; i < tensors.count; i++) {
        const tap_prebuilt_tensor *t = &tensors.at[i];
        if (!t->is_adapted) {
            continue;
        }
        TAP_TRY(add_name(w->arena, &names, t->name));
        TAP_TRY(add_name(w->arena, &wires, t->wire));
        // Nothing could infer this from an EPContext node.
        if (!is_input) {
            const tap_port port = {t->name, t->form.dtype, t->form.shape};
            tap_put_message(fields, GRAPH_VALUE_INFO, tap_encode_port(w->arena, &port));
        }
    }
    if (wires.count) {
        const char *name = tap_arena_format(w->arena, "%s/adapter", wires.at[0]);
        put_marked(fields, encode_context(w, name, is_input ? names : wires,
                                          is_input ? wires : names, tensors.adapter));
    }
    return NULL;
}

// Lists the node's inputs or outputs in `wires`, and the user's names for them in `names`.
static tap_status put_edges(const file_writer *w, tap_prebuilt_tensors tensors, bool is_input,
                            tap_strings *wires, tap_strings *names, tap_message *fields) {
    for (size_t i = 0; i < tensors.count; i++) {
        const tap_prebuilt_tensor *t = &tensors.at[i];
        if (t->is_tap) {
            continue;
        }
        const tap_port port = {t->wire, t->form.storage.dtype,
                               tap_shape_stored(&t->form.shape, t->form.storage.layout)};
        tap_put_message(fields, GRAPH_VALUE_INFO, tap_encode_port(w->arena, &port));
        TAP_TRY(add_name(w->arena, wires, t->wire));
        if (!t->is_copy) {
            TAP_TRY(add_name(w->arena, names, t->name));
        }
        if (!t->is_copy && !t->is_adapted) {
            put_edge(w, t, is_input, fields);
        }
    }
    return put_adapter(w, tensors, is_input, fields);
}

// `record` is NULL for all but one node of the file.
static tap_status insert_graph(const file_writer *w, const tap_prebuilt *graph,
                               const tap_message *record, tap_insertion *made) {
    tap_strings inputs = {0};
    tap_strings outputs = {0};
    tap_message after = {w->arena};
    *made = (tap_insertion){.fields = {w->arena}};
    TAP_TRY(put_edges(w, graph->inputs, true, &inputs, &made->inputs, &made->fields));
    TAP_TRY(put_edges(w, graph->outputs, false, &outputs, &made->outputs, &after));
    tap_message node = encode_context(w, graph->name, inputs, outputs, graph->binary);
    if (record) {
        tap_put_bytes_attribute(&node, TAP_RECORD_ATTRIBUTE, *record);
    }
    tap_put_message(&made->fields, GRAPH_NODE, node);
    tap_put_fields(&made->fields, after);
    return NULL;
}

static tap_status write_variant(file_writer *w, size_t index, const tap_message *record,
                                tap_message *graph) {
    const tap_onnx_model *source = w->exporter.source;
    const tap_variant *variant = &w->compiled->variants[index];
    const size_t input_count = source->graph->input_count;
    tap_port *inputs = TAP_NEW(w->arena, tap_port, input_count);
    tap_feed *constants = TAP_NEW(w->arena, tap_feed, variant->known.count);
    tap_insertion *insertions = TAP_NEW(w->arena, tap_insertion, variant->graph_count);
    TAP_CHECK_ALLOC(inputs && constants && insertions);
    for (size_t i = 0; i < input_count; i++) {
        inputs[i] = source->inputs[i];
        inputs[i].shape = w->compiled->info.shapes[index * input_count + i];
        for (size_t f = 0; f < w->compiled->fixed_count; f++) {
            const tap_feed *fixed = &w->compiled->fixed[f];
            inputs[i].default_value =
                fixed->name == inputs[i].name ? fixed->tensor : inputs[i].default_value;
        }
    }
    for (size_t i = 0; i < variant->known.count; i++) {
        constants[i] = (tap_feed){variant->known.at[i].name, &variant->known.at[i].form};
    }
    for (size_t i = 0; i < variant->graph_count; i++) {
        TAP_TRY(insert_graph(w, &variant->graphs[i], i ? NULL : record, &insertions[i]));
    }
    const tap_selection selection = {
        .inputs = inputs,
        .input_count = input_count,
        .outputs = source->outputs,
        .output_count = source->graph->output_count,
        .constants = constants,
        .constant_count = variant->known.count,
        .keeps_constants = w->compiled->no_fusion,
        .insertions = insertions,
        .insertion_count = variant->graph_count,
    };
    return tap_export_graph(&w->exporter, &selection, graph);
}

static tap_status list_binaries(file_writer *w) {
    size_t bytes = 0;
    for (size_t v = 0; v < w->compiled->info.shape_count; v++) {
        const tap_variant *variant = &w->compiled->variants[v];
        for (const tap_prebuilt *g = variant->graphs; g < variant->graphs + variant->graph_count;
             g++) {
            const tap_new_file file = {tap_arena_format(w->arena, "%s.%s.bin", w->path, g->name),
                                       &g->binary, 1};
            TAP_CHECK_ALLOC(file.path);
            bytes += g->binary.size;
            if (g->binary.size) {
                TAP_APPEND(w->arena, w->files, w->file_count, file);
            }
        }
    }
    w->file_count = bytes > w->compiled->most_embedded_bytes ? w->file_count : 0;
    for (size_t i = 0; i < w->file_count; i++) {
        TAP_TRY(tap_onnx_files_spare(&w->exporter.source->files, w->files[i].path, "compiled"));
    }
    return NULL;
}

static tap_status write_file(file_writer *w, const char *path) {
    TAP_TRY(list_binaries(w));
    const tap_compilation *info = &w->compiled->info;
    tap_message *graphs = TAP_NEW(w->arena, tap_message, info->shape_count);
    TAP_CHECK_ALLOC(graphs);
    // The first graph comes twice: to settle the weights that the others borrow, and then to hold
    // the record that holds them.
    for (size_t i = 0; i < info->shape_count; i++) {
        TAP_TRY(write_variant(w, i, NULL, &graphs[i]));
    }
    const tap_message record = tap_encode_record(w->arena, w->exporter.source, w->compiled, graphs);
    w->exporter.graph_count = 0;
    TAP_TRY(write_variant(w, 0, &record, &graphs[0]));
    tap_message model = tap_export_model(&w->exporter, graphs[0], TAP_COMPILED_PRODUCER);
    tap_bytes file;
    TAP_TRY_IN(tap_seal_model(&model, info, &file),
               "cannot write '%s' (the weights of its CPU nodes must fit one ONNX file)", path);
    TAP_APPEND(w->arena, w->files, w->file_count, ((tap_new_file){path, &file, 1}));
    return tap_replace_files(w->files, w->file_count);
}

tap_status tap_write_compiled(const tap_onnx_model *source, const tap_graph *graph,
                              const tap_compiled *compiled, const char *path) {
    file_writer w = {{source, .records_origins = true}, &w.exporter.arena, compiled, path};
    tap_status status = tap_exporter_open(&w.exporter, graph);
    status = status ? status : write_file(&w, path);
    tap_exporter_close(&w.exporter);
    return status;
}
