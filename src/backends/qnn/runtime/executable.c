#include "backends/qnn/runtime/executable.h"

#include "os/memory.h"

size_t tap_qnn_scratch_bytes(const tap_qnn_port *port) {
    return port->value->is_output ? 0 : tap_round_up(port->tensor->bytes, TAP_DATA_ALIGNMENT);
}

tap_status tap_qnn_executable_finish(tap_qnn_executable *executable) {
    const tap_qnn_graph *graph = &executable->graph;
    executable->bound =
        TAP_NEW(executable->source->arena, qnn_tensor, graph->input_count + graph->output_count);
    TAP_CHECK_ALLOC(executable->bound);
    // Building a graph allocates and frees several times its weights.
    if (executable->context) {
        tap_memory_trim();
    }
    // The library tells nothing of its memory. A context that it has built was measured to keep
    // the weights three times over, and a few megabytes besides.
    enum { COPIES = 3, OVERHEAD = 4 << 20 };
    executable->base.retained_bytes =
        executable->context ? COPIES * graph->static_bytes + OVERHEAD : 0;
    for (size_t i = 0; i < graph->output_count; i++) {
        executable->base.scratch_bytes += tap_qnn_scratch_bytes(&graph->outputs[i]);
    }
    const bool is_timed = executable->backend->base.environment->timings.is_on;
    for (size_t i = 0; is_timed && i < graph->layers.count; i++) {
        tap_built_layer *layer = &graph->layers.at[i];
        for (size_t op = 0; op < layer->op_count; op++) {
            TAP_TRY(tap_map_put_name(&executable->layers_by_op, executable->source->arena,
                                     layer->ops[op], layer));
        }
    }
    return NULL;
}

void tap_qnn_release(tap_executable *executable) {
    const tap_qnn_executable *e = (const tap_qnn_executable *)executable;
    tap_qnn_context_free(&e->backend->device, e->context);
}
