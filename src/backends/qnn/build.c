#include "backends/qnn/build.h"

#include "backends/qnn/builder/op_list.h"
#include "backends/qnn/lower/lowering.h"
#include "backends/qnn/passes/qdq.h"
#include "backends/qnn/runtime/probe.h"
#include "backends/qnn/runtime/quiet.h"
#include "ops/quantized/linear.h"

const char *tap_qnn_refuses(tap_backend *backend, const tap_node *node) {
    const char *reason = tap_refuse_lowering(node);
    return reason ? reason : tap_workaround_fallback(&backend->environment->options, node);
}

static tap_layout_rule layout_rule(const tap_node *node) {
    return tap_find_lowering(node->op)->layout;
}

static tap_status propagate_layout(tap_rewriter *rewriter) {
    return tap_propagate_layout(rewriter, layout_rule);
}

static const tap_pass *const passes[] = {
    &tap_qnn_pass_set_encodings,
    &tap_qnn_pass_fold_qdq,
    &tap_qnn_pass_inherit_encodings,
    &(const tap_pass){"propagate layout", propagate_layout},
    NULL,
};

// Some consecutive nodes of a partition: all of them, or a few on trial.
typedef struct span {
    tap_graph *graph;
    const tap_node *first;
    const tap_node *end; // NULL past the last
} span;

// QNN holds codes as fixed point, which only their DequantizeLinear reads as ONNX means them.
static bool misreads_codes(const tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (tap_qnn_is_encoded(node->inputs[i]) && !tap_dtype_is_float(tap_input(node, i)->dtype) &&
            !tap_is_dequantize(node) && node->op != &tap_op_convert) {
            return true;
        }
    }
    return false;
}

static tap_status lower_node(tap_qnn_builder *b, const tap_node *node) {
    if (misreads_codes(node)) {
        b->refusal = "it works on the codes of a quantised tensor";
        return tap_fail(TAP_BACKEND_FAILED, "%s", b->refusal);
    }
    b->node = node;
    if (tap_qnn_avoids(b, TAP_AVOID_WIDE_ENCODING)) {
        b->refusal = "its quantised values may be too large for FP16, which HTP uses on the way";
        return tap_fail(TAP_BACKEND_FAILED, "%s", b->refusal);
    }
    const tap_lowering *lowering = tap_find_lowering(node->op);
    b->refusal = "the library rejects it";
    b->node_needs_floats = tap_qnn_avoids(b, TAP_POOL_IN_FLOATS) ||
                           tap_qnn_avoids(b, TAP_TANH_IN_FLOATS) ||
                           tap_qnn_avoids(b, TAP_SOFTMAX_IN_FLOATS);
    tap_arena_reset(&b->node_scratch);
    return lowering->lower(b, lowering);
}

// `indices` holds, by node id, the index of each layer so far.
static tap_status add_layer(tap_qnn_builder *b, const tap_node *node, size_t *indices) {
    tap_built_layers *layers = &b->made.layers;
    if (tap_is_dequantized_constant(node->outputs[0])) {
        return NULL; // it is a weight
    }
    indices[node->id] = layers->count;
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_value *input = node->inputs[i];
        if (input && input->producer && input->uses == 1 && !tap_is_dequantized_constant(input)) {
            layers->at[indices[input->producer->id]].reader = layers->count;
        }
    }
    const char *kernel = node->op == &tap_op_convert ? "layout" : "htp";
    TAP_APPEND(b->graph->arena, layers->at, layers->count,
               (tap_built_layer){tap_timing_of(node, "qnn", kernel)});
    return NULL;
}

// Goes on validating after a failure, so that one retry is enough however many nodes fail.
static tap_status lower_span(tap_qnn *backend, tap_qnn_builder *b, span nodes) {
    const bool lists_layers = nodes.first == nodes.graph->first &&
                              (b->environment->timings.is_on || b->environment->builds_ahead);
    size_t *indices = TAP_NEW(&b->scratch, size_t, lists_layers ? nodes.graph->node_count : 0);
    TAP_CHECK_ALLOC(indices);
    tap_status first_failure = NULL;
    for (const tap_node *node = nodes.first; node != nodes.end; node = node->next) {
        tap_status status = lists_layers ? add_layer(b, node, indices) : NULL;
        status = status ? status : tap_node_blame(node, lower_node(b, node));
        if (tap_status_code(status) == TAP_DEVICE_FAILED ||
            tap_status_code(status) == TAP_OUT_OF_MEMORY) {
            tap_status_free(first_failure);
            return status;
        }
        if (tap_status_code(status) == TAP_BACKEND_FAILED) {
            tap_reject(&backend->base, node, b->refusal);
        }
        if (first_failure) {
            tap_status_free(status);
        } else if (status) {
            first_failure = status;
            b->only_validates = true;
        }
    }
    return first_failure;
}

// Marks the values that nodes after the span read as outputs. Otherwise the library would drop the
// span's last nodes as unused.
static tap_status mark_later_reads(tap_qnn_builder *b, span nodes) {
    b->marked_count = nodes.end ? nodes.graph->value_count : 0;
    b->is_read_later = TAP_NEW(&b->scratch, bool, b->marked_count);
    TAP_CHECK_ALLOC(b->is_read_later);
    for (const tap_node *node = nodes.end; node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i]) {
                b->is_read_later[node->inputs[i]->id] = true;
            }
        }
    }
    return NULL;
}

// `finalizing` gets the result of that step, and the return value that of those before it.
static tap_status build_span(tap_qnn *backend, span nodes, qnn_handle context, const char *name,
                             tap_qnn_graph *made, tap_status *finalizing) {
    tap_qnn_builder b = {&backend->base, &backend->device, backend->base.environment, nodes.graph};
    tap_status status = mark_later_reads(&b, nodes);
    status = status ? status : tap_qnn_graph_create(b.device, context, name, &b.made.handle);
    status = status ? status : lower_span(backend, &b, nodes);
    status = status ? status : tap_qnn_publish_op_lists(&b);
    *finalizing = NULL;
    if (!status && b.made.output_count) {
        *finalizing = TAP_QNN_CALL(b.device->call, graph_finalize, b.made.handle, NULL, NULL);
    }
    tap_arena_release(&b.scratch);
    tap_arena_release(&b.node_scratch);
    *made = b.made;
    made->context = context;
    return status;
}

// Sets `fails` if the nodes are at fault. A failure is the device's.
static tap_status try_finalizing(tap_qnn *backend, span nodes, bool *fails) {
    qnn_handle context = NULL;
    tap_qnn_graph made;
    tap_status finalizing = NULL;
    tap_status status = tap_qnn_context_create(&backend->device, false, &context);
    status = status ? status : build_span(backend, nodes, context, "trial", &made, &finalizing);
    tap_qnn_context_free(&backend->device, context);
    *fails = tap_dismiss(&finalizing, TAP_BACKEND_FAILED);
    tap_dismiss(&status, TAP_BACKEND_FAILED);
    return status ? status : finalizing;
}

// The last node of the shortest prefix of the graph that fails to finalize; NULL if none does.
static tap_status find_culprit(tap_qnn *backend, tap_graph *graph, const tap_node **culprit) {
    const tap_node *low = graph->first;
    size_t count = 0;
    TAP_EACH_NODE (node, graph) {
        count++;
    }
    bool fails = false;
    while (count > 1) {
        const tap_node *middle = low;
        for (size_t i = 0; i < count / 2; i++) {
            middle = middle->next;
        }
        TAP_TRY(try_finalizing(backend, (span){graph, graph->first, middle}, &fails));
        low = fails ? low : middle;
        count = fails ? count / 2 : count - count / 2;
    }
    // A node is blamed only for a failure that comes again.
    TAP_TRY(try_finalizing(backend, (span){graph, graph->first, low->next}, &fails));
    *culprit = fails ? low : NULL;
    return NULL;
}

// A model repeats its layers, so later nodes of the culprit's op are each tried alone.
static tap_status reject_alike(tap_qnn *backend, tap_graph *graph, const tap_node *culprit) {
    for (const tap_node *node = culprit; node; node = node->next) {
        bool fails = node == culprit;
        if (!fails && node->op == culprit->op) {
            TAP_TRY(try_finalizing(backend, (span){graph, node, node->next}, &fails));
        }
        if (fails) {
            tap_reject(&backend->base, node, "the library cannot finalize a graph that holds it");
        }
    }
    return NULL;
}

// Consumes the failure of finalizing the graph, and returns it as a node's or as the device's.
static tap_status assign_blame(tap_qnn *backend, tap_graph *graph, tap_status failure) {
    if (tap_status_code(failure) != TAP_BACKEND_FAILED) {
        return failure;
    }
    const tap_node *culprit = NULL;
    tap_status status = find_culprit(backend, graph, &culprit);
    status = status ? status : tap_qnn_probe_building(&backend->device);
    if (tap_dismiss(&status, TAP_BACKEND_FAILED)) {
        return tap_qnn_blame_device(failure, "it cannot build even the smallest graph");
    }
    if (!status && !culprit) {
        return tap_qnn_blame_device(failure, "it fails to build a graph only at times");
    }
    status = status ? status : reject_alike(backend, graph, culprit);
    if (status) {
        tap_status_free(failure);
        return status;
    }
    return tap_node_blame(
        culprit, tap_annotate(failure, "cannot be built for %s", backend->device.soc.name));
}

static tap_status build(tap_qnn *backend, tap_graph *source, qnn_handle context, const char *name,
                        tap_qnn_graph *graph) {
    tap_status finalizing = NULL;
    TAP_TRY(tap_run_passes(passes, tap_backend_rewriter(&backend->base, source)));
    TAP_TRY(build_span(backend, (span){source, source->first}, context, name, graph, &finalizing));
    if (finalizing) {
        return assign_blame(backend, source, finalizing);
    }
    for (size_t i = 0; i < graph->input_count; i++) {
        tap_qnn_restore_codes(graph->inputs[i].value);
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        tap_qnn_restore_codes(graph->outputs[i].value);
    }
    return NULL;
}

tap_status tap_qnn_build(tap_qnn *backend, tap_graph *source, qnn_handle context, const char *name,
                         tap_qnn_graph *graph) {
    const bool is_hidden = tap_qnn_hide_output(&backend->base.environment->options);
    tap_status status = build(backend, source, context, name, graph);
    tap_qnn_restore_output(is_hidden);
    return status;
}
