#include "formats/mnn/plugin.h"

#include <string.h>

#include "formats/mnn/data.h"

#define AGAIN "; run MNN2QNNModel again"
// No file has this name, so it can stand for a part of one.
#define BINARY "/context binary"

enum { PLUGIN_TYPE, PLUGIN_ATTRIBUTES };
enum { STRING, KEY = 3, TENSOR = 6, LIST };
enum { LIST_STRINGS, LIST_INTS };
enum { MOST_SHAPES = 256, MOST_PORTS = 256 };

typedef struct plugin {
    tap_mnn_importer *importer;
    tap_mnn_emitter *e;
    const tap_mnn_graph *graph;
    tap_table op;
    tap_map attributes; // their tables, by key
    tap_vector inputs;  // indices of tensors
    tap_vector outputs;
    tap_vector graph_names;
    tap_shape *shapes; // of each input, for each graph
} plugin;

static tap_table last_op(const tap_mnn_graph *graph) {
    return tap_vector_table(graph->ops, graph->ops.count - 1);
}

bool tap_mnn_is_precompiled(tap_mnn_importer *importer, const tap_mnn_graph *graph) {
    for (size_t i = 0; i < graph->ops.count; i++) {
        if (tap_table_int(tap_vector_table(graph->ops, i), TAP_MNN_OP_TYPE, 0) !=
            (i + 1 < graph->ops.count ? TAP_MNN_INPUT_TYPE : TAP_MNN_PLUGIN_TYPE)) {
            return false;
        }
    }
    const tap_table params = tap_table_child(last_op(graph), TAP_MNN_OP_PARAMS);
    return strcmp(tap_mnn_text(&importer->emitter, tap_table_vector(params, PLUGIN_TYPE, 1)),
                  "QNN") == 0;
}

static tap_table attribute(const plugin *p, const char *key) {
    const tap_table *found = key ? tap_map_get_name(&p->attributes, key) : NULL;
    return found ? *found : (tap_table){0};
}

static tap_vector list(const plugin *p, const char *key, size_t kind) {
    return tap_table_vector(tap_table_child(attribute(p, key), LIST), kind, sizeof(int32_t));
}

static uint64_t long_number(const plugin *p, const char *key) {
    const tap_vector halves = list(p, key, LIST_INTS);
    return (uint32_t)tap_vector_int(halves, 0) | (uint64_t)(uint32_t)tap_vector_int(halves, 1)
                                                     << 32;
}

static tap_status read_attributes(plugin *p) {
    const tap_table params = tap_table_child(p->op, TAP_MNN_OP_PARAMS);
    const tap_vector all = tap_table_vector(params, PLUGIN_ATTRIBUTES, sizeof(uint32_t));
    for (size_t i = 0; i < all.count; i++) {
        const tap_table own = tap_vector_table(all, i);
        tap_table *kept = tap_arena_copy(&p->e->arena, &own, sizeof own);
        TAP_CHECK_ALLOC(kept);
        TAP_TRY(tap_map_put_name(&p->attributes, &p->e->arena,
                                 tap_mnn_text(p->e, tap_table_vector(own, KEY, 1)), kept));
    }
    p->inputs = tap_table_vector(p->op, TAP_MNN_OP_INPUTS, sizeof(int32_t));
    p->outputs = tap_table_vector(p->op, TAP_MNN_OP_OUTPUTS, sizeof(int32_t));
    p->graph_names = list(p, "allGraphName", LIST_STRINGS);
    TAP_REQUIRE(p->graph_names.count && p->graph_names.count <= MOST_SHAPES && p->outputs.count &&
                    p->inputs.count + p->outputs.count <= MOST_PORTS &&
                    list(p, "inputs", LIST_STRINGS).count == p->inputs.count &&
                    list(p, "outputs", LIST_STRINGS).count == p->outputs.count,
                "its Plugin op does not list its graphs, inputs and outputs" AGAIN);
    return NULL;
}

static tap_status find_binary(const plugin *p) {
    tap_onnx_files *files = &p->importer->model->files;
    const char *path = tap_mnn_text(p->e, tap_table_vector(attribute(p, "path"), STRING, 1));
    tap_bytes *binary = TAP_NEW(&files->arena, tap_bytes, 1);
    TAP_CHECK_ALLOC(binary);
    TAP_TRY(tap_arena_keep(&files->arena, &path));
    TAP_TRY(tap_onnx_files_beside(files, path, binary));
    const uint64_t offset = long_number(p, "offset");
    const uint64_t size = long_number(p, "size");
    TAP_REQUIRE(offset <= binary->size && size <= binary->size - offset,
                "its context binary '%s' is cut short; copy it again", path);
    *binary = (tap_bytes){binary->data + offset, (size_t)(size ? size : binary->size - offset)};
    return tap_map_put_name(&files->by_location, &files->arena, BINARY, binary);
}

// The sizes are listed with nothing between them, so each input's own op says how many it has.
static tap_status read_shapes(plugin *p) {
    const tap_vector sizes = list(p, "allInputShape", LIST_INTS);
    const size_t count = p->graph_names.count * p->inputs.count;
    p->shapes = TAP_NEW(p->e->lasting, tap_shape, count);
    TAP_CHECK_ALLOC(p->shapes);
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        const tap_table input = tap_vector_table(p->graph->ops, i % p->inputs.count);
        TAP_TRY(tap_mnn_read_shape(tap_table_child(input, TAP_MNN_OP_PARAMS), 0, &p->shapes[i]));
        for (int axis = 0; axis < p->shapes[i].rank; axis++) {
            p->shapes[i].dims[axis] = tap_vector_int(sizes, used++);
        }
        TAP_TRY(tap_shape_check(&p->shapes[i]));
    }
    TAP_REQUIRE(used == sizes.count, "its list of shapes does not fit its inputs" AGAIN);
    return NULL;
}

// Lists the names of the model's own tensors, and adds "ours=theirs;" for each to `wires`.
static tap_status name_ports(const plugin *p, const char *key, tap_vector indices,
                             const char **names, const char **wires) {
    for (size_t i = 0; i < indices.count; i++) {
        tap_mnn_tensor *tensor = NULL;
        TAP_TRY(tap_mnn_find_tensor(p->graph, tap_vector_int(indices, i), &tensor));
        names[i] = tensor->name;
        *wires = tap_arena_format(&p->e->arena, "%s%s=%s;", *wires, names[i],
                                  tap_mnn_text(p->e, tap_vector_string(list(p, key, 0), i)));
        TAP_CHECK_ALLOC(*wires);
    }
    return NULL;
}

// Types are left to the binary, since the file does not have those of the inputs.
static tap_status add_graph(const plugin *p, size_t index, tap_builder *builder) {
    const char *inputs[MOST_PORTS];
    const char *outputs[MOST_PORTS];
    const char *wires = "";
    TAP_TRY(name_ports(p, "inputs", p->inputs, inputs, &wires));
    TAP_TRY(name_ports(p, "outputs", p->outputs, outputs, &wires));
    for (size_t i = 0; i < p->inputs.count; i++) {
        TAP_TRY(tap_builder_add_input(builder, &(tap_port){inputs[i]}));
    }
    for (size_t i = 0; i < p->outputs.count; i++) {
        TAP_TRY(tap_builder_add_output(builder, &(tap_port){outputs[i]}));
    }
    const tap_attribute attributes[] = {A_STRING("source", "QNN"), AN_INT("embed_mode", 0),
                                        A_STRING("ep_cache_context", BINARY),
                                        A_STRING("io_name_overrides", wires)};
    const tap_node_recipe node = {"EPContext",
                                  {inputs, p->inputs.count},
                                  {outputs, p->outputs.count},
                                  attributes,
                                  TAP_COUNT_OF(attributes),
                                  "com.microsoft",
                                  tap_mnn_text(p->e, tap_vector_string(p->graph_names, index))};
    TAP_TRY(tap_map_put_name(&p->e->translation.origins, &p->e->arena, node.name,
                             (void *)p->e->source));
    TAP_TRY(tap_builder_add_node(builder, &node));
    return tap_onnx_build_translated(builder, &p->e->translation, p->importer->model);
}

tap_status tap_mnn_read_precompiled(tap_mnn_importer *importer, const tap_mnn_graph *graph) {
    tap_onnx_model *model = importer->model;
    plugin p = {importer, &importer->emitter, graph, last_op(graph)};
    TAP_TRY(read_attributes(&p));
    TAP_TRY(find_binary(&p));
    TAP_TRY(read_shapes(&p));
    const char *name = tap_mnn_text(p.e, tap_table_vector(p.op, TAP_MNN_OP_NAME, 1));
    TAP_TRY(tap_mnn_start_source(importer, *name ? name : "Plugin", "Plugin"));
    for (size_t i = 0; i < p.graph_names.count; i++) {
        tap_builder *builder = NULL;
        TAP_TRY(tap_builder_create(TAP_MNN_OPSET, &builder));
        tap_status status = add_graph(&p, i, builder);
        tap_builder_free(builder);
        TAP_TRY(status);
    }
    const tap_compilation sets = {
        .shapes = p.shapes,
        .values = TAP_NEW(p.e->lasting, const tap_tensor *, (model->graph_count * p.inputs.count)),
        .shape_count = model->graph_count};
    model->shape_sets = tap_arena_copy(p.e->lasting, &sets, sizeof sets);
    TAP_CHECK_ALLOC(sets.values && model->shape_sets);
    for (size_t i = 0; i < p.inputs.count; i++) {
        model->inputs[i].shape = p.shapes[i];
    }
    return NULL;
}
