#include "backends/qnn/runtime/errors.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "os/thread.h"

static const struct {
    uint16_t code;
    const char *name;
    const char *meaning;
} codes[] = {
    {1000, "not supported", "this library or SoC lacks the feature"},
    {1002, "out of memory", "from finalizing, it means an op with no kernel or too large for VTCM"},
    {1003, "system failure", "a call to the operating system failed"},
    {1004, "bad argument", "the library refused an argument"},
    {1006, "platform not supported", "this machine cannot run the backend"},
    {1007, "DSP link lost", "the DSP restarted; make the session again"},
    {1008, "incompatible libraries", "take all of Qualcomm's libraries from one SDK"},
    {1011, "DSP link lost", "the DSP is gone for good"},
    {1100, "general failure", "from executing, it often means an index out of range"},
    {3110, "op rejected", "HTP has no form of this op for these types, shapes or this SoC"},
    {4000, "cannot initialise", "the backend could not start"},
    {4005, "op package not found", "the library does not know this op"},
    {6000, "bad graph argument", "an op's parameters or the execute call are malformed"},
    {6004, "invalid tensor", "a tensor is unknown to the graph or has no buffer"},
    {6005, "bad op config", "the op is unknown or one of its tensors was never created"},
    {6007, "node out of order", "a node was added before its producer"},
    {6020, "graph creation failed", "the graph or one of its kernels could not be made"},
    {6021, "optimisation failed", "HTP's compiler could not optimise the graph"},
    {6022, "finalize failed", "HTP's compiler could not finish the graph"},
    {7003, "tensor exists", "two tensors have one name"},
    {7004, "invalid tensor field", "a tensor's type, shape or buffer is not allowed"},
    {7005, "unsupported tensor field", "HTP does not support this kind of tensor"},
    {7006, "name collision", "two tensor names have one hash"},
    {14001, "bad device config", "the library does not know this SoC, or cannot reach the DSP"},
    {14002, "hardware unavailable", "the NPU cannot be reached"},
};

// The first lines are kept, since they name the cause.
enum { LOG_BYTES = 1024 };

static _Thread_local struct {
    bool is_in_call;
    char lines[LOG_BYTES];
} own;

// For the library's own threads. It is emptied when no call is under way.
static struct {
    tap_mutex lock;
    size_t calls;
    char lines[LOG_BYTES];
} shared;

static void append(char lines[LOG_BYTES], const char *line) {
    const int length = (int)strcspn(line, "\n");
    const size_t used = strlen(lines);
    if (length) {
        snprintf(lines + used, LOG_BYTES - used, "\n  %.*s", length, line);
    }
}

__attribute__((format(printf, 1, 0))) void tap_qnn_log(const char *format, uint32_t level,
                                                       uint64_t time, va_list arguments) {
    (void)level;
    (void)time;
    char line[400];
    vsnprintf(line, sizeof line, format, arguments);
    if (own.is_in_call) {
        append(own.lines, line);
        return;
    }
    tap_mutex_lock(&shared.lock);
    append(shared.lines, line);
    tap_mutex_unlock(&shared.lock);
}

static tap_status describe(const char *call, unsigned code) {
    const char *name = "unknown error";
    const char *meaning = "tensortap has no description of it";
    for (size_t i = 0; i < TAP_COUNT_OF(codes); i++) {
        if (codes[i].code == code) {
            name = codes[i].name;
            meaning = codes[i].meaning;
        }
    }
    const bool has_lines = *own.lines || *shared.lines;
    return tap_fail(TAP_BACKEND_FAILED, "QNN's %s failed with %u, %s: %s%s%s%s", call, code, name,
                    meaning, has_lines ? "; the library logged:" : "", own.lines, shared.lines);
}

void tap_qnn_begin_call(void) {
    own.is_in_call = true;
    *own.lines = '\0';
    tap_mutex_lock(&shared.lock);
    shared.calls++;
    tap_mutex_unlock(&shared.lock);
}

tap_status tap_qnn_end_call(const char *call, qnn_error error) {
    own.is_in_call = false;
    tap_mutex_lock(&shared.lock);
    tap_status status = error ? describe(call, error & 0xFFFF) : NULL;
    if (--shared.calls == 0 || error) {
        *shared.lines = '\0';
    }
    tap_mutex_unlock(&shared.lock);
    return status;
}
