// What a session tells of itself.

#include <string.h>

#include "os/memory.h"
#include "session/model.h"
#include "session/session.h"

const tap_tensor *tap_session_output(const tap_session *session, size_t index) {
    const bool exists = session->has_results && index < tap_model_output_count(session->model);
    return exists ? &session->outputs[index].value.tensor : NULL;
}

tap_placement tap_session_placement(const tap_session *session, size_t node_index) {
    const bool exists = node_index < tap_model_node_count(session->model);
    if (session->proxy) {
        const tap_plan_state *plan = &session->proxy->plan;
        return node_index < plan->placement_count
                   ? plan->placements[node_index]
                   : (tap_placement){"unplanned", "no plan has held it yet", false};
    }
    if (exists && session->checker && session->checker->ran_on_cpu) {
        const tap_placement own = tap_session_placement(session->checker->on_cpu, node_index);
        const tap_placement moved = {"cpu", "an input holds a NaN, which the NPU lacks", true};
        return strcmp(own.backend, "cpu") == 0 ? moved : own;
    }
    if (exists && session->runtime.placements[node_index].backend) {
        return session->runtime.placements[node_index];
    }
    if (!session->is_planned) {
        return (tap_placement){"unplanned", "no plan has held it yet", false};
    }
    return (tap_placement){"folded", "it is constant, or these inputs do not need it", false};
}

const char *tap_session_mend(const tap_session *session, size_t node_index) {
    const char **mends = session->proxy ? session->proxy->plan.mends : session->runtime.mends;
    return mends && node_index < tap_model_node_count(session->model) ? mends[node_index] : NULL;
}

const tap_rewrite *tap_session_rewrite(const tap_session *session, size_t index) {
    if (session->proxy) {
        const tap_plan_state *plan = &session->proxy->plan;
        return index < plan->rewrite_count ? &plan->rewrites[index] : NULL;
    }
    const tap_rewrite_log *log = &session->runtime.environment.rewrites;
    return index < log->entry_count ? &log->entries[index] : NULL;
}

const tap_check_info *tap_session_checks(const tap_session *session) {
    return session->proxy ? &session->proxy->state.checks : &session->check_info;
}

const tap_session_info *tap_session_describe(tap_session *session) {
    if (session->proxy) {
        return &session->proxy->state.info;
    }
    const tap_runtime *runtime = &session->runtime;
    session->info = (tap_session_info){
        .backend = runtime->target->type->name,
        .isa = runtime->environment.isa.name,
        .soc = runtime->target->soc,
        .precision = runtime->target->precision,
        .weights = runtime->environment.options.weights,
        .threads = runtime->environment.options.threads,
        .fuses = !runtime->environment.options.no_fusion,
        .stages = tap_program_stage_count(session->program),
        .plans_built = session->cache.built,
        .plan_hits = session->cache.hits,
        .plans_evicted = session->cache.evicted,
        .plans_cached = session->cache.count,
        .plan_bytes = session->cache.bytes,
        .partitions = runtime->partitions,
        .crossing_bytes = runtime->crossing_bytes,
    };
    return &session->info;
}

const tap_timing *tap_session_timings(const tap_session *session, size_t *count) {
    if (session->proxy) {
        *count = session->proxy->state.call.timing_count;
        return session->proxy->state.call.timings;
    }
    if (session->checker && session->checker->ran_on_cpu) {
        return tap_session_timings(session->checker->on_cpu, count);
    }
    *count = session->runtime.environment.timings.count;
    return session->runtime.environment.timings.at;
}

const tap_call_info *tap_session_last_call(tap_session *session) {
    if (session->proxy) {
        return &session->proxy->state.call;
    }
    tap_call_info *info = &session->call_info;
    info->timings = tap_session_timings(session, &info->timing_count);
    info->peak_bytes = tap_resident_bytes(true);
    info->is_emulated = session->runtime.target->is_emulated;
    info->notice = info->recoveries ? session->recovery.chars : session->runtime.target->notice;
    return info;
}
