#include "debug/replay/weights.h"

#include "plan/constraints.h"
#include "session/backends.h"
#include "session/rounded_weights.h"

static void round_to_f16(const tap_tensor *weights) {
    for (size_t done = 0, count = tap_tensor_count(weights); done < count; done += TAP_CHUNK) {
        uint16_t narrow[TAP_CHUNK];
        const tap_run run = {TAP_FLOAT16, narrow, 0, 1};
        tap_copy_run(tap_tensor_run(weights, done), run, tap_min_size(TAP_CHUNK, count - done));
        tap_copy_run(run, tap_tensor_run(weights, done), tap_min_size(TAP_CHUNK, count - done));
    }
}

static bool is_on_target(const void *user, const tap_node *node) {
    const tap_placement *placements = ((const tap_outcome *)user)->placements;
    return node->constraint != TAP_EXACT_ON_CPU &&
           (!placements || !placements[node->origin.sources[0]->index].reason[0]);
}

tap_status tap_round_weights(tap_graph *graph, const tap_outcome *outcome, bool *has_any) {
    const tap_session_info *info = &outcome->info;
    const tap_weight_scheme *scheme = tap_backend_weight_scheme(info->backend);
    const tap_weight_rounding rounding = {scheme, scheme ? info->weights : TAP_DTYPE_NONE,
                                          info->precision == TAP_FLOAT16 ? round_to_f16 : NULL,
                                          is_on_target, outcome};
    *has_any = rounding.dtype || rounding.narrow;
    return *has_any ? tap_round_graph_weights(graph, &rounding) : NULL;
}
