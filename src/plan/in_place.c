#include "plan/in_place.h"

static const tap_value *updated_by(const tap_value *output) {
    const tap_node *node = output->producer;
    const tap_updates updates = node->op->updates;
    for (size_t i = 0; i < updates.count && updates.output + i < node->output_count; i++) {
        if (node->outputs[updates.output + i] == output) {
            return tap_input_value(node, updates.input + i);
        }
    }
    return NULL;
}

tap_status tap_find_updated_inputs(const tap_graph *graph, const tap_value ***updated) {
    uint32_t *shape_uses = TAP_NEW(graph->arena, uint32_t, graph->value_count);
    *updated = TAP_NEW(graph->arena, const tap_value *, graph->output_count);
    TAP_CHECK_ALLOC(shape_uses && *updated);
    TAP_EACH_NODE (node, graph) {
        if (node->op->flags & TAP_OP_READS_SHAPE) {
            shape_uses[node->inputs[0]->id]++;
        }
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        const tap_value *input = updated_by(graph->outputs[i]);
        if (input && !input->producer && !tap_is_constant(input) &&
            input->uses == shape_uses[input->id] + 1) {
            (*updated)[i] = input;
        }
    }
    return NULL;
}

// Strides could put elements anywhere, so such a tensor is taken to overlap.
static bool may_overlap(const tap_tensor *a, const tap_tensor *b) {
    const uintptr_t first = (uintptr_t)a->data;
    const uintptr_t second = (uintptr_t)b->data;
    return a->storage.strides ||
           (first < second + tap_tensor_bytes(b) && second < first + tap_tensor_bytes(a));
}

bool tap_is_only_input_in(const tap_graph *graph, const tap_value *input,
                          const tap_tensor *tensor) {
    const tap_tensor *given = &input->tensor;
    bool is_only = given->data == tensor->data && given->dtype == tensor->dtype &&
                   tap_shape_equal(&given->shape, &tensor->shape) && tap_tensor_is_plain(given) &&
                   tap_tensor_is_plain(tensor);
    for (size_t i = 0; is_only && i < graph->input_count; i++) {
        is_only = graph->inputs[i] == input || !may_overlap(&graph->inputs[i]->tensor, tensor);
    }
    return is_only;
}
