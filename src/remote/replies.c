#include "remote/replies.h"

#include "base/numbers.h"
#include "session/model.h"

#define REQUIRE_SOUND(condition) TAP_REQUIRE(condition, "the worker's reply does not fit the model")

static tap_status keep(const tap_model *model, const char **string) {
    REQUIRE_SOUND(*string);
    return tap_intern(model->strings, string);
}

static tap_status read_layer(const tap_model *model, const tap_layer_message *got, tap_arena *arena,
                             tap_layer *layer) {
    const tap_source **sources = TAP_NEW(arena, const tap_source *, got->source_count);
    TAP_CHECK_ALLOC(sources);
    for (size_t i = 0; i < got->source_count; i++) {
        sources[i] = tap_model_node(model, got->sources[i]);
        REQUIRE_SOUND(sources[i]);
    }
    *layer = got->layer;
    layer->sources = sources;
    layer->source_count = got->source_count;
    TAP_TRY(keep(model, &layer->name));
    TAP_TRY(keep(model, &layer->op));
    TAP_TRY(keep(model, &layer->backend));
    return tap_intern(model->strings, &layer->lowering);
}

tap_status tap_read_event(const tap_model *model, tap_bytes payload, tap_arena *arena,
                          tap_event *event) {
    tap_event_message got = {0};
    TAP_TRY(tap_deserialize(tap_event_schema, payload, arena, &got));
    *event = got.event;
    REQUIRE_SOUND(event->tensor);
    TAP_TRY(keep(model, &event->name));
    return read_layer(model, &got.layer, arena, &event->layer);
}

tap_status tap_read_plan(const tap_model *model, tap_bytes payload, tap_arena *arena,
                         tap_plan_state *plan) {
    tap_plan_state got = {0};
    TAP_TRY(tap_deserialize(tap_plan_schema, payload, arena, &got));
    const size_t count = tap_model_node_count(model);
    REQUIRE_SOUND(got.placement_count == count && got.mend_count == count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE_SOUND(got.placements[i].backend && got.placements[i].reason);
        TAP_TRY(tap_intern(model->strings, &got.mends[i]));
    }
    for (size_t i = 0; i < got.rewrite_count; i++) {
        REQUIRE_SOUND(got.rewrites[i].name);
    }
    *plan = got;
    return NULL;
}

static bool has_rank(const tap_shape *shape) {
    return shape->rank >= -1 && shape->rank <= TAP_MAX_RANK;
}

tap_status tap_read_state(const tap_model *model, const tap_reply_message *reply, tap_arena *arena,
                          tap_call_state *state) {
    tap_call_state got = reply->state;
    if (!got.info.backend) {
        return NULL;
    }
    TAP_TRY(keep(model, &got.info.backend));
    TAP_TRY(keep(model, &got.info.isa));
    TAP_TRY(tap_intern(model->strings, &got.info.soc));
    TAP_TRY(tap_intern(model->strings, &got.call.notice));
    tap_timing *timings = TAP_NEW(arena, tap_timing, reply->timing_count);
    TAP_CHECK_ALLOC(timings);
    for (size_t i = 0; i < reply->timing_count; i++) {
        tap_timing *each = &timings[i];
        *each = reply->timings[i].timing;
        REQUIRE_SOUND(has_rank(&each->inputs[0]) && has_rank(&each->inputs[1]) &&
                      has_rank(&each->output));
        TAP_TRY(keep(model, &each->kernel));
        TAP_TRY(read_layer(model, &reply->timings[i].layer, arena, &each->layer));
    }
    got.call.timings = timings;
    got.call.timing_count = reply->timing_count;
    *state = got;
    return NULL;
}
