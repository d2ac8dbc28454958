// Frames on a byte stream. Each is a header of two little-endian 64-bit numbers, its kind and the
// size of its payload, and then that payload.

#ifndef TAP_REMOTE_FRAME_H
#define TAP_REMOTE_FRAME_H

#include "base/buffer.h"
#include "formats/protobuf/message.h"
#include "os/stream.h"

typedef struct tap_frame_header {
    uint64_t kind;
    uint64_t size;
} tap_frame_header;

// One end of a stream. Start with only `stream` set.
typedef struct tap_connection {
    const tap_stream *stream;
    tap_stream_result state; // of the last transfer
    tap_buffer payload;      // of the last frame received
} tap_connection;

// If the stream closes or times out, these fail with TAP_IO_FAILED, and the state tells which.

TAP_MUST_USE tap_status tap_send_frame(tap_connection *connection, uint64_t kind,
                                       const tap_message *payload);
TAP_MUST_USE tap_status tap_send_plain_frame(tap_connection *connection, uint64_t kind,
                                             const void *payload, size_t size);
TAP_MUST_USE tap_status tap_send_bytes(tap_connection *connection, const void *bytes, size_t size);
TAP_MUST_USE tap_status tap_receive_bytes(tap_connection *connection, void *bytes, size_t size);
// The payload is valid until the next frame is received.
TAP_MUST_USE tap_status tap_receive_frame(tap_connection *connection, uint64_t *kind,
                                          tap_bytes *payload);

void tap_connection_release(tap_connection *connection);

#endif
