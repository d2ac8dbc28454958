#include "os/process.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "os/win32.h"

// Set for a process that stands for a forked child.
#define CHILD_MARK L"TENSORTAP_IS_CHILD"

enum { PIPE_BYTES = 1 << 20 };

static void close_handle(HANDLE handle) {
    if (handle && handle != INVALID_HANDLE_VALUE) {
        CloseHandle(handle);
    }
}

// An anonymous pipe cannot be overlapped, so this one has a name. Returns our end, or NULL.
static HANDLE make_pipe(bool is_read_here, HANDLE *theirs) {
    static atomic_uint made;
    char name[64];
    snprintf(name, sizeof name, "\\\\.\\pipe\\tensortap-%lu-%u", GetCurrentProcessId(), made++);
    const DWORD direction = is_read_here ? PIPE_ACCESS_INBOUND : PIPE_ACCESS_OUTBOUND;
    HANDLE ours =
        CreateNamedPipeA(name, direction | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                         PIPE_REJECT_REMOTE_CLIENTS, 1, PIPE_BYTES, PIPE_BYTES, 0, NULL);
    *theirs = ours == INVALID_HANDLE_VALUE
                  ? ours
                  : CreateFileA(name, is_read_here ? GENERIC_WRITE : GENERIC_READ, 0, NULL,
                                OPEN_EXISTING, 0, NULL);
    if (!tap_succeeded(*theirs != INVALID_HANDLE_VALUE)) {
        close_handle(ours);
        return NULL;
    }
    return ours;
}

// Quotes each word as the C library's start-up code expects. Returns false if they do not fit.
static bool join(const char *const *words, char line[TAP_MAX_PATH]) {
    size_t used = 0;
    for (; *words; words++) {
        if (used + 2 * strlen(*words) + sizeof "\"\" " > TAP_MAX_PATH) {
            errno = E2BIG;
            return false;
        }
        line[used++] = '"';
        for (const char *c = *words; *c; c++) {
            const char after_backslashes = c[strspn(c, "\\")];
            if (after_backslashes == '"' || !after_backslashes) {
                line[used++] = '\\';
            }
            line[used++] = *c;
        }
        line[used++] = '"';
        line[used++] = words[1] ? ' ' : '\0';
    }
    return true;
}

// The new process inherits these three as its standard handles, and no others. NULL on failure.
static HANDLE spawn(wchar_t *line, HANDLE input, HANDLE output) {
    HANDLE self = GetCurrentProcess();
    const HANDLE given[] = {input, output, GetStdHandle(STD_ERROR_HANDLE)};
    HANDLE passed[TAP_COUNT_OF(given)] = {0};
    for (size_t i = 0; i < TAP_COUNT_OF(given); i++) {
        DuplicateHandle(self, given[i], self, &passed[i], 0, TRUE, DUPLICATE_SAME_ACCESS);
    }
    void *room[32];
    SIZE_T size = sizeof room;
    STARTUPINFOEXW startup = {{sizeof startup, .dwFlags = STARTF_USESTDHANDLES,
                               .hStdInput = passed[0], .hStdOutput = passed[1],
                               .hStdError = passed[2]},
                              (void *)room};
    PROCESS_INFORMATION started = {0};
    if (tap_succeeded(InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size))) {
        tap_succeeded(UpdateProcThreadAttribute(startup.lpAttributeList, 0,
                                                PROC_THREAD_ATTRIBUTE_HANDLE_LIST, passed,
                                                (passed[2] ? 3 : 2) * sizeof *passed, NULL, NULL) &&
                      CreateProcessW(NULL, line, NULL, NULL, TRUE, EXTENDED_STARTUPINFO_PRESENT,
                                     NULL, NULL, &startup.StartupInfo, &started));
        DeleteProcThreadAttributeList(startup.lpAttributeList);
    }
    for (size_t i = 0; i < TAP_COUNT_OF(passed); i++) {
        close_handle(passed[i]);
    }
    close_handle(started.hThread);
    return started.hProcess;
}

tap_status tap_process_start(const char *const *words, tap_process *process) {
    char line[TAP_MAX_PATH];
    HANDLE input = NULL;
    HANDLE output = NULL;
    HANDLE to = join(words, line) ? make_pipe(false, &input) : NULL;
    HANDLE from = to ? make_pipe(true, &output) : NULL;
    tap_wide_path wide = tap_widen(from ? line : "");
    *process = (tap_process){from ? (intptr_t)spawn(wide.chars, input, output) : 0,
                             {(intptr_t)from, (intptr_t)to}};
    close_handle(input);
    close_handle(output);
    if (!process->id) {
        tap_process_abandon(process);
        return tap_fail_errno("cannot start '%s'", *words);
    }
    return NULL;
}

// Every process that this one starts from now on ends with it.
static void bind_children(void) {
    HANDLE job = CreateJobObjectW(NULL, NULL);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job, GetCurrentProcess());
}

// The child is the same program run again, which comes back to this call.
tap_status tap_process_fork(const tap_stream *standard, tap_process *process) {
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    if (GetEnvironmentVariableW(CHILD_MARK, NULL, 0)) {
        *process = (tap_process){0, *standard};
        return NULL;
    }
    SetEnvironmentVariableW(CHILD_MARK, L"1");
    bind_children();
    tap_wide_path line;
    lstrcpynW(line.chars, GetCommandLineW(), TAP_MAX_PATH);
    HANDLE output = NULL;
    HANDLE from = make_pipe(true, &output);
    *process = (tap_process){
        from ? (intptr_t)spawn(line.chars, (HANDLE)standard->input, output) : 0, {(intptr_t)from}};
    close_handle(output);
    if (!process->id) {
        tap_process_abandon(process);
        return tap_fail_errno("cannot start another process");
    }
    return NULL;
}

tap_ending tap_process_stop(tap_process *process, double seconds) {
    if (!process->id) {
        return (tap_ending){{"was not running"}};
    }
    HANDLE id = (HANDLE)process->id;
    close_handle((HANDLE)process->stream.output);
    process->stream.output = 0;
    const bool has_ended = WaitForSingleObject(id, (DWORD)(1000 * seconds)) == WAIT_OBJECT_0;
    if (!has_ended && TerminateProcess(id, 1)) {
        WaitForSingleObject(id, INFINITE);
    }
    DWORD code = 0;
    GetExitCodeProcess(id, &code);
    tap_process_abandon(process);
    tap_ending ending = {{"was stopped"}, !has_ended};
    if (has_ended) {
        // The status of a crash has both its top bits set.
        snprintf(ending.text.chars, sizeof ending.text,
                 code >> 30 == 3 ? "was ended by exception %#lx" : "exited with status %lu", code);
    }
    return ending;
}

void tap_process_abandon(tap_process *process) {
    close_handle((HANDLE)process->id);
    close_handle((HANDLE)process->stream.input);
    close_handle((HANDLE)process->stream.output);
    *process = (tap_process){0};
}

static bool path_of(HMODULE module, char path[TAP_MAX_PATH]) {
    tap_wide_path wide;
    const DWORD length = GetModuleFileNameW(module, wide.chars, TAP_MAX_PATH);
    return length && length < TAP_MAX_PATH && tap_narrow(wide.chars, path);
}

bool tap_library_path(char path[TAP_MAX_PATH]) {
    static const wchar_t inside = 0;
    HMODULE library = NULL;
    return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                                  GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                              &inside, &library) &&
           path_of(library, path);
}

bool tap_program_path(char path[TAP_MAX_PATH]) {
    return path_of(NULL, path);
}
