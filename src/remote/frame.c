#include "remote/frame.h"

#include <string.h>

static tap_status note(tap_connection *connection, tap_stream_result result) {
    connection->state = result;
    return result ? tap_fail(TAP_IO_FAILED, "the connection %s",
                             result == TAP_STREAM_CLOSED ? "was lost" : "timed out")
                  : NULL;
}

tap_status tap_send_bytes(tap_connection *connection, const void *bytes, size_t size) {
    return note(connection, tap_stream_write(connection->stream, bytes, size));
}

// Small chunks are gathered, to save system calls. Large ones are sent from where they lie.
tap_status tap_send_frame(tap_connection *connection, uint64_t kind, const tap_message *payload) {
    TAP_CHECK_ALLOC(!payload->has_failed);
    uint8_t gathered[16 << 10];
    size_t used = sizeof(tap_frame_header);
    memcpy(gathered, &(tap_frame_header){kind, payload->size}, used);
    for (const tap_message_chunk *chunk = payload->first; chunk; chunk = chunk->next) {
        const tap_bytes bytes = chunk->bytes;
        if (bytes.size <= sizeof gathered - used) {
            memcpy(gathered + used, bytes.data, bytes.size);
            used += bytes.size;
            continue;
        }
        TAP_TRY(tap_send_bytes(connection, gathered, used));
        TAP_TRY(tap_send_bytes(connection, bytes.data, bytes.size));
        used = 0;
    }
    return tap_send_bytes(connection, gathered, used);
}

tap_status tap_send_plain_frame(tap_connection *connection, uint64_t kind, const void *payload,
                                size_t size) {
    tap_message_chunk whole = {{payload, size}};
    return tap_send_frame(connection, kind,
                          &(tap_message){NULL, size ? &whole : NULL, &whole, size});
}

tap_status tap_receive_bytes(tap_connection *connection, void *bytes, size_t size) {
    return note(connection, tap_stream_read(connection->stream, bytes, size));
}

tap_status tap_receive_frame(tap_connection *connection, uint64_t *kind, tap_bytes *payload) {
    tap_frame_header header;
    TAP_TRY(tap_receive_bytes(connection, &header, sizeof header));
    TAP_TRY(tap_buffer_reserve(&connection->payload, header.size, 0));
    *kind = header.kind;
    *payload = (tap_bytes){connection->payload.data, header.size};
    return tap_receive_bytes(connection, connection->payload.data, header.size);
}

void tap_connection_release(tap_connection *connection) {
    tap_buffer_release(&connection->payload);
}
