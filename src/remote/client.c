#include "remote/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/qnn/runtime/library.h"
#include "os/fork.h"
#include "remote/opening.h"
#include "remote/replies.h"
#include "session/model.h"

enum { SECONDS_TO_LEAVE = 10 };

typedef struct client {
    tap_proxy base;
    const tap_model *model; // NULL if it only probes
    tap_options options;
    tap_client_settings settings;
    tap_link link;
    uint64_t generation; // of the process that opened the link
    tap_arena arena;     // lasts as long as the client
    tap_arena plan_arena;
    tap_arena call_arena;
    tap_machine_info machine;
} client;

// One request, from its sending to its reply.
typedef struct exchange {
    tap_sent_files files;
    tap_arena scratch; // for one frame
    bool has_started;
    size_t beats; // since then
    bool is_answered;
    tap_status failure; // the first of the observer's, or else the worker's
} exchange;

static tap_status answer_wants(client *c, tap_bytes payload, tap_arena *scratch) {
    const tap_observer *observer = &c->options.observer;
    const char *name = tap_arena_string(scratch, (const char *)payload.data, payload.size);
    TAP_CHECK_ALLOC(name);
    const uint8_t is_wanted = observer->wants && observer->wants(observer->user, name);
    return tap_send_plain_frame(&c->link.connection, TAP_FRAME_WANTS, &is_wanted, 1);
}

static tap_status take_tap(client *c, exchange *x, tap_bytes payload) {
    const tap_observer *observer = &c->options.observer;
    tap_event event;
    TAP_TRY(tap_read_event(c->model, payload, &x->scratch, &event));
    if (!x->failure && observer->on_tensor) {
        x->failure = observer->on_tensor(observer->user, &event);
    }
    return NULL;
}

static tap_status take_output(client *c, tap_bytes payload) {
    tap_graph *results = &c->base.results;
    tap_event event;
    TAP_TRY(tap_read_event(c->model, payload, &c->call_arena, &event));
    tap_value *value =
        tap_arena_copy(&c->call_arena, &(tap_value){*event.tensor, event.name}, sizeof *value);
    TAP_CHECK_ALLOC(value);
    TAP_APPEND(&c->call_arena, results->outputs, results->output_count, value);
    return NULL;
}

static tap_status take_plan(client *c, tap_bytes payload) {
    c->base.plan = (tap_plan_state){0};
    tap_arena_reset(&c->plan_arena);
    return tap_read_plan(c->model, payload, &c->plan_arena, &c->base.plan);
}

static tap_status take_reply(client *c, exchange *x, tap_bytes payload) {
    tap_reply_message reply = {0};
    TAP_TRY(tap_deserialize(tap_reply_schema, payload, &x->scratch, &reply));
    x->is_answered = true;
    if (!x->failure) {
        x->failure = tap_status_create(reply.code, reply.message ? reply.message : "");
    }
    if (reply.machine.size == sizeof c->machine) {
        memcpy(&c->machine, reply.machine.data, sizeof c->machine);
    }
    return c->model ? tap_read_state(c->model, &reply, &c->call_arena, &c->base.state) : NULL;
}

static tap_status break_down(const client *c, tap_status how) {
    if (c->settings.has_broken_down) {
        *c->settings.has_broken_down = true;
    }
    return how;
}

static tap_status take_death(const client *c, uint64_t kind, tap_bytes how) {
    if (kind == TAP_FRAME_KILLED && c->link.is_device) {
        return tap_fail(TAP_DEVICE_FAILED,
                        "the worker on %s %.*s, as when a device runs out of memory; close other "
                        "programs there, or use a smaller model",
                        c->link.name, (int)how.size, (const char *)how.data);
    }
    return break_down(c, tap_fail(TAP_BACKEND_FAILED, "the target's process %.*s", (int)how.size,
                                  (const char *)how.data));
}

// The limit counts beats, so neither a slow link nor a dead one can pass for a slow model.
static tap_status take_beat(const client *c, exchange *x) {
    const double limit = c->settings.time_limit;
    x->beats += x->has_started;
    return limit > 0 && (double)x->beats * TAP_BEAT_MILLISECONDS >= 1e3 * limit
               ? break_down(c, tap_fail(TAP_BACKEND_FAILED,
                                        "the target was stopped at the time limit of %g s", limit))
               : NULL;
}

static tap_status take_frame(client *c, exchange *x) {
    uint64_t kind = 0;
    tap_bytes payload;
    tap_arena_reset(&x->scratch);
    TAP_TRY(tap_receive_frame(&c->link.connection, &kind, &payload));
    const bool is_about_model =
        kind == TAP_FRAME_TAP || kind == TAP_FRAME_OUTPUT || kind == TAP_FRAME_PLAN;
    switch (is_about_model && !c->model ? 0 : kind) {
    case TAP_FRAME_MISSING:
        return tap_send_missing(&c->link, x->files, payload);
    case TAP_FRAME_STARTED:
        x->has_started = true;
        return NULL;
    case TAP_FRAME_BEAT:
        return take_beat(c, x);
    case TAP_FRAME_WANTS:
        return answer_wants(c, payload, &x->scratch);
    case TAP_FRAME_TAP:
        return take_tap(c, x, payload);
    case TAP_FRAME_OUTPUT:
        return take_output(c, payload);
    case TAP_FRAME_PLAN:
        return take_plan(c, payload);
    case TAP_FRAME_REPLY:
        return take_reply(c, x, payload);
    case TAP_FRAME_CRASHED:
    case TAP_FRAME_KILLED:
        return take_death(c, kind, payload);
    default:
        return tap_fail(TAP_INVALID, "the worker sent a frame of an unknown kind");
    }
}

// `status` is that of sending the request. The link stays open only if the request is answered.
static tap_status await_reply(client *c, tap_sent_files files, tap_status status) {
    exchange x = {files};
    // The feeds may have been the last outputs, which are needed no more.
    tap_arena_reset(&c->call_arena);
    c->base.results = (tap_graph){0};
    c->base.state.call.timing_count = 0;
    while (!status && !x.is_answered) {
        status = take_frame(c, &x);
    }
    tap_arena_release(&x.scratch);
    if (!status) {
        return x.failure;
    }
    tap_status_free(x.failure);
    status = tap_link_explain(&c->link, status);
    tap_link_close(&c->link, 0);
    return status;
}

static tap_link_need need_of(const client *c) {
    if (!c->model) {
        return TAP_NEEDS_WHAT_THERE_IS;
    }
    const char *backend = c->options.backend;
    const bool is_qnn =
        backend ? strcmp(backend, "qnn") == 0 : tap_model_compilation(c->model) != NULL;
    return is_qnn ? TAP_NEEDS_NPU : TAP_NEEDS_CPU;
}

// A device that was sent no libraries has looked for its own.
static bool lacks_libraries(const client *c, const char *message) {
    return c->link.is_device && !c->link.libraries.folder &&
           strncmp(message, TAP_QNN_NOT_LOADED, strlen(TAP_QNN_NOT_LOADED)) == 0;
}

static tap_status open_session(client *c, tap_arena *scratch) {
    TAP_TRY(c->options.device ? tap_link_open_device(&c->options, need_of(c), &c->link)
                              : tap_link_open_here(c->settings.program, &c->link));
    tap_open_message message = {.options = c->options,
                                .admits_any_value = c->settings.admits_any_value};
    TAP_TRY(tap_describe_opening(c->model, &c->link, scratch, &message));
    tap_status status = await_reply(
        c, message.files,
        tap_send_message(&c->link.connection, TAP_FRAME_OPEN, tap_open_schema, &message));
    if (lacks_libraries(c, tap_status_message(status))) {
        tap_status_free(status);
        return tap_fail_without_libraries(&c->link.platform);
    }
    return status;
}

// A forked child leaves its parent's worker alone.
static void leave_inherited_link(client *c) {
    if (c->generation != tap_process_generation()) {
        tap_process_abandon(&c->link.process);
        tap_link_close(&c->link, 0);
        c->generation = tap_process_generation();
    }
}

static tap_status ensure_link(client *c) {
    leave_inherited_link(c);
    if (c->link.process.id) {
        return NULL;
    }
    // The feeds of the call that follows may lie in the arena of the last.
    const tap_arena last_call = c->call_arena;
    c->call_arena = (tap_arena){0};
    tap_arena scratch = {0};
    tap_status status = open_session(c, &scratch);
    tap_arena_release(&scratch);
    tap_arena_release(&c->call_arena);
    c->call_arena = last_call;
    if (status) {
        tap_link_close(&c->link, SECONDS_TO_LEAVE);
    }
    return status;
}

static tap_status call(tap_proxy *proxy, bool only_prepares, const tap_feed *feeds, size_t count) {
    client *c = (client *)proxy;
    TAP_TRY(ensure_link(c));
    const tap_call_message message = {only_prepares, feeds, count};
    TAP_TRY(await_reply(
        c, (tap_sent_files){0},
        tap_send_message(&c->link.connection, TAP_FRAME_CALL, tap_call_schema, &message)));
    TAP_REQUIRE(only_prepares || proxy->results.output_count == tap_model_output_count(c->model),
                "the worker's outputs are not the model's");
    return NULL;
}

static void release(client *c) {
    leave_inherited_link(c);
    tap_link_close(&c->link, SECONDS_TO_LEAVE);
    tap_arena_release(&c->arena);
    tap_arena_release(&c->plan_arena);
    tap_arena_release(&c->call_arena);
}

static void close_client(tap_proxy *proxy) {
    release((client *)proxy);
    free(proxy);
}

// What the options point to need not outlive this call, but a new worker will need it.
static tap_status keep_options(client *c, const tap_options *options) {
    const tap_message message = tap_serialize(tap_options_schema, options, &c->arena);
    tap_bytes bytes;
    TAP_TRY(tap_message_flatten(&message, &bytes));
    c->options =
        (tap_options){sizeof *options, .observer = options->observer, .device = options->device,
                      .transfer_observer = options->transfer_observer};
    TAP_TRY(tap_deserialize(tap_options_schema, bytes, &c->arena, &c->options));
    TAP_TRY(tap_arena_keep(&c->arena, &c->options.device));
    return tap_arena_keep(&c->arena, &c->settings.program);
}

tap_status tap_client_create(const tap_model *model, const tap_options *options,
                             const tap_client_settings *settings, tap_session **session) {
    client *made = malloc(sizeof *made);
    TAP_CHECK_ALLOC(made);
    *made = (client){{call, close_client}, model, .settings = *settings};
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&model->source.files, &leases);
    status = status ? status : keep_options(made, options);
    status = status ? status : ensure_link(made);
    tap_end_leases(&leases);
    status =
        status ? status : tap_session_create_proxied(model, &made->options, &made->base, session);
    if (status) {
        close_client(&made->base);
    }
    return status;
}

tap_status tap_client_probe(const tap_options *options, tap_machine_info *info) {
    client c = {.options = *options};
    tap_status status = ensure_link(&c);
    *info = c.machine;
    snprintf(info->soc, sizeof info->soc, "%s", c.link.platform.soc);
    snprintf(info->platform, sizeof info->platform, "%s %s", c.link.platform.system,
             c.link.platform.processor);
    if (lacks_libraries(&c, info->qnn_failure)) {
        tap_status missing = tap_fail_without_libraries(&c.link.platform);
        snprintf(info->qnn_failure, sizeof info->qnn_failure, "%s", tap_status_message(missing));
        tap_status_free(missing);
    }
    release(&c);
    return status;
}
