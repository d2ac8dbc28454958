#include "debug/reproducer/candidate.h"

#include "debug/replay/score.h"

// Starts zeroed.
typedef struct loaded {
    tap_model *model;
    tap_graph_index graph_index;
} loaded;

static tap_status load(tap_bytes file, loaded *made) {
    TAP_TRY(tap_model_load_bytes(file.data, file.size, &made->model));
    return tap_graph_index_build(made->model, &made->graph_index);
}

static void unload(loaded *made) {
    tap_graph_index_release(&made->graph_index);
    tap_model_free(made->model);
}

static tap_sample sample_of(const tap_subgraph *subgraph) {
    return (tap_sample){"the reproducer", false, subgraph->inputs, subgraph->input_count};
}

static tap_status ask_reference(const loaded *untyped, tap_reproducer_candidate *candidate) {
    const tap_sample sample = sample_of(candidate->subgraph);
    tap_replayer *replayer = NULL;
    TAP_TRY(tap_replayer_open(untyped->model, &untyped->graph_index,
                              &(tap_replayer_options){.threads = 1}, &replayer));
    tap_status status = tap_replayer_run(replayer, &sample, NULL, NULL, &candidate->right);
    tap_replayer_close(replayer);
    return status;
}

static tap_status baseline(const tap_debug_context *context, const loaded *final,
                           const tap_outcome *outcome, tap_reproducer_candidate *candidate) {
    if (outcome->target_failure) {
        candidate->target_failure =
            tap_arena_format(&candidate->arena, "%s", outcome->target_failure);
        TAP_CHECK_ALLOC(candidate->target_failure);
        return NULL;
    }
    return tap_score_as_test(&final->graph_index, &outcome->outputs, &candidate->right,
                             context->bound, &candidate->error);
}

static tap_status ask_target(const tap_debug_context *context, const loaded *final,
                             tap_reproducer_candidate *candidate, size_t *builds) {
    const tap_sample sample = sample_of(candidate->subgraph);
    tap_build build = {final->model, context->options};
    build.options.override_count = 0;
    build.options.no_fallback = false;
    tap_target *target = NULL;
    tap_outcome outcome = {0};
    TAP_TRY(tap_target_open(&build, &context->settings, &target));
    tap_status status = tap_target_run(target, &sample, &outcome);
    *builds += outcome.builds;
    status = status ? status : baseline(context, final, &outcome, candidate);
    tap_outcome_release(&outcome);
    tap_target_close(target);
    return status;
}

tap_status tap_candidate_solve(const tap_debug_context *context,
                               tap_reproducer_candidate *candidate) {
    TAP_TRY(tap_write_subgraph(context->model, candidate->subgraph, NULL, &candidate->arena,
                               &candidate->file));
    loaded untyped = {0};
    tap_status status = load(candidate->file, &untyped);
    status = status ? status : ask_reference(&untyped, candidate);
    unload(&untyped);
    return status;
}

tap_status tap_candidate_try(const tap_debug_context *context, tap_reproducer_candidate *candidate,
                             size_t *builds) {
    // Only a run tells the outputs' types and shapes, which a valid model must declare.
    TAP_TRY(tap_candidate_solve(context, candidate));
    TAP_TRY(tap_write_subgraph(context->model, candidate->subgraph, &candidate->right.outputs,
                               &candidate->arena, &candidate->file));
    loaded final = {0};
    tap_status status = load(candidate->file, &final);
    status = status ? status : ask_target(context, &final, candidate, builds);
    unload(&final);
    return status;
}

void tap_candidate_release(tap_reproducer_candidate *candidate) {
    tap_expected_outputs_release(&candidate->right);
    tap_arena_release(&candidate->arena);
}
