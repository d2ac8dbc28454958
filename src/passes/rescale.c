#include "passes/rescale.h"

#include <string.h>

#include "rewrite/patch.h"

static tap_status add_product(tap_graph *graph, const tap_node *node, tap_value *from,
                              tap_value *to, double factor, tap_node *before) {
    tap_value *inputs[] = {from, tap_graph_add_scalar(graph, node, "factor", TAP_FLOAT32, factor)};
    const tap_node product = {.op = &tap_op_mul,
                              .name = node->name,
                              .origin = node->origin,
                              .inputs = inputs,
                              .outputs = &to,
                              .input_count = 2,
                              .output_count = 1};
    TAP_CHECK_ALLOC(inputs[1] && tap_graph_add_node(graph, &product, before));
    return NULL;
}

static tap_value *find_earlier(const tap_node *node, const char *name) {
    for (const tap_node *earlier = node->previous; earlier; earlier = earlier->previous) {
        if (earlier->op == &tap_op_mul && strcmp(earlier->outputs[0]->name, name) == 0) {
            return earlier->outputs[0];
        }
    }
    return NULL;
}

// Readers share one product, so that a pattern such as a norm can still be fused.
static tap_status rescale_input(tap_graph *graph, tap_node *node, tap_value *input, double factor) {
    const char *name = tap_arena_format(graph->arena, "%s/times_%.9g", input->name, factor);
    TAP_CHECK_ALLOC(name);
    tap_value *scaled = find_earlier(node, name);
    if (!scaled) {
        scaled = tap_graph_add_value(graph, name);
        TAP_CHECK_ALLOC(scaled);
        scaled->is_helper = true;
        TAP_TRY(add_product(graph, node, input, scaled, factor, node));
    }
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == input) {
            TAP_TRY(tap_patch_input(&(tap_rewriter){graph}, "rescale", node, i, scaled));
        }
    }
    return NULL;
}

static tap_status rescale_output(tap_graph *graph, tap_node *node, size_t index, double factor) {
    tap_value *output = node->outputs[index];
    const char *name = tap_arena_format(graph->arena, "%s/unscaled", output->name);
    tap_value *unscaled = name ? tap_graph_add_value(graph, name) : NULL;
    TAP_CHECK_ALLOC(unscaled);
    unscaled->is_helper = true;
    unscaled->producer = node;
    node->outputs[index] = unscaled;
    return add_product(graph, node, unscaled, output, factor, node->next);
}

tap_status tap_rescale(tap_graph *graph, tap_node *node, const char *tensor, double factor) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && strcmp(node->inputs[i]->name, tensor) == 0) {
            return rescale_input(graph, node, node->inputs[i], factor);
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (strcmp(node->outputs[i]->name, tensor) == 0) {
            return rescale_output(graph, node, i, factor);
        }
    }
    return tap_fail(TAP_INVALID,
                    "it neither reads nor writes '%s', or that is rescaled twice; name each of "
                    "its tensors at most once",
                    tensor);
}
