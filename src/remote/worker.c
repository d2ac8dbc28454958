// A worker is two processes. The child reads the host's frames and runs the model. The parent
// passes the child's frames on, each only when it is whole, and so can tell of the child's death
// whenever that comes. It beats while the child works, and so learns if the host has gone.

#include "remote/worker.h"

#include <string.h>

#include "os/process.h"
#include "remote/protocol.h"
#include "remote/server.h"

enum { SECONDS_TO_LEAVE = 2, IDLE_MILLISECONDS = 60000 };

static tap_status send_text(tap_connection *out, tap_frame_kind kind, tap_text text) {
    return tap_send_plain_frame(out, kind, text.chars, strlen(text.chars));
}

static tap_status relay(tap_connection *in, tap_connection *out) {
    for (bool is_busy = false;;) {
        if (!tap_stream_await(in->stream, is_busy ? TAP_BEAT_MILLISECONDS : IDLE_MILLISECONDS)) {
            // adb outlives a host that was killed, and goes on taking the beats.
            if (tap_stream_has_ended(out->stream)) {
                return NULL;
            }
            TAP_TRY(is_busy ? tap_send_plain_frame(out, TAP_FRAME_BEAT, NULL, 0) : NULL);
            continue;
        }
        uint64_t kind = 0;
        tap_bytes payload;
        TAP_TRY(tap_receive_frame(in, &kind, &payload));
        TAP_TRY(tap_send_plain_frame(out, kind, payload.data, payload.size));
        is_busy = kind != TAP_FRAME_REPLY;
    }
}

static tap_status supervise(tap_process *child, const tap_stream *host) {
    tap_connection in = {&child->stream};
    tap_connection out = {host};
    tap_status status = send_text(&out, TAP_FRAME_HANDSHAKE, tap_handshake());
    status = status ? status : relay(&in, &out);
    tap_connection_release(&in);
    const bool has_died = in.state == TAP_STREAM_CLOSED;
    const tap_ending ending = tap_process_stop(child, has_died ? SECONDS_TO_LEAVE : 0);
    if (has_died) {
        tap_status_free(status);
        status =
            send_text(&out, ending.was_killed ? TAP_FRAME_KILLED : TAP_FRAME_CRASHED, ending.text);
    }
    tap_dismiss(&status, TAP_IO_FAILED); // the host has gone
    return status;
}

tap_status tap_worker_serve(int count, char **words) {
    tap_stream host;
    TAP_REQUIRE(count == 2 && strcmp(words[1], TAP_WORKER_FLAG) == 0 &&
                    tap_stream_take_standard(&host),
                "tensortap starts this program itself; run 'tensortap debug', or give --device");
    tap_process other;
    TAP_TRY(tap_process_fork(&host, &other));
    return other.id ? supervise(&other, &host) : tap_serve(&other.stream);
}
