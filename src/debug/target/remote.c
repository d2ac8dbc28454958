#include "debug/target/remote.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/path.h"
#include "base/temporary.h"
#include "debug/target/protocol.h"
#include "session/model.h"

enum { SECONDS_TO_START = 60, SECONDS_TO_LEAVE = 10 };

static const char *const worker_folders[] = {"", "../libexec/", "../bin/"};

// Leaves `program` as it is unless there is a worker near the file at the absolute path `file`.
static tap_status look_near(const char *file, tap_arena *arena, const char **program) {
    for (size_t i = 0; i < TAP_COUNT_OF(worker_folders) && !*program; i++) {
        const char *path = tap_arena_format(arena, "%.*s%stensortap-worker",
                                            tap_folder_length(file), file, worker_folders[i]);
        TAP_CHECK_ALLOC(path);
        *program = access(path, X_OK) == 0 ? path : NULL;
    }
    return NULL;
}

tap_status tap_find_worker(const tap_debug_options *settings, tap_arena *arena,
                           const char **program) {
    const char *chosen = settings->worker ? settings->worker : getenv("TENSORTAP_WORKER");
    *program = chosen && *chosen ? chosen : NULL;
    if (chosen) {
        return tap_arena_keep(arena, program);
    }
    char path[PATH_MAX];
    Dl_info library;
    // Linked statically, this is the program's argv[0], which without a slash names no file.
    if (dladdr(worker_folders, &library) && strchr(library.dli_fname, '/') &&
        realpath(library.dli_fname, path)) {
        TAP_TRY(look_near(path, arena, program));
    }
    return realpath("/proc/self/exe", path) ? look_near(path, arena, program) : NULL;
}

void tap_remote_stop(tap_child *worker) {
    tap_child_stop(worker, SECONDS_TO_LEAVE);
}

static tap_status start(const char *program, tap_child *worker) {
    TAP_TRY(tap_child_start(program, worker));
    const tap_text ours = tap_greeting();
    tap_text theirs = {0};
    if (tap_child_listen(worker, SECONDS_TO_START, &theirs, sizeof theirs - 1) != TAP_HEARD) {
        return tap_fail(TAP_INVALID, "'%s' gave no greeting and %s", program,
                        tap_child_stop(worker, 0).chars);
    }
    if (strcmp(theirs.chars, ours.chars) != 0) {
        tap_child_stop(worker, 0);
        return tap_fail(TAP_INVALID, "'%s' is of %s, but this is %s", program, theirs.chars,
                        ours.chars);
    }
    return NULL;
}

// `build` is NULL if the worker has it already.
static tap_status ask(const tap_child *worker, const tap_build *build, tap_sample sample) {
    tap_parcel parcel = tap_parcel_writer(worker->file);
    if (build) {
        tap_build passed = *build;
        const char *path = build->model->source.files.path;
        tap_carry_build(&parcel, &path, &passed);
    }
    tap_carry_sample(&parcel, &sample);
    errno = tap_end_turn(&parcel, worker->socket);
    return errno ? tap_fail_temporary() : NULL;
}

static tap_status read_answer(const tap_child *worker, const tap_model *model,
                              tap_outcome *outcome) {
    tap_parcel parcel = tap_parcel_reader(worker->file, &outcome->outputs.arena);
    tap_status status = tap_read_events(&parcel, model, &outcome->taps);
    status = status ? status : tap_read_events(&parcel, model, &outcome->outputs);
    tap_reply reply = {0};
    if (!status) {
        tap_carry_reply(&parcel, model, &reply, outcome);
    }
    errno = tap_parcel_close(&parcel);
    TAP_TRY(status);
    if (errno) {
        return tap_fail_errno("cannot read the worker's answer");
    }
    return reply.code ? tap_status_create(reply.code, reply.message) : NULL;
}

static tap_status await_answer(tap_child *worker, const tap_build *build, tap_outcome *outcome) {
    const double limit = build->settings->time_limit;
    int error = 0;
    const tap_hearing hearing = tap_child_listen(worker, limit, &error, sizeof error);
    if (hearing == TAP_HEARD) {
        errno = error;
        return error ? tap_fail_temporary() : read_answer(worker, build->model, outcome);
    }
    const tap_text ending = tap_child_stop(worker, 0);
    tap_arena *arena = &outcome->outputs.arena;
    if (hearing == TAP_CHILD_IS_LATE) {
        outcome->breakdown =
            tap_arena_format(arena, "the target was stopped at the time limit of %g s", limit);
    } else {
        outcome->breakdown = tap_arena_format(arena, "the target's process %s", ending.chars);
    }
    TAP_CHECK_ALLOC(outcome->breakdown);
    return NULL;
}

tap_status tap_remote_run(const char *program, const tap_build *build, const tap_sample *sample,
                          tap_child *worker, tap_outcome *outcome) {
    const bool is_new = !worker->id;
    if (is_new) {
        const tap_onnx_files *files = &build->model->source.files;
        TAP_REQUIRE(files->path,
                    "the debugger's worker reads the model from a file; save it, and load that");
        TAP_REQUIRE(tap_file_set_find(&files->opened, files->path),
                    "'%s' has been moved or replaced since it was loaded; load it again",
                    files->path);
        TAP_TRY_IN(start(program, worker),
                   "set TENSORTAP_WORKER to this version's tensortap-worker, or to nothing to do "
                   "without");
    }
    TAP_TRY(ask(worker, is_new ? build : NULL, *sample));
    return await_answer(worker, build, outcome);
}
