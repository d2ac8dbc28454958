#include "quantizer/roles.h"

#include <math.h>

#include "ops/image/resize.h"
#include "ops/layers/matmul.h"
#include "plan/constraints.h"

// Parts whose magnitudes differ by more than this lose over three bits in one encoding.
#define UNLIKE_RATIO 8

bool tap_is_layer(const tap_node *node) {
    const tap_gemm_params *gemm = node->op == &tap_op_gemm ? node->params : NULL;
    if (gemm ? gemm->transA || !gemm->transB || gemm->alpha != 1 || gemm->beta != 1
             : !TAP_IS_ONE_OF(node->op, &tap_op_conv, &tap_op_conv_transpose)) {
        return false;
    }
    const tap_tensor *bias = tap_optional_input(node, 2);
    return bias && tap_inputs_are_constant(node, 1) && bias->dtype == TAP_FLOAT32 &&
           bias->shape.rank == 1 && tap_tensor_count(tap_input(node, 1)) &&
           (!gemm || bias->shape.dims[0] == tap_input(node, 1)->shape.dims[0]);
}

bool tap_takes_no_memory(const tap_node *node) {
    return (node->op->flags & TAP_OP_VIEW) ||
           TAP_IS_ONE_OF(node->op, &tap_op_transpose, &tap_op_slice, &tap_op_split);
}

bool tap_only_moves(const tap_node *node) {
    if (node->op == &tap_op_resize) {
        return ((const tap_resize_params *)node->params)->mode == TAP_FILTER_NEAREST;
    }
    return tap_takes_no_memory(node) ||
           TAP_IS_ONE_OF(node->op, &tap_op_gather, &tap_op_gather_elements, &tap_op_gather_nd,
                         &tap_op_expand, &tap_op_tile, &tap_op_depth_to_space,
                         &tap_op_space_to_depth, &tap_op_max_pool, &tap_op_global_max_pool,
                         &tap_op_reduce_max, &tap_op_reduce_min);
}

static bool quantizes_all_operands(const tap_node *node) {
    return TAP_IS_ONE_OF(node->op, &tap_op_add, &tap_op_sub, &tap_op_mul, &tap_op_div, &tap_op_max,
                         &tap_op_min, &tap_op_sum, &tap_op_where, &tap_op_prelu, &tap_op_concat,
                         &tap_op_matmul, &tap_op_gemm, &tap_op_conv, &tap_op_conv_transpose,
                         &tap_op_layer_norm, &tap_op_instance_norm);
}

static bool quantizes_first_operand(const tap_node *node) {
    return TAP_IS_ONE_OF(node->op, &tap_op_relu, &tap_op_clip, &tap_op_leaky_relu, &tap_op_elu,
                         &tap_op_sigmoid, &tap_op_hard_sigmoid, &tap_op_hard_swish, &tap_op_tanh,
                         &tap_op_gelu, &tap_op_softmax, &tap_op_log_softmax, &tap_op_abs,
                         &tap_op_neg, &tap_op_exp, &tap_op_sqrt, &tap_op_sin, &tap_op_cos,
                         &tap_op_average_pool, &tap_op_global_average_pool, &tap_op_reduce_mean,
                         &tap_op_reduce_sum, &tap_op_resize, &tap_op_pad, &tap_op_lp_norm);
}

bool tap_is_quantized_operand(const tap_node *node, size_t input) {
    return input == 0 || (quantizes_all_operands(node) && !tap_is_layer(node));
}

const tap_node **tap_find_sole_readers(const tap_graph *graph) {
    const tap_node **readers = TAP_NEW(graph->arena, const tap_node *, graph->value_count);
    for (const tap_node *node = graph->first; readers && node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && node->inputs[i]->uses == 1) {
                readers[node->inputs[i]->id] = node;
            }
        }
    }
    return readers;
}

static bool joins_unlike_ranges(const tap_node *node, const tap_sighting *sightings) {
    double least = INFINITY;
    double most = 0;
    for (size_t i = 0; node->op == &tap_op_concat && i < node->input_count; i++) {
        const double peak = node->inputs[i] ? sightings[node->inputs[i]->id].peak : 0;
        least = peak > 0 ? fmin(least, peak) : least;
        most = fmax(most, peak);
    }
    return most > UNLIKE_RATIO * least;
}

static bool is_implied_clamp(const tap_node *node, const tap_scheme_node *nodes) {
    const tap_node *producer = node->inputs[0]->producer;
    return TAP_IS_ONE_OF(node->op, &tap_op_relu, &tap_op_clip) && node->inputs[0]->uses == 1 &&
           producer && nodes[producer->id].role == TAP_ROLE_FIXED_POINT &&
           !TAP_IS_ONE_OF(producer->op, &tap_op_sigmoid, &tap_op_hard_sigmoid, &tap_op_tanh,
                          &tap_op_softmax);
}

// Whether it turns floats into a decision that no product reads, or reads what such a node gave.
static bool is_tail(const tap_node *node, const tap_sighting *sightings, bool leads_to_product,
                    const tap_scheme_node *nodes) {
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
        if (producer && nodes[producer->id].role == TAP_ROLE_TAIL) {
            return true;
        }
    }
    const tap_node *producer = tap_input_value(node, 0) ? node->inputs[0]->producer : NULL;
    if (!producer || nodes[producer->id].role == TAP_ROLE_FLOAT ||
        (node->op->flags & TAP_OP_READS_SHAPE)) {
        return !leads_to_product &&
               (tap_is_selection(node) || joins_unlike_ranges(node, sightings));
    }
    const bool decides =
        node->op == &tap_op_top_k || !tap_dtype_is_float(sightings[node->outputs[0]->id].dtype);
    return tap_is_selection(node) ||
           (!leads_to_product && (decides || joins_unlike_ranges(node, sightings)));
}

static tap_role choose_role(const tap_node *node, const tap_sighting *sightings,
                            const tap_scheme_node *nodes) {
    if (node->constraint != TAP_UNCONSTRAINED || node->outputs[0]->is_copy ||
        sightings[node->outputs[0]->id].dtype != TAP_FLOAT32 || tap_node_is_foldable(node)) {
        return TAP_ROLE_FLOAT;
    }
    if (tap_only_moves(node)) {
        return TAP_ROLE_MOVE;
    }
    const bool has_settings = quantizes_first_operand(node) && node->op != &tap_op_resize &&
                              node->op != &tap_op_pad && !tap_inputs_are_constant(node, 1);
    if (tap_is_spelled_out_norm(node) || has_settings ||
        !(quantizes_all_operands(node) || quantizes_first_operand(node))) {
        return TAP_ROLE_FLOAT;
    }
    return is_implied_clamp(node, nodes) ? TAP_ROLE_CLAMP : TAP_ROLE_FIXED_POINT;
}

// What the nodes before and after one show of it.
typedef struct context {
    bool leads_to_product;
    bool follows_data; // of floats: an input, or a table that is looked into
    bool needs_digits;
} context;

static context *of_producer(context *all, const tap_value *value) {
    return value && value->producer ? &all[value->producer->id] : NULL;
}

// Positions are multiplied into angles of which every digit counts, and the floor before a Log is
// finer than any step.
static void look_back(const tap_node *node, context *all) {
    context *own = &all[node->id];
    own->needs_digits |= !own->follows_data && TAP_IS_ONE_OF(node->op, &tap_op_sin, &tap_op_cos);
    for (size_t i = 0; i < node->input_count; i++) {
        context *earlier = of_producer(all, node->inputs[i]);
        if (earlier) {
            earlier->leads_to_product |= own->leads_to_product || node->op->flops;
            earlier->needs_digits |=
                (own->needs_digits && !own->follows_data) ||
                (node->op == &tap_op_log && TAP_IS_ONE_OF(node->inputs[i]->producer->op,
                                                          &tap_op_clip, &tap_op_max, &tap_op_add));
        }
    }
}

tap_status tap_assign_roles(tap_graph *graph, const tap_sighting *sightings,
                            tap_scheme_node *nodes) {
    TAP_TRY(tap_assign_constraints(graph));
    context *all = TAP_NEW(graph->arena, context, graph->node_count);
    TAP_CHECK_ALLOC(all);
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count && !(node->op->flags & TAP_OP_READS_SHAPE); i++) {
            const tap_value *x = node->inputs[i];
            const bool is_source =
                x &&
                (tap_is_constant(x) ? node->op == &tap_op_gather && x->tensor.dtype == TAP_FLOAT32
                                    : sightings[x->id].dtype == TAP_FLOAT32);
            all[node->id].follows_data |=
                of_producer(all, x) ? of_producer(all, x)->follows_data : is_source;
        }
    }
    for (const tap_node *node = graph->last; node; node = node->previous) {
        look_back(node, all);
    }
    TAP_EACH_NODE (node, graph) {
        const context *own = &all[node->id];
        nodes[node->id].role = is_tail(node, sightings, own->leads_to_product, nodes)
                                   ? TAP_ROLE_TAIL
                               : own->needs_digits ? TAP_ROLE_FLOAT
                                                   : choose_role(node, sightings, nodes);
    }
    return NULL;
}
