#include "backends/qnn/runtime/profile.h"

#include <string.h>

#include "base/string_pool.h"
#include "plan/taps.h"

// The cycles of one of the graph's layers, or of an op that belongs to none.
typedef struct cost {
    tap_timing timing;
    double cycles;
    bool is_merged; // into an earlier one
} cost;

typedef struct tally {
    const tap_qnn_executable *executable;
    tap_arena *arena;
    cost *costs; // those of the layers come first
    size_t count;
    double cycles;
    double seconds; // on the NPU; 0 if the library does not say
} tally;

tap_status tap_qnn_profile_start(const tap_qnn *backend, qnn_handle *profile) {
    const tap_qnn_device *device = &backend->device;
    *profile = NULL;
    if (!tap_is_timed(backend->base.environment) || !device->call->profile_create) {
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

// For a file that records no layers, and for the library's own "Input" and "Output".
static tap_status add_lone_op(tally *t, const char *name, double cycles) {
    static tap_string_pool names; // a timing's strings outlive its session
    cost made = {tap_timing_of(NULL, "qnn", "htp"), cycles};
    TAP_TRY(tap_intern(&names, &name));
    made.timing.layer.name = name;
    TAP_EACH_NODE (node, t->executable->source) {
        for (size_t i = 0; !t->executable->graph.layers.count && i < node->origin.count; i++) {
            const tap_source *const *source = &node->origin.sources[i];
            if (strcmp((*source)->name, name) == 0) {
                made.timing.layer = (tap_layer){(*source)->name, (*source)->op, "qnn", source, 1};
            }
        }
    }
    TAP_APPEND(t->arena, t->costs, t->count, made);
    return NULL;
}

// An op's event is named "<op>:OpId_<number> (cycles)", or has a space for the colon.
static tap_status add_op(tally *t, const qnn_event *event) {
    size_t length = strlen(event->label);
    for (const char *mark = event->label; (mark = strstr(mark, "OpId_")); mark++) {
        length = mark > event->label ? (size_t)(mark - 1 - event->label) : length;
    }
    const char *name = tap_arena_string(t->arena, event->label, length);
    TAP_CHECK_ALLOC(name);
    t->cycles += (double)event->value;
    const tap_built_layer *layer = tap_map_get_name(&t->executable->layers_by_op, name);
    const size_t index = layer ? (size_t)(layer - t->executable->graph.layers.at) : t->count;
    if (index >= t->count) {
        return add_lone_op(t, name, (double)event->value);
    }
    t->costs[index].cycles += (double)event->value;
    return NULL;
}

// A device lists the ops under other events too, in other units.
static tap_status add_events(tally *t, const uint64_t *ids, uint32_t count, bool are_cycles) {
    const qnn_functions *call = t->executable->backend->device.call;
    for (uint32_t i = 0; i < count; i++) {
        qnn_event event = {0};
        TAP_TRY(TAP_QNN_CALL(call, profile_get_event_data, ids[i], &event));
        if (event.type == QNN_EVENT_NODE) {
            TAP_TRY(are_cycles && event.label ? add_op(t, &event) : NULL);
            continue;
        }
        t->seconds = event.type == QNN_EVENT_MICROSECONDS ? 1e-6 * (double)event.value : t->seconds;
        const uint64_t *inner = NULL;
        uint32_t inner_count = 0;
        TAP_TRY(TAP_QNN_CALL(call, profile_get_sub_events, ids[i], &inner, &inner_count));
        TAP_TRY(add_events(t, inner, inner_count, event.type == QNN_EVENT_CYCLES));
    }
    return NULL;
}

static tap_status merge(tally *t, cost *heavy, cost *light) {
    tap_layer *layer = &heavy->timing.layer;
    const tap_layer *added = &light->timing.layer;
    const tap_source **sources =
        TAP_NEW(t->arena, const tap_source *, layer->source_count + added->source_count);
    TAP_CHECK_ALLOC(sources);
    for (size_t i = 0; i < layer->source_count + added->source_count; i++) {
        sources[i] =
            i < layer->source_count ? layer->sources[i] : added->sources[i - layer->source_count];
    }
    layer->sources = sources;
    layer->source_count += added->source_count;
    heavy->cycles += light->cycles;
    light->is_merged = true;
    return NULL;
}

// HTP counts a fused group's cycles on its last op. So a product that seems to cost nothing takes
// the chain of light layers that read it, as far as the first that costs something.
static tap_status merge_groups(tally *t) {
    const tap_built_layers *layers = &t->executable->graph.layers;
    for (size_t i = 0; i < layers->count; i++) {
        cost *heavy = &t->costs[i];
        for (size_t next = layers->at[i].reader;
             next && heavy->timing.flops > 0 && heavy->cycles == 0 &&
             t->costs[next].timing.flops == 0 && !t->costs[next].is_merged;
             next = layers->at[next].reader) {
            TAP_TRY(merge(t, heavy, &t->costs[next]));
        }
    }
    return NULL;
}

static tap_status count_cycles(tally *t, qnn_handle profile) {
    const tap_built_layers *layers = &t->executable->graph.layers;
    for (size_t i = 0; i < layers->count; i++) {
        TAP_APPEND(t->arena, t->costs, t->count, (cost){layers->at[i].timing});
    }
    const uint64_t *ids = NULL;
    uint32_t count = 0;
    TAP_TRY(TAP_QNN_CALL(t->executable->backend->device.call, profile_get_events, profile, &ids,
                         &count));
    TAP_TRY(add_events(t, ids, count, false));
    return merge_groups(t);
}

tap_status tap_qnn_profile_report(const tap_qnn_executable *executable, qnn_handle profile,
                                  double seconds) {
    tap_environment *environment = executable->backend->base.environment;
    if (!tap_is_timed(environment)) {
        return NULL;
    }
    tally t = {executable, &environment->temporaries};
    tap_arena_reset(t.arena);
    TAP_TRY(profile ? count_cycles(&t, profile) : NULL);
    const double on_npu = t.seconds > 0 && t.seconds < seconds ? t.seconds : seconds;
    for (size_t i = 0; t.cycles > 0 && i < t.count; i++) {
        t.costs[i].timing.seconds = on_npu * t.costs[i].cycles / t.cycles;
        if (!t.costs[i].is_merged) {
            tap_timings_add(&environment->timings, &t.costs[i].timing);
        }
    }
    tap_timing rest = tap_timing_of(NULL, "qnn", "whole_graph");
    if (t.cycles == 0) {
        rest.layer.name = executable->source->first->name;
        rest.seconds = on_npu;
        tap_timings_add(&environment->timings, &rest);
    }
    rest = tap_timing_of(NULL, "host", "qnn_call");
    rest.layer.name = "(calling the NPU)";
    rest.seconds = seconds - on_npu;
    tap_timings_add(&environment->timings, &rest);
    return NULL;
}
