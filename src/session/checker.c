// When a session checks itself, and what it does with the outcome.

#include <string.h>

#include "base/isa.h"
#include "base/numbers.h"
#include "ops/op.h"
#include "os/clock.h"
#include "session/check/check.h"
#include "session/check/subject.h"
#include "session/internal.h"
#include "session/model.h"
#include "session/session.h"

static tap_status keep_options(tap_session *s, tap_options *options) {
    *options = s->runtime.environment.options;
    options->shared_threads = s->runtime.environment.threads;
    options->overrides = NULL;
    options->override_count = 0;
    const char **strings[] = {&options->backend, &options->isa, &options->soc, &options->qnn_path,
                              &options->htp_performance_mode};
    for (size_t i = 0; i < TAP_COUNT_OF(strings); i++) {
        TAP_TRY(tap_arena_keep(&s->arena, strings[i]));
    }
    return NULL;
}

tap_status tap_checker_open(tap_session *session) {
    tap_runtime *runtime = &session->runtime;
    tap_options *options = &runtime->environment.options;
    bool is_exempt = runtime->target == runtime->fallback || runtime->environment.compiled ||
                     options->no_check || options->no_workarounds;
    TAP_TRY(is_exempt ? NULL : tap_is_fixed_point(session->graph, &is_exempt));
    if (is_exempt) {
        return NULL;
    }
    session->check_info.is_on = true;
    tap_checker *checker = session->checker = TAP_NEW(&session->arena, tap_checker, 1);
    runtime->mends = TAP_NEW(&session->arena, const char *, tap_model_node_count(session->model));
    TAP_CHECK_ALLOC(checker && runtime->mends);
    tap_graph *copy = NULL;
    TAP_TRY(tap_graph_clone(session->graph, &session->arena, &copy));
    checker->graph = copy;
    TAP_TRY(keep_options(session, &checker->options));
    checker->held.observer = options->observer;
    options->observer = tap_holding_observer(&checker->held);
    return NULL;
}

void tap_checker_close(tap_checker *checker) {
    if (checker) {
        tap_session_free(checker->on_cpu);
        tap_arena_release(&checker->held.arena);
    }
}

static bool is_fed_nan(const tap_session *s) {
    for (size_t i = 0; i < s->graph->input_count; i++) {
        if (tap_contents_of(s->given[i]).has_nan) {
            return true;
        }
    }
    return false;
}

// Runs an input that holds a NaN on the CPU. Later inputs may have none, so no node is moved
// permanently.
static tap_status run_on_cpu(tap_session *s, const tap_feed *feeds, size_t count) {
    tap_checker *checker = s->checker;
    if (!checker->on_cpu) {
        const tap_options options = {.size = sizeof options,
                                     .isa = checker->options.isa,
                                     .no_fusion = checker->options.no_fusion,
                                     .keep_storage = true,
                                     .fixed = checker->options.fixed,
                                     .fixed_count = checker->options.fixed_count,
                                     .observer = checker->held.observer,
                                     .profiles = s->runtime.environment.timings.is_on,
                                     .shared_threads = checker->options.shared_threads};
        TAP_TRY(tap_session_create_trial(s->model, checker->graph, &options, &checker->on_cpu));
    }
    checker->ran_on_cpu = true;
    return tap_session_repeat(checker->on_cpu, feeds, count, s->runtime.seed);
}

static tap_status refuse_move(const tap_check *check) {
    const tap_node *node = check->first_moved;
    return tap_node_blame(node, tap_fail(TAP_BACKEND_FAILED,
                                         "it cannot run on qnn because %s; allow fallback to run "
                                         "it on the CPU",
                                         check->mends[node->origin.sources[0]->index]));
}

static tap_status adopt(tap_session *s, const tap_check *check) {
    s->check_info.mended_count = 0;
    for (size_t i = 0; i < tap_model_node_count(s->model); i++) {
        const bool is_new = check->mends[i] && !s->runtime.mends[i];
        s->runtime.mends[i] = check->mends[i];
        TAP_TRY(is_new ? tap_arena_keep(&s->arena, &s->runtime.mends[i]) : NULL);
        s->check_info.mended_count += check->mends[i] != NULL;
    }
    tap_session_set_mends(s, s->runtime.mends);
    return NULL;
}

// Sets `is_mended` if the session has changed, and so must run again.
static tap_status check_and_mend(tap_session *s, const tap_feed *feeds, size_t count,
                                 tap_arena *scratch, bool *is_mended) {
    const tap_checker *checker = s->checker;
    tap_check check = {
        .model = s->model,
        .options = &checker->options,
        .graph = checker->graph,
        .placements = s->runtime.placements,
        .feeds = feeds,
        .feed_count = count,
        .seed = s->runtime.seed,
        .outputs = s->runtime.watch.doubt == TAP_DOUBT_UNFIT
                       ? NULL
                       : (const tap_value *const *)s->graph->outputs,
        .mends = tap_arena_copy(scratch, (const void *)s->runtime.mends,
                                tap_model_node_count(s->model) * sizeof *s->runtime.mends),
        .arena = scratch,
    };
    TAP_CHECK_ALLOC(check.mends);
    const double start = tap_now();
    tap_status status = tap_check_run(&check);
    s->check_info.checks++;
    s->check_info.builds += check.builds;
    s->check_info.seconds += tap_now() - start;
    TAP_TRY(status);
    *is_mended = check.first_moved;
    if (!check.first_moved) {
        return NULL;
    }
    return checker->options.no_fallback ? refuse_move(&check) : adopt(s, &check);
}

// `status` is that of the run, and is consumed.
static tap_status settle_doubt(tap_session *s, const tap_feed *feeds, size_t count,
                               tap_status status) {
    tap_arena scratch = {0};
    bool is_mended = false;
    tap_status checking = check_and_mend(s, feeds, count, &scratch, &is_mended);
    tap_arena_release(&scratch);
    if (!checking && !is_mended) {
        return status;
    }
    tap_status_free(status);
    tap_forget_events(&s->checker->held);
    return checking ? checking : tap_session_execute(s);
}

tap_status tap_checker_run(tap_session *session, const tap_feed *feeds, size_t count,
                           const tap_graph **results) {
    tap_checker *checker = session->checker;
    tap_watch *watch = &session->runtime.watch;
    checker->ran_on_cpu = false;
    watch->is_checking = true;
    tap_status status = tap_session_execute(session);
    // An overflow on the NPU reads as NaN too, and is mended like any other.
    if (watch->doubt == TAP_DOUBT_NAN && !is_fed_nan(session)) {
        watch->doubt = TAP_DOUBT_UNFIT;
    }
    if (status ? watch->doubt == TAP_DOUBT_UNFIT : watch->doubt == TAP_DOUBT_UNCHECKED) {
        status = settle_doubt(session, feeds, count, status);
    }
    // The run extended the coverage, as if a check would pass it.
    watch->epoch += status && watch->doubt;
    watch->is_checking = false;
    if (status && watch->doubt == TAP_DOUBT_NAN && !checker->options.no_fallback) {
        tap_status_free(status);
        tap_forget_events(&checker->held);
        TAP_TRY(run_on_cpu(session, feeds, count));
        *results = checker->on_cpu->graph;
        session->is_planned = true;
        return NULL;
    }
    tap_status delivery = tap_deliver_events(&checker->held);
    tap_status_free(delivery ? status : NULL);
    return delivery ? delivery : status;
}
