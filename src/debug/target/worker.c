#include "debug/target/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/temporary.h"
#include "debug/target/protocol.h"
#include "debug/target/runner.h"

typedef struct worker {
    int socket;
    int file;
    tap_arena arena; // holds the build
    const char *model_path;
    tap_model *model;
    tap_runner runner;
} worker;

static tap_status read_request(worker *w, tap_arena *scratch, tap_sample *sample) {
    tap_parcel parcel = tap_parcel_reader(w->file, &w->arena);
    if (!w->model_path) {
        tap_carry_build(&parcel, &w->model_path, &w->runner.build);
    }
    parcel.arena = scratch;
    tap_carry_sample(&parcel, sample);
    errno = tap_parcel_close(&parcel);
    return errno ? tap_fail_errno("the worker cannot read its request") : NULL;
}

static tap_status send_tensor(void *user, const tap_event *event) {
    tap_parcel *parcel = user;
    tap_write_event(parcel, event);
    errno = parcel->error;
    return errno ? tap_fail_temporary() : NULL;
}

static tap_status run(worker *w, const tap_sample *sample, tap_parcel *parcel,
                      tap_outcome *outcome) {
    if (!w->model) {
        TAP_TRY(tap_model_load(w->model_path, &w->model));
        w->runner.build.model = w->model;
    }
    return tap_runner_run(&w->runner, sample, (tap_sink){send_tensor, parcel}, outcome);
}

static void take_turn(worker *w) {
    tap_arena scratch = {0};
    tap_sample sample = {0};
    tap_outcome outcome = {0};
    tap_status status = read_request(w, &scratch, &sample);
    tap_parcel parcel = tap_parcel_writer(w->file);
    status = status ? status : run(w, &sample, &parcel, &outcome);
    tap_end_events(&parcel);
    for (size_t i = 0; i < outcome.outputs.count; i++) {
        const tap_record *output = outcome.outputs.records[i];
        tap_write_event(&parcel, &(tap_event){output->name, false, &output->tensor, output->layer});
    }
    tap_end_events(&parcel);
    tap_reply reply = {tap_status_code(status), status ? tap_status_message(status) : NULL};
    tap_carry_reply(&parcel, w->model, &reply, &outcome);
    tap_end_turn(&parcel, w->socket);
    tap_status_free(status);
    tap_outcome_release(&outcome);
    tap_arena_release(&scratch);
}

static bool await_turn(const worker *w) {
    int error = 0;
    return TEMP_FAILURE_RETRY(recv(w->socket, &error, sizeof error, 0)) > 0 && !error;
}

// A process that the vendor's library starts must not keep the socket open after a crash.
static bool adopt(const char *word, int *descriptor) {
    char *end = NULL;
    *descriptor = (int)strtol(word, &end, 10);
    return *word && !*end && fcntl(*descriptor, F_SETFD, FD_CLOEXEC) == 0;
}

tap_status tap_worker_serve(int count, char **words) {
    worker w = {0};
    TAP_REQUIRE(count == 3 && adopt(words[1], &w.socket) && adopt(words[2], &w.file),
                "this program works for the debugger, which starts it; run 'tensortap debug'");
    // A worker that hangs would not notice the debugger's end. If that has come already, the
    // greeting fails.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // A bisection crashes many workers on purpose.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const tap_text greeting = tap_greeting();
    if (send(w.socket, &greeting, sizeof greeting, MSG_NOSIGNAL) < 0) {
        return tap_fail_errno("cannot greet the debugger");
    }
    while (await_turn(&w)) {
        take_turn(&w);
    }
    tap_runner_release(&w.runner);
    tap_model_free(w.model);
    tap_arena_release(&w.arena);
    return NULL;
}
