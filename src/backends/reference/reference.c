#include "backends/reference/reference.h"

#include "plan/schedule.h"

static tap_status compile(tap_backend *backend, tap_graph *graph, tap_executable **executable) {
    return tap_schedule_create(backend, graph, NULL, executable);
}

const tap_backend_type tap_reference_backend = {
    .name = "reference",
    .precisions = {TAP_FLOAT32},
    .open = tap_open_stateless,
    .refuses = tap_refuse_nothing,
    .compile = compile,
    .run = tap_schedule_run,
    .close = tap_close_stateless,
};
