#include "debug/target/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "remote/runner.h"

// The tensors of one name, of which a Loop's body makes many.
typedef struct sighting {
    size_t bytes;
    size_t *places; // in the host's run
    size_t count;
    size_t merged;
} sighting;

static tap_status note(void *user, const tap_event *event) {
    tap_schedule *schedule = user;
    tap_arena *arena = &schedule->arena;
    sighting *seen = tap_map_get_name(&schedule->sightings, event->name);
    if (!seen) {
        const char *name = event->name;
        seen = TAP_NEW(arena, sighting, 1);
        TAP_CHECK_ALLOC(seen);
        TAP_TRY(tap_arena_keep(arena, &name));
        TAP_TRY(tap_map_put_name(&schedule->sightings, arena, name, seen));
        TAP_APPEND(arena, schedule->names, schedule->name_count, name);
    }
    seen->bytes += tap_tensor_bytes(event->tensor);
    TAP_APPEND(arena, seen->places, seen->count, schedule->event_count);
    schedule->event_count++;
    return NULL;
}

static tap_status scout(const tap_build *build, const tap_sample *sample, tap_schedule *schedule) {
    // Only the reference produces the tensors that others fold into constants.
    const char *backend = build->options.backend;
    const bool is_reference = backend && strcmp(backend, "reference") == 0;
    tap_runner host = {*build};
    host.build.options = (tap_options){.size = sizeof(tap_options),
                                       .backend = is_reference ? backend : "cpu",
                                       .threads = build->options.threads,
                                       .no_fusion = true};
    tap_outcome outcome = {0};
    tap_status status = tap_runner_run(&host, sample, (tap_sink){note, schedule}, &outcome);
    tap_outcome_release(&outcome);
    tap_runner_release(&host);
    return status;
}

tap_status tap_schedule_make(const tap_build *build, const tap_sample *sample, size_t max_memory,
                             tap_schedule *schedule) {
    tap_arena *arena = &schedule->arena;
    for (size_t i = 0; i < build->taps.count; i++) {
        TAP_APPEND(arena, schedule->names, schedule->name_count, build->taps.names[i]);
    }
    TAP_TRY(scout(build, sample, schedule));
    size_t first = build->taps.count;
    size_t bytes = 0;
    for (size_t i = first; i < schedule->name_count; i++) {
        const sighting *seen = tap_map_get_name(&schedule->sightings, schedule->names[i]);
        if (bytes && bytes + seen->bytes > max_memory) {
            const tap_taps full = {false, schedule->names + first, i - first};
            TAP_APPEND(arena, schedule->passes, schedule->pass_count, full);
            first = i;
            bytes = 0;
        }
        bytes += seen->bytes;
    }
    // This also takes what only the target produces, as in the other branch of an If.
    const tap_taps rest = {true, schedule->names, first};
    TAP_APPEND(arena, schedule->passes, schedule->pass_count, rest);
    return NULL;
}

typedef struct placed_record {
    size_t place;
    tap_record *record;
} placed_record;

static int by_place(const void *left, const void *right) {
    const placed_record *a = left;
    const placed_record *b = right;
    if (a->place != b->place) {
        return a->place < b->place ? -1 : 1;
    }
    return a->record->index < b->record->index ? -1 : 1;
}

tap_status tap_schedule_merge(tap_schedule *schedule, tap_trace *trace) {
    placed_record *placed = TAP_NEW(&schedule->arena, placed_record, trace->count);
    TAP_CHECK_ALLOC(placed);
    size_t place = 0; // a record that the host did not produce follows the one before it
    for (size_t i = 0; i < trace->count; i++) {
        sighting *seen = tap_map_get_name(&schedule->sightings, trace->records[i]->name);
        if (seen) {
            place = seen->places[tap_min_size(seen->merged++, seen->count - 1)];
        }
        placed[i] = (placed_record){place, trace->records[i]};
    }
    qsort(placed, trace->count, sizeof *placed, by_place);
    for (size_t i = 0; i < trace->count; i++) {
        trace->records[i] = placed[i].record;
        trace->records[i]->index = i;
    }
    return NULL;
}

void tap_schedule_release(tap_schedule *schedule) {
    tap_arena_release(&schedule->arena);
    *schedule = (tap_schedule){0};
}
