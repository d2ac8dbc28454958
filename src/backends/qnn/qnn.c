#include "backends/qnn/qnn.h"

#include <stdlib.h>

#include "backends/qnn/build.h"
#include "backends/qnn/lowering.h"

static void close_qnn(tap_backend *backend) {
    tap_qnn_device_close(&((tap_qnn *)backend)->device);
    free(backend);
}

static tap_status open_qnn(tap_environment *environment, tap_backend **backend) {
    tap_qnn *qnn = calloc(1, sizeof *qnn);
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

bool tap_qnn_lowers(const tap_op *op) {
    return tap_find_lowering(op);
}

// Only a context can be freed, so each graph has its own.
static tap_status compile(tap_backend *backend, tap_graph *graph, tap_executable **executable) {
    tap_qnn *qnn = (tap_qnn *)backend;
    tap_qnn_executable *e = TAP_NEW(graph->arena, tap_qnn_executable, 1);
    TAP_CHECK_ALLOC(e);
    *e = (tap_qnn_executable){.backend = qnn, .source = graph};
    tap_status status = tap_qnn_context_create(&qnn->device, false, &e->context);
    status = status ? status : tap_qnn_build(qnn, graph, e->context, "tensortap", &e->graph);
    status = status ? status : tap_qnn_executable_finish(e);
    if (status) {
        tap_qnn_release(&e->base);
        return status;
    }
    *executable = &e->base;
    return NULL;
}

const tap_backend_type tap_qnn_backend = {
    .name = "qnn",
    .precisions = {TAP_FLOAT16},
    .quantizes_weights = true,
    .open = open_qnn,
    .refuses = tap_qnn_refuses,
    .compile = compile,
    .run = tap_qnn_run,
    .release = tap_qnn_release,
    .close = close_qnn,
};
