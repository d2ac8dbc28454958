#include "backends/qnn/runtime/errors.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "os/thread.h"

// Whose failure it is: the graph's, the device's for good, or the device's until it is tried again.
typedef enum cause { GRAPH, DEVICE, PASSING } cause;

typedef struct description {
    uint16_t code;
    const char *name;
    const char *meaning;
    cause cause;
} description;

enum { OUT_OF_MEMORY = 1002 };

static const description codes[] = {
    {1000, "not supported", "this library or SoC lacks the feature"},
    {1002, "out of memory",
     "the NPU has no room for the model; close what else uses it, or split or quantise the model",
     PASSING},
    {1003, "system failure", "a call to the operating system failed", DEVICE},
    {1004, "bad argument", "the library refused an argument"},
    {1006, "platform not supported", "this machine cannot run the backend", DEVICE},
    {1007, "DSP link lost", "the NPU restarted; if it keeps doing so, restart the device", PASSING},
    {1008, "incompatible libraries", "take all of Qualcomm's libraries from one SDK", DEVICE},
    {1009, "library already loaded", "this process has another copy of the library", DEVICE},
    {1010, "resource unavailable", "something else holds the NPU; close it", DEVICE},
    {1011, "DSP link lost", "the NPU restarted and cannot be reached; restart the device", DEVICE},
    {1100, "general failure", "from executing, it often means an index out of range"},
    {3110, "op rejected", "HTP has no form of this op for these types, shapes or this SoC"},
    {4000, "cannot initialise", "the backend could not start, as on a machine with no NPU", DEVICE},
    {4005, "op package not found", "the library does not know this op"},
    {5000, "bad context argument", "the library refused an argument"},
    {5001, "no such context", "the context has been freed"},
    {5002, "bad context handle", "the context is unknown to the library"},
    {5003, "graph not finalized", "a graph of the context is unfinished"},
    {5004, "binary of another version", "use the SDK that compiled it, or a later one"},
    {5005, "binary cannot be read", "it is damaged, or for another SoC or a newer SDK"},
    {5006, "no binary size", "the context cannot be saved"},
    {5007, "binary cannot be written", "the context cannot be saved"},
    {5008, "binary for another device", "compile the model for this SoC"},
    {5009, "cannot set the profile", "the context takes no profile"},
    {5010, "bad context config", "this library or SoC lacks a setting"},
    {5011, "binary is not optimal", "compile the model for this SoC"},
    {5012, "aborted", "the NPU's work was stopped from outside", DEVICE},
    {5013, "timed out", "the NPU did not answer", DEVICE},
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
    {12000, "bad profile handle", "the profile is unknown to the library"},
    {12001, "profile in use", "another call holds the profile"},
    {12002, "extended profile event", "the event cannot be read in the usual way"},
    {13000, "bad power pointer", "the library refused an argument"},
    {13001, "bad power input", "the library refused a setting"},
    {13002, "unsupported power config", "this SoC lacks the setting"},
    {13003, "power transport failure", "the vote did not reach the NPU"},
    {13004, "power votes unsupported", "this SoC takes no votes"},
    {13005, "no memory for the vote", "the NPU is short of memory"},
    {13006, "power vote failed", "the NPU refused it"},
    {14001, "bad device config",
     "the library does not know this SoC, or cannot find its Skel library; keep that beside "
     "libQnnHtp",
     DEVICE},
    {14002, "hardware unavailable", "the NPU cannot be reached", DEVICE},
};

// The first lines are kept, since they name the cause.
enum { LOG_BYTES = 1024 };

static _Thread_local struct {
    bool is_in_call;
    bool may_pass; // the device's last failure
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

static bool has_logged_lack_of_memory(void) {
    static const char *const signs[] = {"Failed to find available PD", "fastrpc memory map",
                                        "Failed to map weights buffer",
                                        "Failed to initialize graph memory"};
    for (size_t i = 0; i < TAP_COUNT_OF(signs); i++) {
        if (strstr(own.lines, signs[i]) || strstr(shared.lines, signs[i])) {
            return true;
        }
    }
    return false;
}

static description look_up(const char *call, uint16_t code) {
    const bool lacks_memory = has_logged_lack_of_memory();
    // From finalizing, this code is also the compiler's answer to whatever it cannot build.
    if (code == OUT_OF_MEMORY && strcmp(call, "graph_finalize") == 0 && !lacks_memory) {
        return (description){code, "cannot build", "an op has no kernel, or is too large for VTCM"};
    }
    description found = {code, "unknown error", "tensortap has no description of it"};
    for (size_t i = 0; i < TAP_COUNT_OF(codes); i++) {
        found = codes[i].code == code ? codes[i] : found;
    }
    found.cause = lacks_memory && found.cause == GRAPH ? PASSING : found.cause;
    return found;
}

static tap_status describe(const char *call, uint16_t code) {
    const description found = look_up(call, code);
    const bool has_lines = *own.lines || *shared.lines;
    own.may_pass = found.cause == GRAPH ? own.may_pass : found.cause == PASSING;
    return tap_fail(found.cause == GRAPH ? TAP_BACKEND_FAILED : TAP_DEVICE_FAILED,
                    "%sQNN's %s failed with %u, %s: %s%s%s%s",
                    found.cause == GRAPH ? "" : "the device failed: ", call, code, found.name,
                    found.meaning, has_lines ? "; the library logged:" : "", own.lines,
                    shared.lines);
}

tap_status tap_qnn_blame_device(tap_status failure, const char *reason) {
    tap_status status = tap_fail(TAP_DEVICE_FAILED, "the device failed, since %s: %s", reason,
                                 tap_status_message(failure));
    tap_status_free(failure);
    own.may_pass = true;
    return status;
}

bool tap_qnn_failure_may_pass(void) {
    return own.may_pass;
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
    tap_status status = error ? describe(call, (uint16_t)error) : NULL;
    if (--shared.calls == 0 || error) {
        *shared.lines = '\0';
    }
    tap_mutex_unlock(&shared.lock);
    return status;
}
