#include "backends/qnn/qnn.h"

#include <stdlib.h>

#include "backends/qnn/lowering.h"
#include "backends/qnn/quiet.h"
#include "plan/taps.h"

typedef struct qnn_backend {
    tap_backend base;
    tap_qnn_device device;
} qnn_backend;

typedef struct qnn_executable {
    tap_executable base;
    const qnn_backend *backend;
    const tap_graph *graph;
    qnn_handle context;
    qnn_handle handle;
    const tap_qnn_port *inputs;
    const tap_qnn_port *outputs;
    size_t input_count;
    size_t output_count;
    qnn_tensor *bound; // the inputs and then the outputs, as execute takes them
} qnn_executable;

static void close_qnn(tap_backend *backend) {
    tap_qnn_device_close(&((qnn_backend *)backend)->device);
    free(backend);
}

static tap_status open_qnn(tap_environment *environment, tap_backend **backend) {
    qnn_backend *qnn = calloc(1, sizeof *qnn);
    TAP_CHECK_ALLOC(qnn);
    tap_status status = tap_qnn_device_open(&environment->options, &qnn->device);
    if (status) {
        close_qnn(&qnn->base);
        return status;
    }
    qnn->base.soc = qnn->device.soc->name;
    *backend = &qnn->base;
    return NULL;
}

static const char *refuses(tap_backend *backend, const tap_node *node) {
    if (!((const qnn_backend *)backend)->device.soc->has_fp16) {
        return "this SoC's NPU has no FP16";
    }
    const char *reason = tap_refuse_lowering(node);
    return reason ? reason : tap_workaround_fallback(&backend->environment->options, node);
}

bool tap_qnn_lowers(const tap_op *op) {
    return tap_find_lowering(op);
}

static tap_layout_rule layout_rule(const tap_node *node) {
    return tap_find_lowering(node->op)->layout;
}

// Tapped tensors that are not outputs of the graph lie one after another in scratch.
static size_t scratch_needed(const tap_qnn_port *port) {
    return port->value->is_output ? 0 : tap_round_up(port->tensor->bytes, TAP_DATA_ALIGNMENT);
}

static tap_status build(qnn_executable *e, tap_qnn_builder *b) {
    TAP_TRY(tap_propagate_layout(b->graph, layout_rule));
    TAP_TRY(tap_qnn_graph_create(b->device, &e->context, &b->handle));
    TAP_EACH_NODE (node, b->graph) {
        const tap_lowering *lowering = tap_find_lowering(node->op);
        b->node = node;
        TAP_TRY(tap_node_blame(node, lowering->lower(b, lowering)));
    }
    TAP_TRY_IN(TAP_QNN_CALL(b->device->call, graph_finalize, b->handle, NULL, NULL),
               "cannot build the nodes from '%s' to '%s' for %s", b->graph->first->name,
               b->graph->last->name, b->device->soc->name);
    e->handle = b->handle;
    e->inputs = b->inputs;
    e->outputs = b->outputs;
    e->input_count = b->input_count;
    e->output_count = b->output_count;
    e->bound = TAP_NEW(b->graph->arena, qnn_tensor, b->input_count + b->output_count);
    TAP_CHECK_ALLOC(e->bound);
    e->base.retained_bytes = b->static_bytes;
    for (size_t i = 0; i < b->output_count; i++) {
        e->base.scratch_bytes += scratch_needed(&b->outputs[i]);
    }
    return NULL;
}

static void release(tap_executable *executable) {
    const qnn_executable *e = (const qnn_executable *)executable;
    if (e->context) {
        tap_status_free(TAP_QNN_CALL(e->backend->device.call, context_free, e->context, NULL));
    }
}

static tap_status compile(tap_backend *backend, tap_graph *graph, tap_executable **executable) {
    qnn_executable *e = TAP_NEW(graph->arena, qnn_executable, 1);
    TAP_CHECK_ALLOC(e);
    e->backend = (const qnn_backend *)backend;
    e->graph = graph;
    tap_qnn_builder builder = {&e->backend->device, backend->environment, graph};
    const int saved = tap_qnn_hide_output(&backend->environment->options);
    tap_status status = build(e, &builder);
    tap_qnn_restore_output(saved);
    tap_arena_release(&builder.scratch);
    if (status) {
        release(&e->base);
        return status;
    }
    *executable = &e->base;
    return NULL;
}

static tap_status execute(const qnn_executable *e) {
    const int saved = tap_qnn_hide_output(&e->backend->base.environment->options);
    tap_status status = TAP_QNN_CALL(e->backend->device.call, graph_execute, e->handle, e->bound,
                                     (uint32_t)e->input_count, e->bound + e->input_count,
                                     (uint32_t)e->output_count, NULL, NULL);
    tap_qnn_restore_output(saved);
    return status;
}

static tap_status run(tap_executable *executable, void *scratch) {
    const qnn_executable *e = (const qnn_executable *)executable;
    const tap_environment *environment = e->backend->base.environment;
    qnn_tensor *outputs = e->bound + e->input_count;
    for (size_t i = 0; i < e->input_count; i++) {
        e->bound[i] = tap_qnn_tensor_bind(e->inputs[i].tensor, e->inputs[i].value->tensor.data);
    }
    char *room = scratch;
    for (size_t i = 0; i < e->output_count; i++) {
        tap_value *value = e->outputs[i].value;
        value->tensor.data = value->is_output ? value->tensor.data : room;
        room += scratch_needed(&e->outputs[i]);
        outputs[i] = tap_qnn_tensor_bind(e->outputs[i].tensor, value->tensor.data);
    }
    const double start = tap_start_timing(environment);
    TAP_TRY_IN(execute(e), "cannot run the nodes from '%s' to '%s'", e->graph->first->name,
               e->graph->last->name);
    tap_finish_timing(environment, start, e->graph->first, "qnn", "whole_graph");
    for (size_t i = 0; i < e->output_count; i++) {
        TAP_TRY(tap_emit(environment, e->outputs[i].value, e->outputs[i].node, "qnn"));
    }
    return NULL;
}

const tap_backend_type tap_qnn_backend = {
    .name = "qnn",
    .precisions = {TAP_FLOAT16},
    .open = open_qnn,
    .refuses = refuses,
    .compile = compile,
    .run = run,
    .release = release,
    .close = close_qnn,
};
