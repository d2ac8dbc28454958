#include "plan/taps.h"

#include "os/clock.h"

static tap_layer layer_of(const tap_node *node, const char *backend) {
    if (!node) {
        return (tap_layer){.name = "", .op = "", .backend = backend};
    }
    return (tap_layer){node->name, tap_node_op_name(node), backend, node->origin.sources,
                       node->origin.count};
}

tap_layer tap_producer_layer(const tap_value *value, const tap_node *node, const char *backend) {
    tap_layer layer = layer_of(node, backend);
    // A model's output that had to change layout is still the work of the user's node.
    if (node && node->op == &tap_op_convert && !value->is_helper && node->origin.count) {
        layer.op = node->origin.sources[0]->op;
    }
    return layer;
}

tap_status tap_emit_from(tap_environment *environment, const tap_value *value,
                         const tap_layer *layer) {
    if (environment->is_muted || !tap_is_tapped(environment, value) ||
        environment->tap_count++ < environment->taps_to_skip) {
        return NULL;
    }
    const tap_observer *observer = &environment->options.observer;
    const tap_event event = {value->name, value->is_helper, &value->tensor, *layer};
    return observer->on_tensor(observer->user, &event);
}

tap_status tap_emit(tap_environment *environment, const tap_value *value, const tap_node *node,
                    const char *backend) {
    const tap_layer layer = tap_producer_layer(value, node, backend);
    return tap_emit_from(environment, value, &layer);
}

tap_status tap_emit_outputs(tap_environment *environment, const tap_node *node,
                            const char *backend) {
    for (size_t i = 0; environment->options.observer.on_tensor && i < node->output_count; i++) {
        TAP_TRY(tap_emit(environment, node->outputs[i], node, backend));
    }
    return NULL;
}

double tap_start_timing(const tap_environment *environment) {
    return tap_is_timed(environment) ? tap_now() : 0;
}

void tap_finish_timing(tap_environment *environment, double start, const tap_node *node,
                       const char *backend, const char *kernel) {
    if (tap_is_timed(environment)) {
        const double seconds = tap_now() - start;
        tap_timing timing = tap_timing_of(node, backend, kernel);
        timing.seconds = seconds;
        tap_timings_add(&environment->timings, &timing);
    }
}
