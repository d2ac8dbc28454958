#include "backends/qnn/qnn.h"

#include <stdlib.h>

#include "backends/qnn/build.h"
#include "backends/qnn/export.h"
#include "backends/qnn/lower/lowering.h"
#include "backends/qnn/lower/unlowered.h"
#include "backends/qnn/passes/unfold.h"
#include "backends/qnn/runtime/loaded.h"
#include "backends/qnn/runtime/open.h"
#include "backends/qnn/runtime/run.h"
#include "backends/qnn/runtime/sequence.h"
#include "backends/qnn/runtime/shared_memory.h"

typedef struct qnn_backend {
    tap_qnn qnn;
    tap_qnn_binaries binaries;
    size_t export_count;
} qnn_backend;

static void close_qnn(tap_backend *backend) {
    qnn_backend *own = (qnn_backend *)backend;
    tap_qnn_binaries_close(&own->binaries);
    tap_qnn_device_close(&own->qnn.device);
    free(own);
}

static void publish_vote(tap_qnn *qnn) {
    tap_status refusal = qnn->device.refused_vote;
    qnn->base.notice = refusal ? tap_status_message(refusal) : NULL;
}

static bool may_recover(const tap_backend *backend) {
    (void)backend;
    return tap_qnn_failure_may_pass();
}

// After a restart the library has already reconnected, and only its contexts are stale.
static void recover(tap_backend *backend) {
    qnn_backend *own = (qnn_backend *)backend;
    tap_qnn_binaries_unload(&own->binaries);
    tap_qnn_device_vote(&own->qnn.device);
    publish_vote(&own->qnn);
}

static tap_status open_qnn(tap_environment *environment, tap_backend **backend) {
    qnn_backend *own = calloc(1, sizeof *own);
    TAP_CHECK_ALLOC(own);
    tap_qnn_device *device = &own->qnn.device;
    tap_status status = environment->compiled
                            ? tap_qnn_binaries_open(&own->binaries, environment, device)
                            : tap_qnn_device_open(&environment->options, NULL, device);
    if (status) {
        close_qnn(&own->qnn.base);
        return status;
    }
    own->qnn.base.soc = device->soc.name;
    own->qnn.base.lacks_floats = !device->soc.has_fp16;
    own->qnn.base.is_emulated = device->is_emulator;
    if (!device->is_emulator && device->call->memory_register && device->call->memory_deregister) {
        own->qnn.base.allocator = tap_qnn_shared_allocator();
    }
    publish_vote(&own->qnn);
    *backend = &own->qnn.base;
    return NULL;
}

bool tap_qnn_lowers(const tap_op *op) {
    return op == &tap_op_ep_context || tap_find_lowering(op) || tap_is_unfolded_for_qnn(op);
}

tap_status tap_qnn_complete_graph(tap_backend *backend, tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        if (node->op == &tap_op_ep_context) {
            tap_qnn_binaries *binaries = &((qnn_backend *)backend)->binaries;
            TAP_TRY(tap_node_blame(node, tap_qnn_complete_foreign(binaries, node)));
        }
    }
    return NULL;
}

// What a compiled file leaves on the CPU stays there. Only what it could not plan is built now.
static const char *refuses(tap_backend *backend, const tap_node *node) {
    static const char left[] = "the compiled file leaves it there";
    const tap_environment *environment = backend->environment;
    if (node->op == &tap_op_ep_context) {
        return NULL;
    }
    if (environment->compiled && (!environment->variant || !node->origin.count)) {
        return left;
    }
    for (size_t i = 0; environment->variant && i < node->origin.count; i++) {
        const tap_placement *placed =
            &environment->variant->placements[node->origin.sources[i]->index];
        if (placed->backend) {
            return placed->is_fallback ? placed->reason : left;
        }
    }
    return tap_qnn_refuses(backend, node);
}

static void release(tap_executable *executable) {
    const tap_qnn_sequence *sequence = (const tap_qnn_sequence *)executable;
    for (size_t i = 0; i < sequence->count; i++) {
        tap_qnn_release(&sequence->graphs[i].base);
    }
}

// Each graph has its own part of the scratch, where later ones find what it has written.
static tap_status run(tap_executable *executable, void *scratch) {
    const tap_qnn_sequence *sequence = (const tap_qnn_sequence *)executable;
    char *room = scratch;
    for (size_t i = 0; i < sequence->count; i++) {
        TAP_TRY(tap_qnn_run(&sequence->graphs[i].base, room));
        room += sequence->graphs[i].base.scratch_bytes;
    }
    return NULL;
}

static tap_status load_graphs(qnn_backend *own, tap_graph *graph, tap_qnn_sequence *sequence) {
    tap_status status = NULL;
    TAP_EACH_NODE (node, graph) {
        if (node->op != &tap_op_ep_context) {
            tap_reject(&own->qnn.base, node, "it cannot join a graph that is already compiled");
            status = status ? status
                            : tap_node_blame(node, tap_fail(TAP_BACKEND_FAILED,
                                                            "it cannot join a compiled graph"));
        }
    }
    TAP_TRY(status);
    TAP_EACH_NODE (node, graph) {
        tap_qnn_executable executable_part = {.backend = &own->qnn, .source = graph};
        TAP_TRY(tap_node_blame(
            node, tap_qnn_load_graph(&own->binaries, node, graph->arena, &executable_part.graph)));
        TAP_APPEND(graph->arena, sequence->graphs, sequence->count, executable_part);
    }
    return tap_qnn_check_sequence(sequence->graphs, sequence->count);
}

// Only a context can be freed, so each graph has its own.
static tap_status build_graph_of(qnn_backend *own, tap_graph *graph, tap_qnn_sequence *sequence) {
    const tap_qnn_executable executable_part = {.backend = &own->qnn, .source = graph};
    TAP_APPEND(graph->arena, sequence->graphs, sequence->count, executable_part);
    tap_qnn_executable *e = sequence->graphs;
    TAP_TRY(tap_qnn_context_create(&own->qnn.device, false, &e->context));
    if (own->qnn.base.environment->builds_ahead) {
        TAP_TRY(tap_qnn_prepare_export(sequence, graph, own->export_count++));
    }
    return tap_qnn_build(&own->qnn, graph, e->context,
                         sequence->name ? sequence->name : "tensortap", &e->graph);
}

static tap_status fill_sequence(qnn_backend *own, tap_graph *graph, tap_qnn_sequence *sequence) {
    bool is_prebuilt = false;
    TAP_EACH_NODE (node, graph) {
        is_prebuilt |= node->op == &tap_op_ep_context;
    }
    TAP_TRY(is_prebuilt ? load_graphs(own, graph, sequence) : build_graph_of(own, graph, sequence));
    for (size_t i = 0; i < sequence->count; i++) {
        TAP_TRY(tap_qnn_executable_finish(&sequence->graphs[i]));
        sequence->base.scratch_bytes += sequence->graphs[i].base.scratch_bytes;
        sequence->base.retained_bytes += sequence->graphs[i].base.retained_bytes;
    }
    return NULL;
}

static tap_status compile(tap_backend *backend, tap_graph *graph, tap_executable **executable) {
    tap_qnn_sequence *sequence = TAP_NEW(graph->arena, tap_qnn_sequence, 1);
    TAP_CHECK_ALLOC(sequence);
    tap_status status = fill_sequence((qnn_backend *)backend, graph, sequence);
    if (status) {
        release(&sequence->base);
        return status;
    }
    *executable = &sequence->base;
    return NULL;
}

const tap_backend_type tap_qnn_backend = {
    .name = "qnn",
    .precisions = {TAP_FLOAT16},
    .weight_scheme = &(const tap_weight_scheme){.has_few_blocks = true,
                                                .takes_only_matrices = true,
                                                .needs_whole_words = true},
    .portable_passes = tap_qnn_portable_passes,
    .serializer = &tap_qnn_serializer,
    .open = open_qnn,
    .refuses = refuses,
    .compile = compile,
    .run = run,
    .may_recover = may_recover,
    .recover = recover,
    .release = release,
    .close = close_qnn,
};
