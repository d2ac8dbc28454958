#include "backends/qnn/export.h"

#include "backends/qnn/adapter.h"
#include "backends/qnn/build.h"
#include "backends/qnn/runtime/quiet.h"
#include "plan/facts/facts.h"
#include "plan/taps.h"

// Other runtimes bind by name, and in the file the user's name is for the unconverted tensor.
static tap_status name_wires(tap_graph *graph, const char *prefix, tap_value **values,
                             size_t count) {
    for (size_t i = 0; i < count; i++) {
        values[i]->name = tap_arena_format(graph->arena, "%s/%s", prefix, values[i]->name);
        TAP_CHECK_ALLOC(values[i]->name);
    }
    return NULL;
}

tap_status tap_qnn_prepare_export(tap_qnn_sequence *sequence, tap_graph *source, size_t number) {
    TAP_TRY(tap_qnn_check_has_binaries(&sequence->graphs->backend->device.library));
    sequence->name = tap_arena_format(source->arena, "tensortap_graph_%zu", number);
    TAP_CHECK_ALLOC(sequence->name);
    TAP_TRY(name_wires(source, sequence->name, source->inputs, source->input_count));
    TAP_TRY(name_wires(source, sequence->name, source->outputs, source->output_count));
    return tap_graph_clone(source, source->arena, &sequence->unbuilt);
}

// The edges of a partition, inside it and out.
typedef struct edges {
    tap_value *const *inner;
    tap_value *const *outer;
    size_t count;
} edges;

static tap_status describe_ports(const tap_qnn_port *ports, size_t count, edges edge,
                                 tap_arena *arena, tap_prebuilt_tensors *tensors) {
    for (const tap_qnn_port *port = ports; port != ports + count; port++) {
        size_t at = 0;
        while (at < edge.count && edge.inner[at] != port->value) {
            at++;
        }
        const tap_value *named = at < edge.count ? edge.outer[at] : port->value;
        tap_prebuilt_tensor tensor = {
            .name = named->name,
            .wire = port->tensor->described.name,
            .form = port->value->tensor,
            .is_tap = at == edge.count,
            .is_guard = port->is_guard,
            .is_helper = named->is_helper,
            .is_copy = named->is_copy,
            .layer = tap_producer_layer(port->value, port->node, "qnn"),
            .safe = tap_facts_of(port->value)->safe,
            .is_only_moved = tap_facts_of(port->value)->is_only_moved,
        };
        tensor.layer.lowering = port->lowering;
        TAP_APPEND(arena, tensors->at, tensors->count, tensor);
    }
    return NULL;
}

static tap_status list_sources(const tap_graph *graph, tap_arena *arena, tap_origin *origin) {
    const tap_source **sources = NULL;
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->origin.count; i++) {
            TAP_APPEND(arena, sources, origin->count, node->origin.sources[i]);
        }
    }
    origin->sources = sources;
    return NULL;
}

static tap_status save_context(const tap_qnn *backend, qnn_handle context, tap_arena *arena,
                               tap_bytes *binary) {
    const bool is_hidden = tap_qnn_hide_output(&backend->base.environment->options);
    tap_status status = tap_qnn_context_save(&backend->device, context, arena, binary);
    tap_qnn_restore_output(is_hidden);
    return status;
}

static tap_status describe(const tap_partition *partition, bool with_binary, tap_arena *arena,
                           tap_prebuilt *prebuilt) {
    const tap_qnn_sequence *built = (const tap_qnn_sequence *)partition->executable;
    const tap_qnn_executable *e = built->graphs;
    const tap_split_graph *subgraph = &partition->subgraph;
    const edges inputs = {subgraph->graph->inputs, subgraph->inputs, subgraph->graph->input_count};
    const edges outputs = {subgraph->graph->outputs, subgraph->outputs,
                           subgraph->graph->output_count};
    *prebuilt =
        (tap_prebuilt){built->name, .layers = e->graph.layers, .uses_fp16 = e->graph.uses_fp16,
                       .weight_bytes = e->graph.static_bytes};
    TAP_TRY(list_sources(built->unbuilt, arena, &prebuilt->origin));
    TAP_TRY(
        describe_ports(e->graph.inputs, e->graph.input_count, inputs, arena, &prebuilt->inputs));
    TAP_TRY(describe_ports(e->graph.outputs, e->graph.output_count, outputs, arena,
                           &prebuilt->outputs));
    return with_binary ? save_context(e->backend, e->context, arena, &prebuilt->binary) : NULL;
}

// The partitions are built again. They could not share a context at first, since one rejected node
// would spoil it.
static tap_status share_weights(tap_backend *backend, const tap_partition *const *partitions,
                                size_t count, tap_arena *arena, tap_bytes *binary) {
    tap_qnn *qnn = (tap_qnn *)backend;
    qnn_handle context = NULL;
    tap_status status = tap_qnn_context_create(&qnn->device, true, &context);
    for (size_t i = 0; i < count && !status; i++) {
        const tap_qnn_sequence *built = (const tap_qnn_sequence *)partitions[i]->executable;
        tap_qnn_graph graph;
        status = tap_qnn_build(qnn, built->unbuilt, context, built->name, &graph);
    }
    status = status ? status : save_context(qnn, context, arena, binary);
    tap_qnn_context_free(&qnn->device, context);
    return status;
}

static tap_status export_adapter(const tap_qnn *qnn, bool is_input, tap_arena *arena,
                                 tap_prebuilt_tensors *tensors) {
    qnn_handle context = NULL;
    TAP_TRY(tap_qnn_context_create(&qnn->device, false, &context));
    bool is_empty = true;
    const bool is_hidden = tap_qnn_hide_output(&qnn->base.environment->options);
    tap_status status = tap_qnn_build_adapter(&qnn->device, context, *tensors, is_input, &is_empty);
    tap_qnn_restore_output(is_hidden);
    // Without an adapter, ordinary nodes convert.
    const bool is_refused = tap_dismiss(&status, TAP_BACKEND_FAILED);
    for (size_t i = 0; is_refused && i < tensors->count; i++) {
        tensors->at[i].is_adapted = false;
    }
    if (!status && !is_refused && !is_empty) {
        status = save_context(qnn, context, arena, &tensors->adapter);
    }
    tap_qnn_context_free(&qnn->device, context);
    return status;
}

static tap_status add_adapters(const tap_backend *backend, tap_arena *arena,
                               tap_prebuilt *prebuilt) {
    TAP_TRY(export_adapter((const tap_qnn *)backend, true, arena, &prebuilt->inputs));
    return export_adapter((const tap_qnn *)backend, false, arena, &prebuilt->outputs);
}

static tap_status sdk_version(const tap_backend *backend, tap_arena *arena, const char **version) {
    const char *build = NULL;
    TAP_TRY(TAP_QNN_CALL(((const tap_qnn *)backend)->device.call, backend_get_build_id, &build));
    *version = tap_arena_format(arena, "%s", build);
    TAP_CHECK_ALLOC(*version);
    return NULL;
}

const tap_serializer tap_qnn_serializer = {sdk_version, describe, share_weights, add_adapters};
