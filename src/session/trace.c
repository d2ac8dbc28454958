#include "session/trace.h"

#include <math.h>
#include <string.h>

#include "os/mapping.h"
#include "os/memory.h"

enum { MOST_BYTES_IN_MEMORY = 1 << 20 };

// The records of one name.
typedef struct chain {
    tap_record *first;
    tap_record *last;
    tap_record *next; // to be taken
} chain;

static tap_status copy_dense(tap_trace *trace, const tap_tensor *source, tap_tensor *copy) {
    const size_t bytes = tap_tensor_bytes(source);
    *copy = *source;
    if (bytes && !trace->stays_in_memory && trace->arena.capacity + bytes > MOST_BYTES_IN_MEMORY) {
        TAP_TRY(trace->spill ? NULL : tap_spill_create(&trace->spill));
        copy->is_mapped = true;
        return tap_spill_copy(trace->spill, source->data, bytes, &copy->data);
    }
    TAP_TRY(tap_tensor_allocate(copy, &trace->arena));
    if (bytes) {
        memcpy(copy->data, source->data, bytes);
    }
    return NULL;
}

static tap_status copy_tensor(tap_trace *trace, const tap_tensor *source, tap_tensor *copy) {
    tap_arena scratch = {0};
    tap_tensor dense;
    tap_status status = tap_tensor_as_dense(source, &scratch, &dense);
    status = status ? status : copy_dense(trace, &dense, copy);
    tap_arena_release(&scratch);
    return status;
}

tap_status tap_keep_layer(tap_arena *arena, tap_layer *layer) {
    layer->sources =
        tap_arena_copy(arena, layer->sources, layer->source_count * sizeof(const tap_source *));
    TAP_CHECK_ALLOC(layer->sources);
    TAP_TRY(tap_arena_keep(arena, &layer->name));
    TAP_TRY(tap_arena_keep(arena, &layer->op));
    TAP_TRY(tap_arena_keep(arena, &layer->backend));
    return tap_arena_keep(arena, &layer->lowering);
}

tap_status tap_keep_info(tap_arena *arena, tap_session_info *info) {
    TAP_TRY(tap_arena_keep(arena, &info->backend));
    TAP_TRY(tap_arena_keep(arena, &info->isa));
    return tap_arena_keep(arena, &info->soc);
}

tap_status tap_trace_add(tap_trace *trace, const tap_event *event) {
    tap_arena *arena = &trace->arena;
    tap_record *record = TAP_NEW(arena, tap_record, 1);
    TAP_CHECK_ALLOC(record);
    *record =
        (tap_record){event->name, event->is_helper, .layer = event->layer, .index = trace->count};
    TAP_TRY(tap_arena_keep(arena, &record->name));
    TAP_TRY(tap_keep_layer(arena, &record->layer));
    TAP_TRY(copy_tensor(trace, event->tensor, &record->tensor));
    TAP_APPEND(arena, trace->records, trace->count, record);
    chain *same = tap_map_get_name(&trace->by_name, record->name);
    if (same) {
        same->last = same->last->again = record;
        return NULL;
    }
    same = tap_arena_copy(arena, &(chain){record, record, record}, sizeof *same);
    TAP_CHECK_ALLOC(same);
    return tap_map_put_name(&trace->by_name, arena, record->name, same);
}

tap_status tap_trace_add_outputs(tap_trace *trace, const tap_model *model,
                                 const tap_session *session) {
    for (size_t i = 0; i < tap_model_output_count(model); i++) {
        const tap_event output = {.name = tap_model_output(model, i)->name,
                                  .tensor = tap_session_output(session, i),
                                  .layer = {.backend = ""}};
        TAP_TRY(tap_trace_add(trace, &output));
    }
    return NULL;
}

void tap_trace_release(tap_trace *trace) {
    tap_spill_free(trace->spill);
    tap_arena_release(&trace->arena);
    *trace = (tap_trace){0};
}

const tap_record *tap_trace_find(const tap_trace *trace, const char *name) {
    const chain *same = tap_map_get_name(&trace->by_name, name);
    return same ? same->first : NULL;
}

void tap_record_page_out(const tap_record *record) {
    if (record->tensor.is_mapped) {
        tap_release_pages(record->tensor.data, tap_tensor_bytes(&record->tensor));
    }
}

const tap_record *tap_trace_take(tap_trace *trace, const char *name) {
    chain *same = tap_map_get_name(&trace->by_name, name);
    const tap_record *record = same ? same->next : NULL;
    if (record) {
        same->next = record->again;
        if (trace->taken) {
            tap_record_page_out(trace->taken);
        }
        trace->taken = record;
    }
    return record;
}

void tap_trace_rewind(tap_trace *trace) {
    for (size_t i = 0; i < trace->count; i++) {
        chain *same = tap_map_get_name(&trace->by_name, trace->records[i]->name);
        same->next = same->first;
    }
}

tap_status tap_record_values(const tap_record *record, tap_arena *arena, tap_tensor *values) {
    const tap_tensor *stored = &record->tensor;
    if (stored->storage.dtype != TAP_FLOAT16 || stored->dtype != TAP_FLOAT32 ||
        strcmp(record->layer.backend, "qnn") != 0) {
        return tap_tensor_as_plain(stored, arena, values);
    }
    tap_tensor halves = *stored;
    halves.dtype = TAP_FLOAT16;
    TAP_TRY(tap_tensor_as_plain(&halves, arena, &halves));
    TAP_TRY(tap_tensor_clone(stored, arena, values));
    const uint16_t *bits = halves.data;
    float *real_values = values->data;
    const size_t count = tap_tensor_count(stored);
    for (size_t i = 0; i < count; i++) {
        if ((bits[i] & 0x7C00) == 0x7C00) {
            real_values[i] =
                (float)(bits[i] & 0x8000 ? -64 : 64) * (float)(0x400 + (bits[i] & 0x3FF));
        }
    }
    return NULL;
}
