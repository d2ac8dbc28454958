// Handing tensors to the session's observer, and timing layers.

#ifndef TAP_PLAN_TAPS_H
#define TAP_PLAN_TAPS_H

#include "plan/backend.h"

static inline bool tap_is_tapped(const tap_environment *environment, const tap_value *value) {
    const tap_observer *observer = &environment->options.observer;
    return observer->on_tensor && !(observer->skips_helpers && value->is_helper) &&
           (!observer->wants || observer->wants(observer->user, value->name));
}

// How taps describe `node` as the producer of `value`.
tap_layer tap_producer_layer(const tap_value *value, const tap_node *node, const char *backend);
// Delivers a value that has data, if it is tapped. `node` is NULL for an input of the model.
TAP_MUST_USE tap_status tap_emit(tap_environment *environment, const tap_value *value,
                                 const tap_node *node, const char *backend);
// The same, for a backend that has more to say about the producer.
TAP_MUST_USE tap_status tap_emit_from(tap_environment *environment, const tap_value *value,
                                      const tap_layer *layer);
// Delivers each output of a node.
TAP_MUST_USE tap_status tap_emit_outputs(tap_environment *environment, const tap_node *node,
                                         const char *backend);

static inline bool tap_is_timed(const tap_environment *environment) {
    return environment->timings.is_on && !environment->is_muted;
}

// The time now if layers are being timed, else 0.
double tap_start_timing(const tap_environment *environment);
void tap_finish_timing(tap_environment *environment, double start, const tap_node *node,
                       const char *backend, const char *kernel);

#endif
