#include "remote/server.h"

#include <string.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/memory.h"
#include "remote/store.h"
#include "session/internal.h"
#include "session/model.h"

typedef struct server {
    tap_connection connection;
    tap_arena arena;
    tap_arena scratch; // for one request
    tap_open_message opening;
    tap_onnx_contents contents;
    tap_map choices; // by name
    tap_model *model;
    tap_session *session;
    uint64_t plan_hash; // of the last that was sent
    size_t base_bytes;
} server;

static tap_status ask(server *s, const char *name, tap_choice **choice) {
    uint64_t kind = 0;
    tap_bytes answer;
    TAP_TRY(tap_send_plain_frame(&s->connection, TAP_FRAME_WANTS, name, strlen(name)));
    TAP_TRY(tap_receive_frame(&s->connection, &kind, &answer));
    TAP_REQUIRE(kind == TAP_FRAME_WANTS && answer.size == 1, "the host did not answer");
    TAP_TRY(tap_arena_keep(&s->arena, &name));
    *choice = tap_arena_copy(&s->arena, &(tap_choice){name, *answer.data}, sizeof **choice);
    TAP_CHECK_ALLOC(*choice);
    return tap_map_put_name(&s->choices, &s->arena, name, *choice);
}

// If the host has gone, the next frame that is sent to it fails too.
static bool wants(void *user, const char *name) {
    server *s = user;
    tap_choice *choice = tap_map_get_name(&s->choices, name);
    tap_status_free(choice ? NULL : ask(s, name, &choice));
    return choice && choice->is_wanted;
}

static tap_status describe_layer(const tap_layer *layer, tap_arena *arena,
                                 tap_layer_message *sent) {
    *sent = (tap_layer_message){*layer, TAP_NEW(arena, size_t, layer->source_count),
                                layer->source_count};
    TAP_CHECK_ALLOC(sent->sources);
    for (size_t i = 0; i < layer->source_count; i++) {
        sent->sources[i] = layer->sources[i]->index;
    }
    return NULL;
}

static tap_status send_event(server *s, tap_frame_kind kind, const tap_event *event) {
    tap_arena scratch = {0};
    tap_event_message sent = {*event};
    tap_status status = describe_layer(&event->layer, &scratch, &sent.layer);
    status = status ? status : tap_send_message(&s->connection, kind, tap_event_schema, &sent);
    tap_arena_release(&scratch);
    return status;
}

static tap_status send_tap(void *user, const tap_event *event) {
    return send_event(user, TAP_FRAME_TAP, event);
}

static tap_status send_plan(server *s) {
    const size_t count = tap_model_node_count(s->model);
    tap_plan_state plan = {TAP_NEW(&s->scratch, tap_placement, count),
                           TAP_NEW(&s->scratch, const char *, count), NULL, count, count};
    TAP_CHECK_ALLOC(plan.placements && plan.mends);
    for (size_t i = 0; i < count; i++) {
        plan.placements[i] = tap_session_placement(s->session, i);
        plan.mends[i] = tap_session_mend(s->session, i);
    }
    for (const tap_rewrite *each; (each = tap_session_rewrite(s->session, plan.rewrite_count));) {
        TAP_APPEND(&s->scratch, plan.rewrites, plan.rewrite_count, *each);
    }
    const tap_message message = tap_serialize(tap_plan_schema, &plan, &s->scratch);
    tap_bytes bytes;
    TAP_TRY(tap_message_flatten(&message, &bytes));
    const uint64_t last = s->plan_hash;
    s->plan_hash = tap_hash(bytes.data, bytes.size);
    return s->plan_hash == last
               ? NULL
               : tap_send_plain_frame(&s->connection, TAP_FRAME_PLAN, bytes.data, bytes.size);
}

static tap_status describe_session(server *s, tap_reply_message *reply) {
    reply->state =
        (tap_call_state){*tap_session_describe(s->session), *tap_session_checks(s->session),
                         *tap_session_last_call(s->session)};
    tap_call_info *call = &reply->state.call;
    call->base_bytes = s->base_bytes;
    reply->timing_count = call->timing_count;
    reply->timings = TAP_NEW(&s->scratch, tap_timing_message, call->timing_count);
    TAP_CHECK_ALLOC(reply->timings);
    for (size_t i = 0; i < call->timing_count; i++) {
        reply->timings[i].timing = call->timings[i];
        TAP_TRY(describe_layer(&call->timings[i].layer, &s->scratch, &reply->timings[i].layer));
    }
    return send_plan(s);
}

// Consumes `failure`. `load_seconds` count as part of the session's last call.
static tap_status send_reply(server *s, tap_status failure, double load_seconds,
                             tap_bytes machine) {
    tap_reply_message reply = {tap_status_code(failure), tap_status_message(failure),
                               .machine = machine};
    tap_status status = s->session ? describe_session(s, &reply) : NULL;
    reply.state.call.seconds += load_seconds;
    status = status ? status
                    : tap_send_message(&s->connection, TAP_FRAME_REPLY, tap_reply_schema, &reply);
    tap_status_free(failure);
    return status;
}

static tap_status load_model(server *s) {
    const tap_open_message *opening = &s->opening;
    const tap_sent_file *files = opening->files.at;
    tap_onnx_contents *contents = &s->contents;
    *contents = (tap_onnx_contents){files->bytes, .borrowed = opening->borrowed,
                                    .borrowed_count = opening->borrowed_count};
    for (size_t i = 1; i < opening->model_file_count; i++) {
        const tap_external_file file = {files[i].name, files[i].bytes};
        TAP_APPEND(&s->arena, contents->external, contents->external_count, file);
    }
    return tap_model_borrow(contents, &s->model);
}

static tap_status open_session(server *s) {
    tap_open_message *opening = &s->opening;
    for (size_t i = 0; i < opening->choice_count; i++) {
        tap_choice *choice = &opening->choices[i];
        TAP_TRY(tap_map_put_name(&s->choices, &s->arena, choice->name, choice));
    }
    tap_observer *observer = &opening->options.observer;
    *observer = (tap_observer){s, opening->has_taps ? send_tap : NULL,
                               opening->chooses_taps ? wants : NULL, NULL, observer->skips_helpers};
    TAP_TRY(tap_session_create(s->model, &opening->options, &s->session));
    if (opening->admits_any_value && !tap_session_checks(s->session)->is_on) {
        tap_session_admit_any_value(s->session);
    }
    return NULL;
}

static tap_status answer_open(server *s, tap_bytes request) {
    tap_open_message *opening = &s->opening;
    tap_options *options = &opening->options;
    options->size = sizeof *options;
    TAP_TRY(tap_deserialize(tap_open_schema, request, &s->arena, opening));
    if (opening->files.count > opening->model_file_count) {
        options->qnn_path = tap_absolute_path(&s->arena, options->qnn_path);
        TAP_CHECK_ALLOC(options->qnn_path);
    }
    tap_status failure = NULL;
    tap_status status = tap_receive_files(&s->connection, opening->files, &s->scratch, &failure);
    status = status ? status : tap_send_plain_frame(&s->connection, TAP_FRAME_STARTED, NULL, 0);
    if (status) {
        tap_status_free(failure);
        return status;
    }
    if (!opening->model_file_count) {
        tap_machine_info machine = {sizeof machine};
        failure = failure ? failure : tap_machine_probe(options, &machine);
        return send_reply(s, failure, 0, (tap_bytes){(const uint8_t *)&machine, sizeof machine});
    }
    tap_forget_peak();
    s->base_bytes = tap_resident_bytes(false);
    const double began = tap_now();
    failure = failure ? failure : load_model(s);
    const double load_seconds = tap_now() - began;
    return send_reply(s, failure ? failure : open_session(s), load_seconds, (tap_bytes){0});
}

static tap_status run(server *s, const tap_call_message *call) {
    if (call->only_prepares) {
        return tap_session_prepare(s->session, call->feeds, call->feed_count);
    }
    TAP_TRY(tap_session_run(s->session, call->feeds, call->feed_count));
    for (size_t i = 0; i < tap_model_output_count(s->model); i++) {
        const tap_event output = {tap_model_output(s->model, i)->name,
                                  false,
                                  tap_session_output(s->session, i),
                                  {"", "", ""}};
        TAP_TRY(send_event(s, TAP_FRAME_OUTPUT, &output));
    }
    return NULL;
}

static tap_status answer(server *s) {
    uint64_t kind = 0;
    tap_bytes request;
    tap_arena_reset(&s->scratch);
    TAP_TRY(tap_receive_frame(&s->connection, &kind, &request));
    if (kind == TAP_FRAME_OPEN && !s->opening.options.size) {
        TAP_TRY(tap_send_plain_frame(&s->connection, TAP_FRAME_BEAT, NULL, 0));
        return answer_open(s, request);
    }
    TAP_REQUIRE(kind == TAP_FRAME_CALL && s->session, "the host's frames are out of order");
    TAP_TRY(tap_send_plain_frame(&s->connection, TAP_FRAME_STARTED, NULL, 0));
    tap_call_message call = {0};
    tap_status failure = tap_deserialize(tap_call_schema, request, &s->scratch, &call);
    return send_reply(s, failure ? failure : run(s, &call), 0, (tap_bytes){0});
}

tap_status tap_serve(const tap_stream *stream) {
    server s = {{stream}};
    tap_status status = NULL;
    while (!status) {
        status = answer(&s);
    }
    if (s.connection.state == TAP_STREAM_CLOSED) {
        tap_dismiss(&status, TAP_IO_FAILED);
    }
    tap_session_free(s.session);
    tap_model_free(s.model);
    tap_release_files(s.opening.files);
    tap_arena_release(&s.scratch);
    tap_arena_release(&s.arena);
    tap_connection_release(&s.connection);
    return status;
}
