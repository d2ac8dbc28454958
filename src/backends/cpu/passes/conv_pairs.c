#include "backends/cpu/conv_pair.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/products.h"
#include "backends/cpu/winograd/tiling.h"

// A tensor of this size and its neighbours crowd any second-level cache.
enum { LARGE_BYTES = 512 << 10 };

static bool is_image_conv(const tap_node *node) {
    return node && tap_product_op(node) == &tap_op_conv && tap_is_constant(node->inputs[1]) &&
           tap_input(node, 0)->shape.rank == 4 && tap_output(node, 0)->dtype == TAP_FLOAT32;
}

// Whether the node's result is large, and loses nothing by being made a line at a time.
static tap_status suits_lines(const tap_cpu *cpu, const tap_node *node, bool *suits) {
    const tap_node main = tap_main_node(node);
    const tap_window_params *params = main.params;
    const tap_tensor *y = tap_output(node, 0);
    *suits = params->group == 1 && y->shape.dims[3] >= (int64_t)(4 * cpu->kernels.floats.mr) &&
             tap_tensor_bytes(y) > tap_min_size(cpu->l2_bytes / 2, LARGE_BYTES) &&
             tap_tensor_bytes(tap_input(node, 1)) <= cpu->l2_bytes / 4;
    if (*suits) {
        tap_window window;
        TAP_TRY(tap_conv_window(&main, params, &window));
        *suits = !tap_choose_tiling(cpu, &main, &window).form;
    }
    return NULL;
}

static tap_status pair_with_producer(const tap_rewriter *rewriter, tap_node *second) {
    const tap_node *first = second->inputs[0]->producer;
    const tap_node main = tap_main_node(second);
    if (!tap_conv_is_depthwise(&main) || second->inputs[0]->uses != 1 || !is_image_conv(first) ||
        first->constraint != second->constraint) {
        return NULL;
    }
    bool suits = false;
    TAP_TRY(suits_lines(tap_cpu_of(rewriter), first, &suits));
    if (!suits) {
        return NULL;
    }
    const tap_conv_pair_params params = {
        {first->op, second->op}, {first->params, second->params}, first->input_count};
    tap_value *inputs[2 * TAP_MAX_FUSED_INPUTS];
    tap_node_spec pair = {&tap_op_conv_pair,
                          tap_arena_copy(rewriter->graph->arena, &params, sizeof params),
                          first->name, inputs};
    TAP_CHECK_ALLOC(pair.params);
    for (size_t i = 0; i < first->input_count; i++) {
        inputs[pair.input_count++] = first->inputs[i];
    }
    for (size_t i = 1; i < second->input_count; i++) {
        inputs[pair.input_count++] = second->inputs[i];
    }
    return tap_patch_node(rewriter, "pair a Conv with a depthwise one", second, &pair);
}

static tap_status run(tap_rewriter *rewriter) {
    const tap_backend *backend = &tap_cpu_of(rewriter)->base;
    // Narrow types are rounded node by node, which the debugger must be able to replay.
    if (backend->precision != TAP_FLOAT32 || backend->weights) {
        return NULL;
    }
    TAP_EACH_NODE (node, rewriter->graph) {
        TAP_TRY(is_image_conv(node) ? pair_with_producer(rewriter, node) : NULL);
    }
    return NULL;
}

const tap_pass tap_cpu_pass_pair_convs = {"pair convolutions", run, .fuses = true};
