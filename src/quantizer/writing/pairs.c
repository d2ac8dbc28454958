#include "quantizer/writing/pairs.h"

#include "ops/quantized/quantization.h"

tap_status tap_allocate_encoding(tap_graph *graph, tap_dtype codes, tap_shape shape,
                                 tap_linear_encoding *encoding) {
    encoding->scales = tap_tensor_plain(TAP_FLOAT32, &shape);
    encoding->zero_points = tap_tensor_plain(codes, &shape);
    TAP_TRY(tap_tensor_allocate(&encoding->scales, graph->arena));
    TAP_TRY(tap_tensor_allocate(&encoding->zero_points, graph->arena));
    tap_tensor_clear(&encoding->scales);
    tap_tensor_clear(&encoding->zero_points);
    return NULL;
}

tap_status tap_single_encoding(tap_graph *graph, const tap_storage *storage,
                               tap_linear_encoding *encoding) {
    *encoding = (tap_linear_encoding){.axis = 1};
    TAP_TRY(tap_allocate_encoding(graph, storage->dtype, (tap_shape){0}, encoding));
    tap_set_real(&encoding->scales, 0, storage->scale);
    tap_set_int(&encoding->zero_points, 0, storage->zero_point);
    return NULL;
}

// A constant if it has a tensor. NULL if memory runs out.
static tap_value *add_beside(tap_graph *graph, const tap_value *x, const char *role,
                             const tap_tensor *tensor) {
    const char *name = tap_arena_format(graph->arena, "%s/%s", x->name, role);
    tap_value *made = name ? tap_graph_add_value(graph, name) : NULL;
    if (made && tensor) {
        made->tensor = *tensor;
        made->kind = TAP_VALUE_WEIGHT;
    }
    return made;
}

// Its name is that of `operands[0]` and the op's.
static tap_status add_node(tap_graph *graph, const tap_op *op, const tap_linear_encoding *encoding,
                           tap_value **operands, tap_value *result, tap_node *before) {
    tap_linear_params *params = tap_arena_copy(graph->arena, op->defaults, sizeof *params);
    TAP_CHECK_ALLOC(params && operands[0] && operands[1] && operands[2] && result);
    params->axis = encoding->axis;
    params->block_size = encoding->block_size;
    const tap_node node = {op,
                           params,
                           tap_arena_format(graph->arena, "%s/%s", operands[0]->name, op->name),
                           .inputs = operands,
                           .outputs = &result,
                           3,
                           1};
    TAP_CHECK_ALLOC(node.name && tap_graph_add_node(graph, &node, before));
    return NULL;
}

tap_status tap_add_pair(tap_graph *graph, tap_value *x, const tap_linear_encoding *encoding,
                        tap_node *before, tap_value **result) {
    tap_value *operands[] = {x, add_beside(graph, x, "scale", &encoding->scales),
                             add_beside(graph, x, "zero_point", &encoding->zero_points)};
    tap_value *codes = add_beside(graph, x, "codes", NULL);
    tap_node *producer = x->producer;
    const bool keeps_name = x->is_output && producer && producer->op != &tap_op_dequantize_linear;
    *result = keeps_name ? x : add_beside(graph, x, "dequantized", NULL);
    if (keeps_name) {
        operands[0] = add_beside(graph, x, "unquantized", NULL);
        TAP_CHECK_ALLOC(operands[0]);
        operands[0]->producer = producer;
        for (size_t i = 0; i < producer->output_count; i++) {
            producer->outputs[i] = producer->outputs[i] == x ? operands[0] : producer->outputs[i];
        }
    }
    TAP_TRY(add_node(graph, &tap_op_quantize_linear, encoding, operands, codes, before));
    operands[0] = codes;
    return add_node(graph, &tap_op_dequantize_linear, encoding, operands, *result, before);
}

tap_status tap_read_codes(tap_graph *graph, tap_node *node, size_t input,
                          const tap_linear_encoding *encoding, void *codes) {
    const tap_value *x = node->inputs[input];
    tap_tensor held = tap_tensor_plain(encoding->zero_points.dtype, &x->tensor.shape);
    held.data = codes;
    if (!codes) {
        tap_quantization q = tap_quantization_of(&encoding->scales, &encoding->zero_points);
        tap_quantize_along(&q, (int)encoding->axis, encoding->block_size, held.shape.rank);
        TAP_TRY(tap_tensor_allocate(&held, graph->arena));
        tap_quantize(&x->tensor, &q, &held);
    }
    tap_value *operands[] = {add_beside(graph, x, "codes", &held),
                             add_beside(graph, x, "scale", &encoding->scales),
                             add_beside(graph, x, "zero_point", &encoding->zero_points)};
    tap_value *result = add_beside(graph, x, "dequantized", NULL);
    TAP_TRY(add_node(graph, &tap_op_dequantize_linear, encoding, operands, result, node));
    tap_node_set_input(node, input, result);
    return NULL;
}
