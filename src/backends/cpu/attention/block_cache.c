#include "backends/cpu/attention/block_cache.h"

#include <string.h>

#include "ops/quantized/dequantize_packed.h"
#include "quant/gguf.h"

static const char q8_0[] = "gguf:q8_0";
static const char q4_0[] = "gguf:q4_0";

tap_dtype tap_block_cache_type(const tap_node *node) {
    if (!node || node->op != &tap_op_dequantize_packed ||
        tap_output(node, 0)->dtype != TAP_FLOAT32) {
        return TAP_DTYPE_NONE;
    }
    const char *format = ((const tap_packed_params *)node->params)->format;
    return !strcmp(format, q8_0)   ? TAP_CACHE_Q8_0
           : !strcmp(format, q4_0) ? TAP_CACHE_Q4_0
                                   : TAP_DTYPE_NONE;
}

// The node as ONNX's Attention. It must not move.
typedef struct plain_node {
    tap_node node;
    tap_value *inputs[4];
    tap_value caches[2]; // float32, over the stored data
} plain_node;

static void see_as_plain(const tap_node *node, plain_node *plain) {
    const tap_block_cache *params = node->params;
    memcpy(plain->inputs, node->inputs, node->input_count * sizeof *plain->inputs);
    plain->node = *node;
    plain->node.op = &tap_op_attention;
    plain->node.params = params->attention;
    plain->node.inputs = plain->inputs;
    for (size_t i = 0; i < TAP_COUNT_OF(plain->caches); i++) {
        plain->caches[i] = *node->inputs[1 + i];
        plain->caches[i].tensor = tap_tensor_plain(TAP_FLOAT32, &params->shapes[i]);
        plain->caches[i].tensor.data = tap_input(node, 1 + i)->data;
        plain->inputs[1 + i] = &plain->caches[i];
    }
}

static tap_status describe(const tap_node *node, tap_attention *a) {
    const tap_block_cache *params = node->params;
    plain_node plain;
    see_as_plain(node, &plain);
    TAP_TRY(tap_attention_describe(&plain.node, a));
    a->key.view.dtype = params->types[0];
    a->value.view.dtype = params->types[1];
    return NULL;
}

static tap_status infer(const tap_node *node) {
    plain_node plain;
    see_as_plain(node, &plain);
    return tap_op_attention.infer(&plain.node);
}

static tap_status widen(const tap_tensor *stored, tap_dtype type, tap_tensor *reals,
                        tap_arena *scratch) {
    TAP_TRY(tap_tensor_allocate(reals, scratch));
    if (!tap_is_block_cache(type)) {
        tap_copy_run(tap_tensor_run(stored, 0), tap_tensor_run(reals, 0), tap_tensor_count(reals));
        return NULL;
    }
    const size_t depth = (size_t)reals->shape.dims[reals->shape.rank - 1];
    const tap_block_matrix matrix =
        tap_gguf_matrix(tap_gguf_find(type == TAP_CACHE_Q8_0 ? q8_0 : q4_0), stored,
                        tap_tensor_count(reals) / depth, depth);
    return tap_dequantize_matrix(&matrix, reals, scratch);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_block_cache *params = node->params;
    plain_node plain;
    see_as_plain(node, &plain);
    for (size_t i = 0; i < TAP_COUNT_OF(plain.caches); i++) {
        TAP_TRY(widen(tap_input(node, 1 + i), params->types[i], &plain.caches[i].tensor, scratch));
    }
    return tap_op_attention.evaluate(&plain.node, scratch);
}

const tap_op tap_op_block_cache_attention = {
    .name = "Attention",
    .inputs = {3, 4},
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_attention_flops,
    .detail = &(const tap_attention_form){describe},
};
