#include "debug/target/passes.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "debug/target/runner.h"

// The tensors of one name, of which a Loop's body makes many.
typedef struct occurrences {
    size_t bytes;
    size_t *places; // in the host's run
    size_t count;
    size_t merged;
} occurrences;

static tap_status note(void *user, const tap_event *event) {
    tap_pass_plan *pass_plan = user;
    tap_arena *arena = &pass_plan->arena;
    occurrences *seen = tap_map_get_name(&pass_plan->by_name, event->name);
    if (!seen) {
        const char *name = event->name;
        seen = TAP_NEW(arena, occurrences, 1);
        TAP_CHECK_ALLOC(seen);
        TAP_TRY(tap_arena_keep(arena, &name));
        TAP_TRY(tap_map_put_name(&pass_plan->by_name, arena, name, seen));
        TAP_APPEND(arena, pass_plan->names, pass_plan->name_count, name);
    }
    seen->bytes += tap_tensor_bytes(event->tensor);
    TAP_APPEND(arena, seen->places, seen->count, pass_plan->event_count);
    pass_plan->event_count++;
    return NULL;
}

static tap_status measure_on_host(const tap_build *build, const tap_sample *sample,
                                  tap_pass_plan *pass_plan) {
    // Only the reference produces the tensors that others fold into constants.
    const char *backend = build->options.backend;
    const bool is_reference = backend && strcmp(backend, "reference") == 0;
    tap_runner host = {*build};
    host.build.options = (tap_options){.size = sizeof(tap_options),
                                       .backend = is_reference ? backend : "cpu",
                                       .threads = build->options.threads,
                                       .no_fusion = true};
    tap_outcome outcome = {0};
    tap_status status = tap_runner_run(&host, sample, (tap_sink){note, pass_plan}, &outcome);
    tap_outcome_release(&outcome);
    tap_runner_release(&host);
    return status;
}

tap_status tap_plan_taps(const tap_build *build, const tap_sample *sample, size_t max_memory,
                         tap_pass_plan *pass_plan) {
    tap_arena *arena = &pass_plan->arena;
    for (size_t i = 0; i < build->taps.count; i++) {
        TAP_APPEND(arena, pass_plan->names, pass_plan->name_count, build->taps.names[i]);
    }
    TAP_TRY(measure_on_host(build, sample, pass_plan));
    size_t first = build->taps.count;
    size_t bytes = 0;
    for (size_t i = first; i < pass_plan->name_count; i++) {
        const occurrences *seen = tap_map_get_name(&pass_plan->by_name, pass_plan->names[i]);
        if (bytes && bytes + seen->bytes > max_memory) {
            const tap_taps full = {false, pass_plan->names + first, i - first};
            TAP_APPEND(arena, pass_plan->passes, pass_plan->pass_count, full);
            first = i;
            bytes = 0;
        }
        bytes += seen->bytes;
    }
    // This also takes what only the target produces, as in the other branch of an If.
    const tap_taps rest = {true, pass_plan->names, first};
    TAP_APPEND(arena, pass_plan->passes, pass_plan->pass_count, rest);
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

tap_status tap_merge_tap_passes(tap_pass_plan *pass_plan, tap_trace *trace) {
    placed_record *placed = TAP_NEW(&pass_plan->arena, placed_record, trace->count);
    TAP_CHECK_ALLOC(placed);
    size_t place = 0; // a record that the host did not produce follows the one before it
    for (size_t i = 0; i < trace->count; i++) {
        occurrences *seen = tap_map_get_name(&pass_plan->by_name, trace->records[i]->name);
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

void tap_pass_plan_release(tap_pass_plan *pass_plan) {
    tap_arena_release(&pass_plan->arena);
    *pass_plan = (tap_pass_plan){0};
}
