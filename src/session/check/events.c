#include "session/check/events.h"

#include <string.h>

#include "tensor/tensor.h"

typedef struct tap_held_event {
    tap_event event;
    tap_tensor tensor;
} held_event;

static tap_status hold_tensor(void *user, const tap_event *event) {
    tap_held_events *held = user;
    held_event item = {*event};
    TAP_TRY(event->is_helper ? tap_arena_keep(&held->arena, &item.event.name) : NULL);
    TAP_TRY(tap_tensor_as_dense(event->tensor, &held->arena, &item.tensor));
    const void *data = item.tensor.data;
    if (data == event->tensor->data && tap_tensor_count(&item.tensor)) {
        TAP_TRY(tap_tensor_allocate(&item.tensor, &held->arena));
        memcpy(item.tensor.data, data, tap_tensor_bytes(&item.tensor));
    }
    tap_layer *layer = &item.event.layer;
    layer->sources = tap_arena_copy(&held->arena, layer->sources,
                                    layer->source_count * sizeof(const tap_source *));
    TAP_CHECK_ALLOC(layer->sources);
    TAP_APPEND(&held->arena, held->events, held->count, item);
    return NULL;
}

static bool ask(void *user, const char *name) {
    const tap_observer *observer = &((const tap_held_events *)user)->observer;
    return observer->wants(observer->user, name);
}

tap_observer tap_holding_observer(tap_held_events *held) {
    const tap_observer *own = &held->observer;
    return (tap_observer){held, own->on_tensor ? hold_tensor : NULL, own->wants ? ask : NULL, NULL,
                          own->skips_helpers};
}

tap_status tap_deliver_events(tap_held_events *held) {
    const tap_observer *observer = &held->observer;
    tap_status status = NULL;
    for (size_t i = 0; i < held->count && !status; i++) {
        held_event *item = &held->events[i];
        item->event.tensor = &item->tensor;
        status = observer->on_tensor(observer->user, &item->event);
    }
    tap_forget_events(held);
    return status;
}

void tap_forget_events(tap_held_events *held) {
    tap_arena_reset(&held->arena);
    *held = (tap_held_events){held->observer, held->arena};
}
