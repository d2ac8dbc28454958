#include "remote/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "os/clock.h"
#include "os/file.h"
#include "remote/protocol.h"
#include "session/model.h"

enum { SECONDS_TO_START = 60, SECONDS_TO_LEAVE = 10 };

// Leaves `program` as it is unless there is a worker near the file at the absolute path `file`.
static tap_status look_near(const char *file, tap_arena *arena, const char **program) {
    static const char *const names[] = {"tensortap-worker", "../libexec/tensortap-worker",
                                        "../bin/tensortap-worker"};
    for (size_t i = 0; i < TAP_COUNT_OF(names) && !*program; i++) {
        const char *path = tap_path_beside(arena, file, names[i]);
        TAP_CHECK_ALLOC(path);
        *program = tap_file_exists(path) ? path : NULL;
    }
    return NULL;
}

tap_status tap_find_worker(const char *chosen, tap_arena *arena, const char **program) {
    chosen = chosen ? chosen : getenv("TENSORTAP_WORKER");
    *program = chosen && *chosen ? chosen : NULL;
    if (chosen) {
        return tap_arena_keep(arena, program);
    }
    char path[TAP_MAX_PATH];
    TAP_TRY(tap_library_path(path) ? look_near(path, arena, program) : NULL);
    return tap_program_path(path) ? look_near(path, arena, program) : NULL;
}

void tap_client_stop(tap_client *client) {
    tap_process_stop(&client->worker, SECONDS_TO_LEAVE);
}

static bool receive_handshake(const tap_stream *stream, tap_text *text) {
    tap_frame_header header;
    return !tap_stream_read(stream, &header, sizeof header) && header.kind == TAP_FRAME_HANDSHAKE &&
           header.size < sizeof text->chars && !tap_stream_read(stream, text->chars, header.size);
}

static tap_status start(tap_client *client) {
    tap_process *worker = &client->worker;
    TAP_TRY(tap_process_start((const char *[]){client->program, TAP_WORKER_FLAG, NULL}, worker));
    worker->stream.deadline = tap_now() + SECONDS_TO_START;
    const tap_text ours = tap_handshake();
    tap_text theirs = {0};
    TAP_REQUIRE(receive_handshake(&worker->stream, &theirs), "'%s' gave no handshake and %s",
                client->program, tap_process_stop(worker, 0).chars);
    TAP_REQUIRE(strcmp(theirs.chars, ours.chars) == 0, "'%s' is of %s, but this is %s",
                client->program, theirs.chars, ours.chars);
    return NULL;
}

static tap_status send_build(tap_connection *connection, const tap_build *build) {
    const tap_onnx_files *files = &build->model->source.files;
    const tap_build_message sent = {files->contents, build->options, build->taps};
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(files, &leases);
    status =
        status ? status : tap_send_message(connection, TAP_FRAME_BUILD, tap_build_schema, &sent);
    tap_end_leases(&leases);
    return status;
}

static tap_status add_event(tap_bytes payload, const tap_model *model, tap_arena *scratch,
                            tap_trace *trace) {
    tap_event_message got = {0};
    TAP_TRY(tap_deserialize(tap_event_schema, payload, scratch, &got));
    const tap_source **sources = TAP_NEW(scratch, const tap_source *, got.source_count);
    TAP_CHECK_ALLOC(sources);
    for (size_t i = 0; i < got.source_count; i++) {
        sources[i] = tap_model_node(model, got.sources[i]);
        TAP_REQUIRE(sources[i], "the worker names a node that the model lacks");
    }
    TAP_REQUIRE(got.event.name && got.event.tensor, "the worker sent an empty tap");
    got.event.layer.sources = sources;
    got.event.layer.source_count = got.source_count;
    return tap_trace_add(trace, &got.event);
}

static tap_status read_reply(tap_bytes payload, const tap_model *model, tap_outcome *outcome) {
    tap_reply_message got = {0};
    TAP_TRY(tap_deserialize(tap_reply_schema, payload, &outcome->outputs.arena, &got));
    TAP_TRY(tap_status_create(got.code, got.message ? got.message : "the worker failed"));
    const size_t count = tap_model_node_count(model);
    TAP_REQUIRE(got.outcome.target_failure ||
                    (got.placement_count == count && got.mend_count == count),
                "the worker's reply does not fit the model");
    got.outcome.outputs = outcome->outputs;
    got.outcome.taps = outcome->taps;
    got.outcome.builds = outcome->builds;
    *outcome = got.outcome;
    return NULL;
}

static tap_status receive_answer(tap_connection *connection, const tap_model *model,
                                 tap_outcome *outcome) {
    uint64_t kind = 0;
    tap_bytes payload;
    TAP_TRY(tap_receive_frame(connection, &kind, &payload));
    while (kind == TAP_FRAME_TAP || kind == TAP_FRAME_OUTPUT) {
        tap_arena scratch = {0};
        tap_status status = add_event(payload, model, &scratch,
                                      kind == TAP_FRAME_TAP ? &outcome->taps : &outcome->outputs);
        tap_arena_release(&scratch);
        TAP_TRY(status);
        TAP_TRY(tap_receive_frame(connection, &kind, &payload));
    }
    if (kind == TAP_FRAME_REPLY) {
        return read_reply(payload, model, outcome);
    }
    TAP_REQUIRE(kind == TAP_FRAME_DEATH, "the worker sent a frame of an unknown kind");
    outcome->target_failure = tap_arena_format(&outcome->outputs.arena, "the target's process %.*s",
                                               (int)payload.size, (const char *)payload.data);
    TAP_CHECK_ALLOC(outcome->target_failure);
    return NULL;
}

static tap_status exchange(tap_client *client, tap_connection *connection, const tap_build *build,
                           const tap_sample *sample, tap_outcome *outcome) {
    const bool is_new = !client->worker.id;
    TAP_TRY_IN(
        is_new ? start(client) : NULL,
        "set TENSORTAP_WORKER to this version's tensortap-worker, or to nothing to do without");
    client->worker.stream.deadline = 0;
    TAP_TRY(is_new ? send_build(connection, build) : NULL);
    TAP_TRY(tap_send_message(connection, TAP_FRAME_SAMPLE, tap_sample_schema, sample));
    client->worker.stream.deadline = tap_now() + client->time_limit;
    return receive_answer(connection, build->model, outcome);
}

tap_status tap_client_run(tap_client *client, const tap_build *build, const tap_sample *sample,
                          tap_outcome *outcome) {
    tap_connection connection = {&client->worker.stream};
    tap_status status = exchange(client, &connection, build, sample, outcome);
    tap_connection_release(&connection);
    if (connection.state == TAP_STREAM_OK) {
        return status;
    }
    tap_status_free(status);
    const tap_text ending = tap_process_stop(&client->worker, 0);
    if (connection.state == TAP_STREAM_CLOSED) {
        return tap_fail(TAP_IO_FAILED,
                        "the connection to '%s' was lost, and it %s; this says nothing about the "
                        "model, so try again",
                        client->program, ending.chars);
    }
    outcome->target_failure =
        tap_arena_format(&outcome->outputs.arena,
                         "the target was stopped at the time limit of %g s", client->time_limit);
    TAP_CHECK_ALLOC(outcome->target_failure);
    return NULL;
}
