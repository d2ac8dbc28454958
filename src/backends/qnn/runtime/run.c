#include "backends/qnn/runtime/run.h"

#include "backends/qnn/runtime/profile.h"
#include "backends/qnn/runtime/quiet.h"
#include "backends/qnn/runtime/shared_memory.h"
#include "os/clock.h"
#include "plan/taps.h"

static tap_status execute(const tap_qnn_executable *e, qnn_handle profile) {
    const tap_qnn_graph *graph = &e->graph;
    const tap_environment *environment = e->backend->base.environment;
    const bool is_hidden = tap_qnn_hide_output(&environment->options);
    const double start = tap_now();
    tap_status status =
        TAP_QNN_CALL(e->backend->device.call, graph_execute, graph->handle, e->bound,
                     (uint32_t)graph->input_count, e->bound + graph->input_count,
                     (uint32_t)graph->output_count, profile, NULL);
    const double seconds = tap_now() - start;
    tap_qnn_restore_output(is_hidden);
    TAP_TRY_IN(status, "cannot run the nodes from '%s' to '%s'", e->source->first->name,
               e->source->last->name);
    return tap_qnn_profile_report(e, profile, seconds);
}

// Taps are many, and only for debugging, so the library is left to copy them.
static tap_status share_ports(const tap_qnn_executable *e) {
    const tap_qnn_graph *graph = &e->graph;
    for (size_t i = 0; i < graph->input_count + graph->output_count; i++) {
        if (i < graph->input_count || graph->outputs[i - graph->input_count].value->is_output) {
            TAP_TRY(tap_qnn_share(e->backend->device.call, graph->context, &e->bound[i]));
        }
    }
    return NULL;
}

static tap_status check_guard(const tap_qnn_port *port) {
    const int32_t *distances = port->value->tensor.data;
    for (size_t i = 0; i < tap_tensor_count(&port->value->tensor); i++) {
        if (distances[i]) {
            return tap_node_blame(
                port->node, tap_fail(TAP_INVALID, "an index is out of range; check the inputs"));
        }
    }
    return NULL;
}

tap_status tap_qnn_run(tap_executable *executable, void *scratch) {
    const tap_qnn_executable *e = (const tap_qnn_executable *)executable;
    const tap_qnn_graph *graph = &e->graph;
    tap_environment *environment = e->backend->base.environment;
    qnn_tensor *outputs = e->bound + graph->input_count;
    for (size_t i = 0; i < graph->input_count; i++) {
        const tap_qnn_port *port = &graph->inputs[i];
        e->bound[i] = tap_qnn_tensor_bind(port->tensor, port->value->tensor.data);
    }
    char *room = scratch;
    for (size_t i = 0; i < graph->output_count; i++) {
        const tap_qnn_port *port = &graph->outputs[i];
        port->value->tensor.data = port->value->is_output ? port->value->tensor.data : room;
        room += tap_qnn_scratch_bytes(port);
        outputs[i] = tap_qnn_tensor_bind(port->tensor, port->value->tensor.data);
    }
    TAP_TRY(e->backend->base.allocator ? share_ports(e) : NULL);
    qnn_handle profile = NULL;
    TAP_TRY(tap_qnn_profile_start(e->backend, &profile));
    tap_status status = execute(e, profile);
    tap_qnn_profile_free(e->backend, profile);
    TAP_TRY(status);
    for (size_t i = 0; i < graph->output_count; i++) {
        const tap_qnn_port *port = &graph->outputs[i];
        TAP_TRY(port->is_guard ? check_guard(port) : NULL);
        tap_layer layer = tap_producer_layer(port->value, port->node, "qnn");
        layer.lowering = port->lowering;
        TAP_TRY(tap_emit_from(environment, port->value, &layer));
    }
    return NULL;
}
