// A two-way byte stream to another process.

#ifndef TAP_OS_STREAM_H
#define TAP_OS_STREAM_H

#include <stdbool.h>
#include <stddef.h>

typedef struct tap_stream {
    int input;
    int output;
    bool is_socket;
    double deadline; // for reading and writing, as tap_now counts; 0 for none
} tap_stream;

typedef enum tap_stream_result {
    TAP_STREAM_OK,
    TAP_STREAM_CLOSED,
    TAP_STREAM_TIMED_OUT,
} tap_stream_result;

// Both transfer exactly `size` bytes.
tap_stream_result tap_stream_read(const tap_stream *stream, void *bytes, size_t size);
tap_stream_result tap_stream_write(const tap_stream *stream, const void *bytes, size_t size);
// Waits until reading `stream` would not block. Returns false if the far end of `watched` closes
// first.
bool tap_stream_await(const tap_stream *stream, const tap_stream *watched);

// Takes this process's standard input and output for the stream. From then on, whatever else reads
// or prints there meets the null device. Returns false if they are not open.
bool tap_stream_take_standard(tap_stream *stream);

#endif
