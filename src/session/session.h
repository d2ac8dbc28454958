// The session behind the public handle.

#ifndef TAP_SESSION_SESSION_H
#define TAP_SESSION_SESSION_H

#include "plan/program.h"
#include "session/check/events.h"
#include "session/proxy.h"

typedef struct tap_session_result {
    tap_value value;   // what the caller is shown
    tap_slot slot;     // holds it, if it had to be converted
    tap_tensor *bound; // the caller's own, or NULL
} tap_session_result;

// One of the model's graphs. Only a file compiled for several shapes has more than one.
typedef struct tap_graph_version {
    tap_graph *graph;
    tap_program *program;
} tap_graph_version;

// The state of the self-check, in a session that has one.
typedef struct tap_checker {
    tap_options options;    // as given, with their strings kept
    const tap_graph *graph; // a copy of the session's that never runs
    tap_held_events held;
    tap_session *on_cpu; // runs the inputs that hold a NaN; made on first need
    bool ran_on_cpu;     // the last run
} tap_checker;

struct tap_session {
    const tap_model *model;
    const tap_graph *stand_in; // for the model's graph, or NULL
    tap_arena arena;
    tap_runtime runtime;
    tap_plan_cache cache;
    tap_graph_version *versions;
    tap_graph *graph; // these two are the version in use
    tap_program *program;
    const tap_tensor **given; // by input, during one call
    tap_session_result *outputs;
    tap_checker *checker;      // or NULL
    struct tap_padder *padder; // or NULL
    bool is_padded;            // the last call
    tap_proxy *proxy;          // if set, there is no graph, program or backend here
    uint64_t busy_generation;  // during a call, that of the process; otherwise 0
    bool is_planned;
    bool has_results;
    tap_session_info info;
    tap_check_info check_info;
    tap_call_info call_info;
    tap_text recovery; // says why the last run was repeated, if one was
};

// The timings of the last call.
const tap_timing *tap_session_timings(const tap_session *session, size_t *count);

void tap_session_use_version(tap_session *s, size_t index);
// Checks the feeds, and sets the graph's inputs.
TAP_MUST_USE tap_status tap_session_feed(tap_session *s, const tap_feed *feeds, size_t count);
// Runs the program on the inputs that are set, and leaves the results in the graph's outputs.
TAP_MUST_USE tap_status tap_session_execute(tap_session *session);

// Gives a newly opened session a checker, if its model and options call for one.
TAP_MUST_USE tap_status tap_checker_open(tap_session *session);
void tap_checker_close(tap_checker *checker);
// As tap_session_execute, but checks the run if there is cause, and mends it. `*results` is the
// graph whose outputs then hold the results.
TAP_MUST_USE tap_status tap_checker_run(tap_session *session, const tap_feed *feeds, size_t count,
                                        const tap_graph **results);

#endif
