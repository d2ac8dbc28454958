// Our own ends of pipes are overlapped, so that a transfer can time out. On a standard handle the
// same calls simply block.

#include "os/stream.h"

#include <fcntl.h>
#include <io.h>

#include "base/numbers.h"
#include "os/win32.h"

// Counts seconds rather than reading a clock, so that time spent suspended does not count.
static bool await_event(HANDLE event, int patience) {
    for (int waited = 0; !patience || waited < patience; waited++) {
        if (WaitForSingleObject(event, 1000) != WAIT_TIMEOUT) {
            return true;
        }
    }
    return false;
}

static tap_stream_result transfer(HANDLE pipe, bool writes, char *bytes, size_t size,
                                  int patience) {
    enum { STEP = 64 << 10 };
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    tap_stream_result result = event ? TAP_STREAM_OK : TAP_STREAM_CLOSED;
    for (size_t done = 0; done < size && !result;) {
        OVERLAPPED request = {.hEvent = event};
        const DWORD wanted = (DWORD)tap_min_size(size - done, STEP);
        DWORD count = 0;
        bool is_done = writes ? WriteFile(pipe, bytes + done, wanted, &count, &request)
                              : ReadFile(pipe, bytes + done, wanted, &count, &request);
        if (!is_done && GetLastError() == ERROR_IO_PENDING) {
            if (!await_event(event, patience)) {
                CancelIoEx(pipe, &request);
                result = TAP_STREAM_TIMED_OUT;
            }
            is_done = GetOverlappedResult(pipe, &request, &count, TRUE);
        }
        result = result || (is_done && count) ? result : TAP_STREAM_CLOSED;
        done += count;
    }
    if (event) {
        CloseHandle(event);
    }
    return result;
}

tap_stream_result tap_stream_read(const tap_stream *stream, void *bytes, size_t size) {
    return transfer((HANDLE)stream->input, false, bytes, size, stream->patience);
}

tap_stream_result tap_stream_write(const tap_stream *stream, const void *bytes, size_t size) {
    return transfer((HANDLE)stream->output, true, (char *)bytes, size, stream->patience);
}

bool tap_stream_await(const tap_stream *stream, int milliseconds) {
    for (const uint64_t end = GetTickCount64() + (uint64_t)milliseconds;; Sleep(1)) {
        DWORD count = 0;
        if (!PeekNamedPipe((HANDLE)stream->input, NULL, 0, NULL, &count, NULL) || count) {
            return true;
        }
        if (GetTickCount64() >= end) {
            return false;
        }
    }
}

// A peek would wait behind another process's read. Here a host that has gone fails the next write.
bool tap_stream_has_ended(const tap_stream *stream) {
    (void)stream;
    return false;
}

static bool take(DWORD which, int descriptor, intptr_t *taken) {
    HANDLE self = GetCurrentProcess();
    HANDLE copy = NULL;
    const int null = _open("NUL", _O_RDWR);
    const bool is_taken =
        null >= 0 &&
        DuplicateHandle(self, GetStdHandle(which), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS) &&
        _dup2(null, descriptor) == 0;
    *taken = (intptr_t)copy;
    return null >= 0 && _close(null) == 0 && is_taken;
}

bool tap_stream_take_standard(tap_stream *stream) {
    *stream = (tap_stream){0};
    return take(STD_INPUT_HANDLE, 0, &stream->input) && take(STD_OUTPUT_HANDLE, 1, &stream->output);
}
