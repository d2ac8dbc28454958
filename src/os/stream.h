// A two-way byte stream to another process.

#ifndef TAP_OS_STREAM_H
#define TAP_OS_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tap_stream {
    intptr_t input; // the system's descriptors or handles
    intptr_t output;
    bool is_socket;
    int patience; // the seconds for which a transfer may make no progress; 0 for no limit
} tap_stream;

typedef enum tap_stream_result {
    TAP_STREAM_OK,
    TAP_STREAM_CLOSED,
    TAP_STREAM_TIMED_OUT,
} tap_stream_result;

// Both transfer exactly `size` bytes.
tap_stream_result tap_stream_read(const tap_stream *stream, void *bytes, size_t size);
tap_stream_result tap_stream_write(const tap_stream *stream, const void *bytes, size_t size);
// Returns true as soon as reading would not block, or else false after the time given.
bool tap_stream_await(const tap_stream *stream, int milliseconds);
// Whether the other side has stopped sending, even if some of what it sent is still unread.
bool tap_stream_has_ended(const tap_stream *stream);

// Takes this process's standard input and output for the stream. From then on, whatever else reads
// or prints there meets the null device. Returns false if they are not open.
bool tap_stream_take_standard(tap_stream *stream);

#endif
