#include "debug/replay/graph_index.h"

#include <stdlib.h>

#include "ops/quantized/linear.h"
#include "session/model.h"

bool tap_computes(const tap_node *node) {
    return !(node->op->flags & TAP_OP_VIEW) && !tap_is_qdq(node);
}

bool tap_is_product(const tap_node *node) {
    return node->op == &tap_op_conv || node->op == &tap_op_conv_transpose ||
           node->op == &tap_op_matmul || node->op == &tap_op_gemm;
}

tap_storage tap_encoding_of(const tap_node *node) {
    const tap_tensor *zero = tap_optional_input(node, 2);
    if (!tap_is_dequantize(node) || !tap_has_one_encoding(node)) {
        return (tap_storage){0};
    }
    return (tap_storage){zero ? zero->dtype : TAP_UINT8,
                         .scale = (float)tap_real_at(tap_input(node, 1), 0),
                         .zero_point = zero ? (int32_t)tap_int_at(zero, 0) : 0};
}

// 0 unless the node quantises its first input.
static size_t quantized_bits(const tap_node *node) {
    const tap_op *op = node->op;
    const tap_value *zero = tap_input_value(node, 2);
    if (tap_is_quantize(node)) {
        return tap_is_constant(zero) ? tap_dtype_bits(zero->tensor.dtype) : 8;
    }
    const bool is_dynamic = op == &tap_op_dynamic_quantize_linear ||
                            op == &tap_op_dynamic_quantize_matmul ||
                            op == &tap_op_dynamic_quantize_lstm;
    return is_dynamic ? 8 : 0;
}

static bool chooses(const tap_node *node) {
    return node->op == &tap_op_arg_max || node->op == &tap_op_arg_min || node->op == &tap_op_top_k;
}

static bool is_fixed(const tap_graph_index *graph_index, const tap_value *value) {
    return !value || tap_is_constant(value) || tap_map_get_name(&graph_index->fixed, value->name);
}

static tap_status note(tap_graph_index *graph_index, tap_map *map, const tap_value *value) {
    const bool is_new = !tap_map_get_name(map, value->name);
    return is_new ? tap_map_put_name(map, &graph_index->arena, value->name, (void *)value) : NULL;
}

static tap_status read_graph(tap_graph_index *graph_index, const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        bool has_fixed_inputs = !node->body_count;
        for (size_t i = 0; i < node->input_count; i++) {
            has_fixed_inputs &=
                is_fixed(graph_index, node->inputs[i]) || tap_has_input(node->op->type_inputs, i);
        }
        for (size_t i = 0; i < node->output_count; i++) {
            TAP_TRY(note(graph_index, &graph_index->values, node->outputs[i]));
            if (has_fixed_inputs || (node->op->flags & TAP_OP_READS_SHAPE)) {
                TAP_TRY(note(graph_index, &graph_index->fixed, node->outputs[i]));
            }
        }
        const size_t bits = has_fixed_inputs ? 0 : quantized_bits(node);
        if (bits && (!graph_index->quantized_bits || bits < graph_index->quantized_bits)) {
            graph_index->quantized_bits = bits;
        }
        if (chooses(node)) {
            TAP_TRY(note(graph_index, &graph_index->scores, node->inputs[0]));
        }
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(read_graph(graph_index, node->bodies[b]));
        }
    }
    return NULL;
}

tap_status tap_graph_index_build(const tap_model *model, tap_graph_index *graph_index) {
    return read_graph(graph_index, model->source.graph);
}

void tap_graph_index_release(tap_graph_index *graph_index) {
    tap_arena_release(&graph_index->arena);
}

static int in_model_order(const void *a, const void *b) {
    const tap_node *const *first = a;
    const tap_node *const *second = b;
    return ((*first)->id > (*second)->id) - ((*first)->id < (*second)->id);
}

// `seen` is keyed by address, of nodes and of values alike.
static tap_status visit(tap_map *seen, tap_arena *arena, const void *item, bool *is_new) {
    *is_new = !tap_map_get(seen, &item, sizeof item);
    const void *key = *is_new ? tap_arena_copy(arena, &item, sizeof item) : item;
    TAP_CHECK_ALLOC(key);
    return *is_new ? tap_map_put(seen, arena, key, sizeof item, seen) : NULL;
}

tap_status tap_find_layer_nodes(const tap_graph_index *graph_index, const tap_trace *trace,
                                const char *name, tap_arena *arena, tap_layer_nodes *layer_nodes) {
    const tap_value *result = tap_map_get_name(&graph_index->values, name);
    tap_map seen = {0};
    *layer_nodes = (tap_layer_nodes){0};
    if (!result) {
        return NULL;
    }
    TAP_APPEND(arena, layer_nodes->nodes, layer_nodes->node_count, result->producer);
    for (size_t done = 0; done < layer_nodes->node_count; done++) {
        const tap_node *node = layer_nodes->nodes[done];
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_value *input = node->inputs[i];
            if (is_fixed(graph_index, input) || tap_has_input(node->op->type_inputs, i)) {
                continue;
            }
            const bool is_edge = !input->producer || tap_trace_find(trace, input->name);
            bool is_new = false;
            TAP_TRY(visit(&seen, arena, is_edge ? (const void *)input : input->producer, &is_new));
            if (is_new && is_edge) {
                TAP_APPEND(arena, layer_nodes->inputs, layer_nodes->input_count, input);
            } else if (is_new) {
                TAP_APPEND(arena, layer_nodes->nodes, layer_nodes->node_count, input->producer);
            }
        }
    }
    qsort((void *)layer_nodes->nodes, layer_nodes->node_count, sizeof *layer_nodes->nodes,
          in_model_order);
    return NULL;
}

const tap_node *tap_find_chooser(const tap_graph_index *graph_index, const char *name) {
    const tap_value *value = tap_map_get_name(&graph_index->values, name);
    const tap_node *node = value ? value->producer : NULL;
    while (node && ((node->op->flags & TAP_OP_VIEW) || node->op == &tap_op_cast)) {
        value = node->inputs[0];
        node = value->producer;
    }
    return node && chooses(node) && value == node->outputs[node->output_count - 1] ? node : NULL;
}
