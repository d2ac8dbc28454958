// A worker is two processes. The child reads the debugger's frames and runs the model. The parent
// passes the child's frames on, each only when it is whole, and so can tell of the child's death
// whenever that comes. It also ends a child that hangs once the debugger has gone.

#include "remote/worker.h"

#include <string.h>

#include "os/process.h"
#include "remote/protocol.h"
#include "session/model.h"

enum { SECONDS_TO_LEAVE = 2 };

typedef struct worker {
    tap_connection in;
    tap_connection out;
    tap_bytes build_frame; // a mapping, in which the model lies
    tap_arena arena;
    tap_onnx_contents contents;
    tap_model *model;
    tap_runner runner;
} worker;

static tap_status receive_build(worker *w) {
    tap_frame_header header;
    TAP_TRY(tap_receive_bytes(&w->in, &header, sizeof header));
    TAP_REQUIRE(header.kind == TAP_FRAME_BUILD, "the first frame is not a build");
    void *payload = NULL;
    TAP_TRY(tap_map_memory(header.size, &payload, &w->build_frame));
    TAP_TRY(tap_receive_bytes(&w->in, payload, header.size));
    tap_build_message build = {.options.size = sizeof(tap_options)};
    TAP_TRY(tap_deserialize(tap_build_schema, w->build_frame, &w->arena, &build));
    w->contents = build.model;
    w->runner.build = (tap_build){NULL, build.options, build.taps};
    return NULL;
}

static tap_status send_event(worker *w, tap_frame_kind kind, const tap_event *event) {
    tap_arena scratch = {0};
    const size_t count = event->layer.source_count;
    const tap_event_message sent = {*event, TAP_NEW(&scratch, size_t, count), count};
    TAP_CHECK_ALLOC(sent.sources);
    for (size_t i = 0; i < count; i++) {
        sent.sources[i] = event->layer.sources[i]->index;
    }
    tap_status status = tap_send_message(&w->out, kind, tap_event_schema, &sent);
    tap_arena_release(&scratch);
    return status;
}

static tap_status send_tap(void *user, const tap_event *event) {
    return send_event(user, TAP_FRAME_TAP, event);
}

static tap_status run(worker *w, tap_bytes request, tap_arena *scratch, tap_outcome *outcome) {
    tap_sample sample = {0};
    TAP_TRY(tap_deserialize(tap_sample_schema, request, scratch, &sample));
    if (!w->model) {
        TAP_TRY(tap_model_borrow(&w->contents, &w->model));
        w->runner.build.model = w->model;
    }
    TAP_TRY(tap_runner_run(&w->runner, &sample, (tap_sink){send_tap, w}, outcome));
    for (size_t i = 0; i < outcome->outputs.count; i++) {
        const tap_record *output = outcome->outputs.records[i];
        TAP_TRY(send_event(w, TAP_FRAME_OUTPUT,
                           &(tap_event){output->name, false, &output->tensor, output->layer}));
    }
    return NULL;
}

static tap_status answer_sample(worker *w) {
    uint64_t kind = 0;
    tap_bytes request;
    TAP_TRY(tap_receive_frame(&w->in, &kind, &request));
    TAP_REQUIRE(kind == TAP_FRAME_SAMPLE, "a frame after the build is not a sample");
    tap_arena scratch = {0};
    tap_reply_message reply = {.outcome.outputs.stays_in_memory = true};
    tap_status failure = run(w, request, &scratch, &reply.outcome);
    reply.code = tap_status_code(failure);
    reply.message = tap_status_message(failure);
    reply.placement_count = reply.mend_count = failure ? 0 : tap_model_node_count(w->model);
    tap_status status = tap_send_message(&w->out, TAP_FRAME_REPLY, tap_reply_schema, &reply);
    tap_status_free(failure);
    tap_outcome_release(&reply.outcome);
    tap_arena_release(&scratch);
    return status;
}

static tap_status serve(const tap_stream *debugger, const tap_stream *parent) {
    worker w = {{debugger}, {parent}};
    tap_status status = receive_build(&w);
    while (!status) {
        status = answer_sample(&w);
    }
    if (w.in.state == TAP_STREAM_CLOSED) {
        tap_dismiss(&status, TAP_IO_FAILED);
    }
    tap_runner_release(&w.runner);
    tap_model_free(w.model);
    tap_arena_release(&w.arena);
    tap_unmap_file(&w.build_frame);
    tap_connection_release(&w.in);
    return status;
}

static tap_status send_bytes(tap_connection *out, uint64_t kind, tap_bytes bytes) {
    tap_message_chunk whole = {bytes};
    return tap_send_frame(out, kind, &(tap_message){NULL, &whole, &whole, bytes.size});
}

static tap_status send_text(tap_connection *out, tap_frame_kind kind, tap_text text) {
    return send_bytes(out, kind, (tap_bytes){(const uint8_t *)text.chars, strlen(text.chars)});
}

static tap_status supervise(tap_process *child, tap_connection *out) {
    tap_connection in = {&child->stream};
    tap_status status = NULL;
    while (!status && tap_stream_await(&child->stream, out->stream)) {
        uint64_t kind = 0;
        tap_bytes payload;
        status = tap_receive_frame(&in, &kind, &payload);
        status = status ? status : send_bytes(out, kind, payload);
    }
    tap_connection_release(&in);
    const tap_text ending = tap_process_stop(child, SECONDS_TO_LEAVE);
    if (in.state == TAP_STREAM_CLOSED) {
        tap_status_free(status);
        status = send_text(out, TAP_FRAME_DEATH, ending);
    }
    tap_dismiss(&status, TAP_IO_FAILED); // the debugger has gone
    return status;
}

tap_status tap_worker_serve(int count, char **words) {
    tap_stream debugger;
    TAP_REQUIRE(count == 2 && strcmp(words[1], TAP_WORKER_FLAG) == 0 &&
                    tap_stream_take_standard(&debugger),
                "this program works for the debugger, which starts it; run 'tensortap debug'");
    tap_connection out = {&debugger};
    TAP_TRY(send_text(&out, TAP_FRAME_HANDSHAKE, tap_handshake()));
    tap_process other;
    TAP_TRY(tap_process_fork(&other));
    return other.id ? supervise(&other, &out) : serve(&debugger, &other.stream);
}
