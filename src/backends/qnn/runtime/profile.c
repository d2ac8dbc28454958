#include "backends/qnn/runtime/profile.h"

#include <string.h>

#include "plan/taps.h"

typedef struct tally {
    const tap_qnn_executable *executable;
    double *costs; // by node id, in whatever unit the library counts
    double total;
} tally;

tap_status tap_qnn_profile_start(const tap_qnn *backend, qnn_handle *profile) {
    const tap_qnn_device *device = &backend->device;
    *profile = NULL;
    if (!backend->base.environment->options.observer.on_time || !device->call->profile_create) {
        return NULL;
    }
    return TAP_QNN_CALL(device->call, profile_create, device->backend, QNN_PROFILE_DETAILED,
                        profile);
}

void tap_qnn_profile_free(const tap_qnn *backend, qnn_handle profile) {
    if (profile) {
        tap_status_free(TAP_QNN_CALL(backend->device.call, profile_free, profile));
    }
}

// An op's event is named "<op>:OpId_<number> (cycles)".
static const tap_node *node_of(const tally *t, const char *label) {
    const char *end = strrchr(label, ':');
    const tap_map *nodes = &t->executable->graph.nodes;
    const tap_node *node = tap_map_get_name(nodes, label);
    return node || !end ? node : tap_map_get(nodes, label, (size_t)(end - label));
}

static tap_status add_events(tally *t, const uint64_t *ids, uint32_t count) {
    const qnn_functions *call = t->executable->backend->device.call;
    for (uint32_t i = 0; i < count; i++) {
        qnn_event event = {0};
        const uint64_t *inner = NULL;
        uint32_t inner_count = 0;
        TAP_TRY(TAP_QNN_CALL(call, profile_get_event_data, ids[i], &event));
        const bool is_op = event.type == QNN_EVENT_NODE && event.label;
        const tap_node *node = is_op ? node_of(t, event.label) : NULL;
        if (node) {
            t->costs[node->id] += (double)event.value;
            t->total += (double)event.value;
            continue;
        }
        TAP_TRY(TAP_QNN_CALL(call, profile_get_sub_events, ids[i], &inner, &inner_count));
        TAP_TRY(add_events(t, inner, inner_count));
    }
    return NULL;
}

tap_status tap_qnn_profile_report(const tap_qnn_executable *executable, qnn_handle profile,
                                  double seconds) {
    const tap_graph *source = executable->source;
    tap_environment *environment = executable->backend->base.environment;
    tally t = {executable};
    if (profile) {
        const uint64_t *ids = NULL;
        uint32_t count = 0;
        tap_arena_reset(&environment->temporaries);
        t.costs = TAP_NEW(&environment->temporaries, double, source->node_count);
        TAP_CHECK_ALLOC(t.costs);
        TAP_TRY(TAP_QNN_CALL(executable->backend->device.call, profile_get_events, profile, &ids,
                             &count));
        TAP_TRY(add_events(&t, ids, count));
    }
    if (!t.costs || t.total == 0) {
        tap_report_time(environment, seconds, source->first, "qnn", "whole_graph");
        return NULL;
    }
    TAP_EACH_NODE (node, source) {
        tap_report_time(environment, seconds * t.costs[node->id] / t.total, node, "qnn",
                        node->op == &tap_op_convert ? "layout" : "htp");
    }
    return NULL;
}
