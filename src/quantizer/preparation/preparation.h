// Rewrites a float graph into the ops and forms that quantise well on HTP.

#ifndef TAP_QUANTIZER_PREPARATION_PREPARATION_H
#define TAP_QUANTIZER_PREPARATION_PREPARATION_H

#include "quantizer/quantizer.h"
#include "rewrite/patch.h"

// A magnitude from which a value is taken to be a mask.
#define TAP_MASK_MAGNITUDE 5e3

// Prepares the quantiser's graph, and plans its scheme.
TAP_MUST_USE tap_status tap_prepare(tap_quantizer *q, bool takes_wide_operands);

// The steps of that. Each may ask `sightings` only of values that the graph had before it.

// Replaces the huge constants that only mask a Softmax's scores with ones that just suffice.
TAP_MUST_USE tap_status tap_tame_masks(tap_graph *graph, const tap_sighting *sightings,
                                       bool *has_changed);
// Gives each product with constant weights the form that tap_is_layer takes, and folds into it the
// constant gains and shifts that follow.
TAP_MUST_USE tap_status tap_form_layers(tap_graph *graph, const tap_sighting *sightings);
// Fuses HardSwish, and restates what HTP has no fixed-point form of.
TAP_MUST_USE tap_status tap_form_activations(tap_graph *graph, const tap_sighting *sightings);

// A constant of float32 whose elements are yet to be set. NULL if memory runs out.
static inline tap_value *tap_add_floats(tap_graph *graph, const tap_node *node, const char *role,
                                        tap_shape shape) {
    return tap_graph_add_constant(graph, node, role, TAP_VALUE_WEIGHT, TAP_FLOAT32, &shape);
}

// Turns a node into another op, with its default parameters if `params` is NULL.
TAP_MUST_USE static inline tap_status tap_restate(tap_graph *graph, tap_node *node,
                                                  const tap_op *op, const void *params,
                                                  tap_value *const *inputs, size_t count) {
    const tap_node_spec spec = {op, params ? params : op->defaults, NULL, inputs, count};
    return tap_patch_node(&(tap_rewriter){graph}, "prepare for quantising", node, &spec);
}

// Likewise adds a part in front of it.
TAP_MUST_USE static inline tap_status tap_add_part(tap_graph *graph, tap_node *node,
                                                   tap_node_spec part, const char *role,
                                                   tap_value **result) {
    part.params = part.params ? part.params : part.op->defaults;
    part.name = tap_arena_format(graph->arena, "%s/%s", node->name, role);
    TAP_CHECK_ALLOC(part.name);
    return tap_patch_add_part(&(tap_rewriter){graph}, node, &part, role, result);
}

#endif
