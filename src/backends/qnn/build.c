#include "backends/qnn/build.h"

#include "backends/qnn/lowering.h"
#include "backends/qnn/quiet.h"

const char *tap_qnn_refuses(tap_backend *backend, const tap_node *node) {
    if (!((const tap_qnn *)backend)->device.soc->has_fp16) {
        return "this SoC's NPU has no FP16";
    }
    const char *reason = tap_refuse_lowering(node);
    reason = reason ? reason : tap_maths_workaround_fallback(&backend->environment->options, node);
    return reason ? reason : tap_workaround_fallback(&backend->environment->options, node);
}

static tap_layout_rule layout_rule(const tap_node *node) {
    return tap_find_lowering(node->op)->layout;
}

static tap_status build(tap_qnn *backend, tap_qnn_builder *b, qnn_handle context,
                        const char *name) {
    TAP_TRY(tap_propagate_layout(b->graph, layout_rule));
    TAP_TRY(tap_qnn_graph_create(b->device, context, name, &b->made.handle));
    TAP_EACH_NODE (node, b->graph) {
        const tap_lowering *lowering = tap_find_lowering(node->op);
        b->node = node;
        tap_status status = tap_node_blame(node, lowering->lower(b, lowering));
        if (status) {
            tap_reject(&backend->base, node, "the library rejects it");
            return status;
        }
    }
    TAP_TRY_IN(TAP_QNN_CALL(b->device->call, graph_finalize, b->made.handle, NULL, NULL),
               "cannot build the nodes from '%s' to '%s' for %s", b->graph->first->name,
               b->graph->last->name, b->device->soc->name);
    return NULL;
}

tap_status tap_qnn_build(tap_qnn *backend, tap_graph *source, qnn_handle context, const char *name,
                         tap_qnn_graph *graph) {
    tap_qnn_builder builder = {&backend->device, backend->base.environment, source};
    const int saved = tap_qnn_hide_output(&backend->base.environment->options);
    tap_status status = build(backend, &builder, context, name);
    tap_qnn_restore_output(saved);
    tap_arena_release(&builder.scratch);
    *graph = builder.made;
    return status;
}
