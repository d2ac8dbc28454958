#include "debug/replay/activations.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/products.h"
#include "kernels/gemm.h"
#include "ops/rules.h"
#include "rewrite/patch.h"

// In float32, as the kernels do it, so that a value near a tie goes the same way.
static void round_block(double *values, size_t count) {
    float largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmaxf(largest, fabsf((float)values[i]));
    }
    const float step = largest / INT8_MAX;
    for (size_t i = 0; isnormal(step) && i < count; i++) {
        values[i] = rintf((float)values[i] / step) * step;
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *x = tap_input(node, 0);
    const size_t depth = (size_t)x->shape.dims[x->shape.rank - 1];
    double *values = tap_tensor_doubles(x, scratch);
    TAP_CHECK_ALLOC(values);
    for (size_t i = 0, total = tap_tensor_count(x); i < total;) {
        const size_t count = tap_min_size(TAP_BLOCK_DEPTH, depth - i % depth);
        round_block(values + i, count);
        i += count;
    }
    tap_set_doubles(tap_output(node, 0), values);
    return NULL;
}

static tap_status infer(const tap_node *node) {
    TAP_TRY(tap_require_rank(node, 0, 1, TAP_MAX_RANK));
    return tap_infer_same(node);
}

static const tap_op round_blocks = {
    .name = "RoundBlocks",
    .inputs = {1, 1},
    .infer = infer,
    .evaluate = evaluate,
};

static bool was_rounded(const tap_node *node, const tap_outcome *outcome) {
    if (!outcome->info.fuses || !tap_may_round_activations(node)) {
        return false;
    }
    const bool is_cpu = strcmp(outcome->info.backend, "cpu") == 0;
    if (!outcome->placements) {
        return is_cpu;
    }
    const tap_placement placed = outcome->placements[node->origin.sources[0]->index];
    return is_cpu ? !placed.reason[0] : placed.is_fallback;
}

tap_status tap_round_activations(tap_graph *graph, const tap_outcome *outcome, bool *has_any) {
    const tap_rewriter rewriter = {graph};
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(tap_round_activations(node->bodies[b], outcome, has_any));
        }
        if (was_rounded(node, outcome)) {
            const tap_node_spec part = {&round_blocks, .inputs = node->inputs, .input_count = 1};
            tap_value *rounded = NULL;
            TAP_TRY(tap_patch_add_part(&rewriter, node, &part, "rounded", &rounded));
            TAP_TRY(tap_patch_input(&rewriter, "round activations", node, 0, rounded));
            *has_any = true;
        }
    }
    return NULL;
}
