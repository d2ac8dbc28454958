#include "session/fixed.h"

#include <string.h>

#include "passes/passes.h"
#include "session/shapes.h"

tap_status tap_keep_fixed(const tap_model *model, tap_options *options, tap_arena *arena) {
    const tap_feed *given = options->fixed;
    const size_t count = options->fixed_count;
    tap_feed *kept = TAP_NEW(arena, tap_feed, count);
    tap_tensor *values = TAP_NEW(arena, tap_tensor, count);
    TAP_CHECK_ALLOC(kept && values);
    options->fixed = kept;
    options->fixed_count = 0;
    for (size_t i = 0, index = 0; i < count; options->fixed_count = ++i) {
        TAP_REQUIRE(given && given[i].name && given[i].tensor,
                    "each fixed input needs a name and a tensor");
        TAP_TRY_IN(tap_model_find_input(model, given[i].name, &index), "cannot fix an input");
        const tap_port *port = tap_model_input(model, index);
        TAP_REQUIRE(!tap_fixed_value(options, port->name), "input '%s' is fixed twice; fix it once",
                    port->name);
        TAP_TRY(tap_check_input_type(port, given[i].tensor->dtype));
        TAP_TRY(tap_check_input_shape(port, model->source.resizes_inputs, &given[i].tensor->shape));
        TAP_TRY(tap_tensor_clone(given[i].tensor, arena, &values[i]));
        kept[i] = (tap_feed){port->name, &values[i]};
    }
    return NULL;
}

const tap_tensor *tap_fixed_value(const tap_options *options, const char *input) {
    for (size_t i = 0; i < options->fixed_count; i++) {
        if (strcmp(options->fixed[i].name, input) == 0) {
            return options->fixed[i].tensor;
        }
    }
    return NULL;
}

static tap_status fix(tap_graph *graph, const tap_value *input, const tap_tensor *value) {
    const char *name = tap_arena_format(graph->arena, "%s/fixed", input->name);
    tap_value *constant = name ? tap_graph_add_value(graph, name) : NULL;
    TAP_CHECK_ALLOC(constant);
    constant->tensor = *value;
    constant->kind = TAP_VALUE_WEIGHT;
    constant->is_helper = true;
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            // An output that repeats the input has its name.
            if (node->inputs[i] == input && !node->outputs[0]->is_copy) {
                tap_node_set_input(node, i, constant);
            }
        }
    }
    return NULL;
}

tap_status tap_fold_fixed(const tap_graph *graph, const tap_options *options, tap_arena *arena,
                          tap_graph **folded) {
    TAP_TRY(tap_graph_clone(graph, arena, folded));
    for (size_t i = 0; i < graph->input_count; i++) {
        const tap_tensor *value = tap_fixed_value(options, graph->inputs[i]->name);
        TAP_TRY(value ? fix(*folded, (*folded)->inputs[i], value) : NULL);
    }
    return tap_run_passes(tap_folding_passes, (tap_rewriter){*folded});
}
