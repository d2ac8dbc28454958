#include "debug/recording.h"

#include <string.h>

typedef struct queue {
    tap_tensor *tensors;
    size_t count;
    size_t taken;
} queue;

static tap_status record(void *user, const tap_event *event) {
    tap_recording *recording = user;
    tap_arena *arena = &recording->arena;
    queue *q = tap_map_get_name(&recording->by_name, event->name);
    if (!q) {
        const char *name = tap_arena_string(arena, event->name, strlen(event->name));
        q = TAP_NEW(arena, queue, 1);
        TAP_CHECK_ALLOC(name && q);
        TAP_TRY(tap_map_put_name(&recording->by_name, arena, name, q));
    }
    tap_tensor copy;
    TAP_TRY(tap_tensor_clone(event->tensor, arena, &copy));
    TAP_APPEND(arena, q->tensors, q->count, copy);
    return NULL;
}

tap_observer tap_recording_observer(tap_recording *recording) {
    return (tap_observer){.user = recording, .on_tensor = record};
}

const tap_tensor *tap_recording_take(tap_recording *recording, const char *name) {
    queue *q = tap_map_get_name(&recording->by_name, name);
    return q && q->taken < q->count ? &q->tensors[q->taken++] : NULL;
}

void tap_recording_clear(tap_recording *recording) {
    tap_arena_release(&recording->arena);
    recording->by_name = (tap_map){0};
}
