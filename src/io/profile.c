#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/numbers.h"
#include "io/text.h"
#include "os/transaction.h"
#include "tensortap/tools.h"

// A timing's strings live as long as the model, so their addresses identify a row.
typedef struct row {
    const char *identity[4];
    tap_timing sum;
} row;

struct tap_profile {
    tap_arena arena;
    row **rows; // in the order in which they first ran
    size_t count;
    tap_map by_identity;
    size_t runs;
    double seconds;
    tap_arena summary_arena;
    tap_profile_summary summary;
};

tap_status tap_profile_create(tap_profile **profile) {
    *profile = calloc(1, sizeof **profile);
    TAP_CHECK_ALLOC(*profile);
    return NULL;
}

void tap_profile_free(tap_profile *profile) {
    if (profile) {
        tap_arena_release(&profile->arena);
        tap_arena_release(&profile->summary_arena);
        free(profile);
    }
}

static tap_status add_timing(tap_profile *p, const tap_timing *timing) {
    const tap_layer *layer = &timing->layer;
    const row wanted = {{layer->name, layer->op, layer->backend, timing->kernel}, *timing};
    row *found = tap_map_get(&p->by_identity, &wanted, sizeof wanted.identity);
    if (found) {
        found->sum.seconds += timing->seconds;
        found->sum.flops += timing->flops;
        return NULL;
    }
    row *made = tap_arena_copy(&p->arena, &wanted, sizeof wanted);
    TAP_CHECK_ALLOC(made);
    made->sum.layer.sources =
        tap_arena_copy(&p->arena, layer->sources, layer->source_count * sizeof(const tap_source *));
    TAP_CHECK_ALLOC(made->sum.layer.sources);
    TAP_APPEND(&p->arena, p->rows, p->count, made);
    return tap_map_put(&p->by_identity, &p->arena, made, sizeof made->identity, made);
}

tap_status tap_profile_add(tap_profile *profile, tap_session *session) {
    const tap_call_info *call = tap_session_last_call(session);
    for (size_t i = 0; i < call->timing_count; i++) {
        TAP_TRY(add_timing(profile, &call->timings[i]));
    }
    profile->runs++;
    profile->seconds += call->seconds;
    return NULL;
}

static tap_timing mean_of(const tap_profile *p, size_t index) {
    tap_timing mean = p->rows[index]->sum;
    mean.seconds /= (double)p->runs;
    mean.flops /= (double)p->runs;
    return mean;
}

static int slowest_first(const void *a, const void *b) {
    const double difference = ((const tap_timing *)b)->seconds - ((const tap_timing *)a)->seconds;
    return (difference > 0) - (difference < 0);
}

tap_status tap_profile_summarize(tap_profile *profile, const tap_profile_summary **summary) {
    TAP_REQUIRE(profile->runs, "the profile has no runs; add one first");
    tap_arena_reset(&profile->summary_arena);
    tap_timing *rows = TAP_NEW(&profile->summary_arena, tap_timing, profile->count);
    TAP_CHECK_ALLOC(rows);
    tap_profile_summary *made = &profile->summary;
    const double seconds = profile->seconds / (double)profile->runs;
    *made = (tap_profile_summary){profile->runs, seconds, 0, seconds, 0, rows, profile->count};
    for (size_t i = 0; i < profile->count; i++) {
        rows[i] = mean_of(profile, i);
        made->npu_seconds += strcmp(rows[i].layer.backend, "qnn") == 0 ? rows[i].seconds : 0;
        made->other_seconds = fmax(made->other_seconds - rows[i].seconds, 0);
        made->flops += rows[i].flops;
    }
    qsort(rows, profile->count, sizeof *rows, slowest_first);
    *summary = made;
    return NULL;
}

static json_t *json_dims(const tap_shape *shape) {
    json_t *dims = shape->rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < shape->rank; axis++) {
        json_array_append_new(dims, json_integer(shape->dims[axis]));
    }
    return dims;
}

static json_t *json_row(const tap_timing *r) {
    const tap_layer *layer = &r->layer;
    json_t *with = json_array();
    for (size_t i = 0; i < layer->source_count; i++) {
        if (strcmp(layer->sources[i]->name, layer->name) != 0) {
            json_array_append_new(with, tap_json_text(layer->sources[i]->name));
        }
    }
    json_t *inputs = json_array();
    for (size_t i = 0; i < TAP_COUNT_OF(r->inputs) && r->inputs[i].rank >= 0; i++) {
        json_array_append_new(inputs, json_dims(&r->inputs[i]));
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:f, s:f, s:o, s:o, s:o}", "node",
                     tap_json_text(layer->name), "op", tap_json_text(layer->op), "backend",
                     tap_json_text(layer->backend), "kernel", tap_json_text(r->kernel), "ms",
                     1e3 * r->seconds, "gflops", r->seconds > 0 ? r->flops / r->seconds / 1e9 : 0,
                     "with", with, "input_shapes", inputs, "output_shape", json_dims(&r->output));
}

// Consumes the document.
static tap_status format(json_t *document, char **text) {
    *text = json_dumps(document, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    json_decref(document);
    TAP_CHECK_ALLOC(*text);
    return NULL;
}

tap_status tap_profile_json(tap_profile *profile, char **text) {
    const tap_profile_summary *s = NULL;
    TAP_TRY(tap_profile_summarize(profile, &s));
    json_t *rows = json_array();
    for (size_t i = 0; i < s->row_count; i++) {
        json_array_append_new(rows, json_row(&s->rows[i]));
    }
    return format(json_pack("{s:f, s:f, s:f, s:f, s:f, s:o}", "mean_ms", 1e3 * s->seconds, "npu_ms",
                            1e3 * s->npu_seconds, "outside_npu_ms",
                            1e3 * (s->seconds - s->npu_seconds), "other_ms", 1e3 * s->other_seconds,
                            "gflop", s->flops / 1e9, "profile", rows),
                  text);
}

enum { WHOLE_RUN = 1, ON_CPU, ON_NPU };

static json_t *json_track(int track, const char *name) {
    return json_pack("{s:s, s:s, s:i, s:i, s:{s:s}}", "name", "thread_name", "ph", "M", "pid", 1,
                     "tid", track, "args", "name", name);
}

// The format counts microseconds, and Perfetto rounds them to nanoseconds. Slices that were
// rounded apart could overlap.
static json_t *json_slice(int track, const char *name, double start, double end, json_t *details) {
    const double first = rint(1e9 * start);
    return json_pack("{s:o, s:s, s:i, s:i, s:f, s:f, s:o}", "name", tap_json_text(name), "ph", "X",
                     "pid", 1, "tid", track, "ts", first / 1e3, "dur",
                     fmax(rint(1e9 * end) - first - 1, 0) / 1e3, "args", details);
}

tap_status tap_profile_save_trace(tap_profile *profile, const char *path) {
    const tap_profile_summary *s = NULL;
    TAP_TRY(tap_profile_summarize(profile, &s));
    json_t *events = json_pack("[o, o, o, o]", json_track(WHOLE_RUN, "run"),
                               json_track(ON_CPU, "CPU"), json_track(ON_NPU, "NPU"),
                               json_slice(WHOLE_RUN, "mean run", 0, s->seconds,
                                          json_pack("{s:I}", "runs", (json_int_t)s->runs)));
    double start = 0;
    for (size_t i = 0; i < profile->count; i++) {
        const tap_timing mean = mean_of(profile, i);
        const int track = strcmp(mean.layer.backend, "qnn") == 0 ? ON_NPU : ON_CPU;
        json_array_append_new(events, json_slice(track, mean.layer.name, start,
                                                 start + mean.seconds, json_row(&mean)));
        start += mean.seconds;
    }
    char *text = NULL;
    TAP_TRY(format(json_pack("{s:o, s:s}", "traceEvents", events, "displayTimeUnit", "ms"), &text));
    const tap_bytes bytes = {(const uint8_t *)text, strlen(text)};
    tap_status status = tap_replace_files(&(tap_new_file){path, &bytes, 1}, 1);
    free(text);
    return status;
}
