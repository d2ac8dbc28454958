// An encoding that spans a mask of -3e38, or even -1e4, has no steps left for the scores.

#include <math.h>

#include "passes/match.h"
#include "quantizer/preparation/preparation.h"

// A score this far below its row's largest has a share of under 2e-9.
enum { MARGIN = 20 };

static bool is_softmax(const tap_node *node) {
    return node->op == &tap_op_softmax;
}

static bool passes_masks(const tap_node *node) {
    const tap_op *op = node->op;
    return tap_only_moves(node) || op == &tap_op_add || op == &tap_op_sub || op == &tap_op_mul ||
           op == &tap_op_where || op == &tap_op_max || op == &tap_op_min || op == &tap_op_clip ||
           op == &tap_op_cast || op == &tap_op_cast_like || op == &tap_op_concat ||
           op == &tap_op_trilu || op == &tap_op_pad || op == &tap_op_scatter_nd;
}

// By value id: whether anything reads it that is not on the way to a Softmax.
static bool *find_escaping(const tap_graph *graph) {
    bool *escapes = TAP_NEW(graph->arena, bool, graph->value_count);
    for (size_t i = 0; escapes && i < graph->output_count; i++) {
        escapes[graph->outputs[i]->id] = true;
    }
    for (const tap_node *node = graph->last; escapes && node; node = node->previous) {
        bool leaks = !passes_masks(node);
        for (size_t i = 0; i < node->output_count; i++) {
            leaks |= escapes[node->outputs[i]->id];
        }
        leaks &= !is_softmax(node) && node->op != &tap_op_equal &&
                 !(node->op->flags & TAP_OP_READS_SHAPE);
        for (size_t i = 0; leaks && i < node->input_count; i++) {
            if (node->inputs[i]) {
                escapes[node->inputs[i]->id] = true;
            }
        }
    }
    return escapes;
}

static tap_status tame_constant(tap_graph *graph, tap_node *node, size_t input, double magnitude,
                                bool *has_changed) {
    const tap_tensor *given = tap_input(node, input);
    const size_t count = given->dtype == TAP_FLOAT32 ? tap_tensor_count(given) : 0;
    bool is_huge = false;
    for (size_t i = 0; i < count && !is_huge; i++) {
        is_huge = fabs(tap_real_at(given, i)) >= TAP_MASK_MAGNITUDE;
    }
    if (!is_huge) {
        return NULL;
    }
    tap_value *tamed = tap_add_floats(graph, node, "mask", given->shape);
    TAP_CHECK_ALLOC(tamed);
    for (size_t i = 0; i < count; i++) {
        const double x = tap_real_at(given, i);
        tap_set_real(&tamed->tensor, i, fabs(x) >= TAP_MASK_MAGNITUDE ? copysign(magnitude, x) : x);
    }
    tap_node_set_input(node, input, tamed);
    *has_changed = true;
    return NULL;
}

static tap_status spell_out_filling(tap_graph *graph, tap_node *node, const tap_sighting *seen) {
    if (seen->dtype != TAP_FLOAT32 || !(fabs(seen->first) >= TAP_MASK_MAGNITUDE)) {
        return NULL;
    }
    tap_value *inputs[] = {tap_graph_add_scalar(graph, node, "filling", TAP_FLOAT32, seen->first),
                           node->inputs[0]};
    TAP_CHECK_ALLOC(inputs[0]);
    return tap_restate(graph, node, &tap_op_expand, NULL, inputs, 2);
}

// PyTorch guards against a row that is all masked with infinities. With finite masks there is none.
static tap_status drop_nan_guard(tap_graph *graph, tap_node *node, bool *has_changed) {
    tap_value *shares = node->inputs[2];
    if (tap_operand_of(node->inputs[0], &tap_op_is_nan, 0) != shares || !shares->producer ||
        !is_softmax(shares->producer) || !tap_is_scalar(node->inputs[1], 1)) {
        return NULL;
    }
    *has_changed = true;
    return tap_restate(graph, node, &tap_op_identity, NULL, &shares, 1);
}

tap_status tap_tame_masks(tap_graph *graph, const tap_sighting *sightings, bool *has_changed) {
    const bool *escapes = find_escaping(graph);
    TAP_CHECK_ALLOC(escapes);
    double peak = -1;
    TAP_EACH_NODE (node, graph) {
        peak = is_softmax(node) ? fmax(peak, sightings[node->inputs[0]->id].peak) : peak;
    }
    // A hidden score may be as far above zero as the row's largest is below it, and other samples
    // go further.
    const double magnitude = ceil(3 * peak) + MARGIN;
    for (tap_node *node = graph->first; peak >= 0 && node; node = node->next) {
        const tap_value *result = node->outputs[0];
        if (node->op == &tap_op_constant_of_shape && !escapes[result->id]) {
            TAP_TRY(spell_out_filling(graph, node, &sightings[result->id]));
        }
        const bool masks = node->op == &tap_op_equal ? !escapes[node->inputs[0]->id]
                                                     : passes_masks(node) && !escapes[result->id];
        for (size_t i = 0; masks && i < node->input_count; i++) {
            TAP_TRY(tap_is_constant(node->inputs[i])
                        ? tame_constant(graph, node, i, magnitude, has_changed)
                        : NULL);
        }
        TAP_TRY(node->op == &tap_op_where ? drop_nan_guard(graph, node, has_changed) : NULL);
    }
    return NULL;
}
