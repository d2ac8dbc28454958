#include "os/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

// Counts seconds rather than reading a clock, so that time spent suspended does not count.
static bool await_ready(intptr_t descriptor, short event, int patience) {
    struct pollfd watched = {(int)descriptor, event};
    for (int waited = 0; !patience || waited < patience;) {
        const int ready = poll(&watched, 1, patience ? 1000 : -1);
        if (ready > 0) {
            return true;
        }
        waited += ready == 0;
    }
    return false;
}

static bool is_closed(ssize_t count) {
    return count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN);
}

tap_stream_result tap_stream_read(const tap_stream *stream, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        if (!await_ready(stream->input, POLLIN, stream->patience)) {
            return TAP_STREAM_TIMED_OUT;
        }
        const ssize_t count = read((int)stream->input, (char *)bytes + done, size - done);
        if (is_closed(count)) {
            return TAP_STREAM_CLOSED;
        }
        done += count < 0 ? 0 : (size_t)count;
    }
    return TAP_STREAM_OK;
}

tap_stream_result tap_stream_write(const tap_stream *stream, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        if (!await_ready(stream->output, POLLOUT, stream->patience)) {
            return TAP_STREAM_TIMED_OUT;
        }
        const char *rest = (const char *)bytes + done;
        // The library uses sockets, since a pipe would raise SIGPIPE in the user's program.
        const ssize_t count = stream->is_socket ? send((int)stream->output, rest, size - done,
                                                       MSG_NOSIGNAL | MSG_DONTWAIT)
                                                : write((int)stream->output, rest, size - done);
        if (is_closed(count)) {
            return TAP_STREAM_CLOSED;
        }
        done += count < 0 ? 0 : (size_t)count;
    }
    return TAP_STREAM_OK;
}

bool tap_stream_await(const tap_stream *stream, int milliseconds) {
    return poll(&(struct pollfd){(int)stream->input, POLLIN}, 1, milliseconds) > 0;
}

bool tap_stream_has_ended(const tap_stream *stream) {
    return poll(&(struct pollfd){(int)stream->input, POLLRDHUP}, 1, 0) > 0;
}

bool tap_stream_take_standard(tap_stream *stream) {
    *stream = (tap_stream){fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                           fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (stream->input < 0 || stream->output < 0 || null < 0) {
        return false;
    }
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    close(null);
    return true;
}
