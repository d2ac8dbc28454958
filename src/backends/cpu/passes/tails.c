#include "backends/cpu/passes/tails.h"

#include <math.h>

#include "backends/cpu/products.h"
#include "backends/cpu/tail.h"
#include "graph/rewrite.h"

enum { MOST_INPUTS = TAP_INTEGER_INPUTS + TAP_MAX_LINKS, FEWEST_SCATTERED_CHANNELS = 32 };

static bool is_unary(const tap_link *link, tap_unary_kind kind) {
    return !link->is_binary && link->unary.kind == kind;
}

static bool is_factor(const tap_link *link) {
    return is_unary(link, TAP_UNARY_AFFINE) && link->unary.beta == 0 && signbit(link->unary.beta);
}

static bool is_offset(const tap_link *link) {
    return is_unary(link, TAP_UNARY_AFFINE) && link->unary.alpha == 1;
}

// Whether rounding to the grid of `snap` already keeps within the bounds of `clamp`.
static bool makes_needless(const tap_link *snap, const tap_link *clamp) {
    const tap_unary *grid = &snap->unary;
    return is_unary(snap, TAP_UNARY_SNAP) && is_unary(clamp, TAP_UNARY_CLAMP) &&
           clamp->unary.alpha <= grid->alpha * grid->gamma &&
           clamp->unary.beta >= grid->beta * grid->gamma;
}

// Appends a link, or merges it with the last where that changes no result.
static void append(tap_tail *tail, const tap_link *link) {
    tap_link *last = tail->count ? &tail->links[tail->count - 1] : NULL;
    if (last && is_factor(last) && is_offset(link)) {
        last->unary.beta = link->unary.beta;
    } else if (!last || !makes_needless(last, link)) {
        tail->links[tail->count++] = *link;
    }
}

// The node that makes `value` for one reader alone, if it has a tail.
static const tap_node *private_carrier(const tap_value *value) {
    const tap_node *node = value->producer;
    return node && node->tail && value->uses == 1 ? node : NULL;
}

// Sets `product` to the links that give x times what `gate` makes of x, if there are such.
static bool multiply_gate(const tap_tail *gate, tap_tail *product) {
    const tap_link *first = &gate->links[0];
    const tap_link *second = &gate->links[1];
    tap_link link = {.input = TAP_NO_INPUT};
    if (gate->count == 1 && is_unary(first, TAP_UNARY_SIGMOID)) {
        link.unary = (tap_unary){TAP_UNARY_SWISH, 1};
    } else if (gate->count == 1 && is_unary(first, TAP_UNARY_HARD_SIGMOID)) {
        link.unary = (tap_unary){TAP_UNARY_HARD_SWISH, first->unary.alpha, first->unary.beta};
    } else if (gate->count == 2 && is_factor(first) && is_unary(second, TAP_UNARY_SIGMOID)) {
        link.unary = (tap_unary){TAP_UNARY_SWISH, first->unary.alpha};
    } else if (gate->count == 2 && is_offset(first) && is_unary(second, TAP_UNARY_CLAMP) &&
               second->unary.alpha == 0 && second->unary.beta > 0 && isnormal(second->unary.beta)) {
        const float top = second->unary.beta;
        link.unary = (tap_unary){TAP_UNARY_HARD_SWISH, 1 / top, first->unary.beta / top};
        append(product, &link);
        link.unary = (tap_unary){TAP_UNARY_AFFINE, top, -0.0F};
    } else {
        return false;
    }
    append(product, &link);
    return true;
}

// Swish and its kin, spelled out. They read x twice, which would keep them from its producer.
static tap_status merge_gate(tap_graph *graph, tap_node *node) {
    const tap_link *link = &node->tail->links[0];
    if (node->tail->count != 1 || !tap_link_reads_input(link) || link->binary != TAP_BINARY_MUL) {
        return NULL;
    }
    for (size_t side = 0; side < 2; side++) {
        const tap_node *gate = private_carrier(node->inputs[side]);
        tap_value *x = node->inputs[1 - side];
        tap_tail tail = {.stands_alone = true};
        if (gate && gate->tail->stands_alone && gate->inputs[0] == x &&
            multiply_gate(gate->tail, &tail)) {
            node->tail = tap_arena_copy(graph->arena, &tail, sizeof tail);
            TAP_CHECK_ALLOC(node->tail);
            return tap_graph_fuse(graph, node,
                                  &(tap_fusion){node->op, node->params, node->name, &x, 1});
        }
    }
    return NULL;
}

static size_t count_views(const tap_node *node) {
    size_t count = tap_tensor_count(tap_input(node, 0)) > 1;
    for (size_t i = 0; i < node->tail->count; i++) {
        const tap_link *link = &node->tail->links[i];
        count += tap_link_reads_input(link) && tap_tensor_count(tap_input(node, link->input)) > 1;
    }
    return count;
}

// Whether the node can go on the end of `carrier`, which makes its input `through`.
static bool can_join(const tap_node *carrier, const tap_node *node, size_t through) {
    const tap_tensor *between = tap_input(node, through);
    const tap_tensor *y = tap_output(node, 0);
    if (!tap_shape_equal(&between->shape, &y->shape) || between->dtype != y->dtype ||
        between->storage.layout != y->storage.layout ||
        carrier->tail->count + node->tail->count > TAP_MAX_LINKS) {
        return false;
    }
    if (carrier->tail->stands_alone) {
        return count_views(carrier) + count_views(node) <= TAP_WALK_MAX_VIEWS + 1;
    }
    // A phase's results are scattered, and too short for a vector if there are few channels.
    if (carrier->op == &tap_op_conv_transpose && y->shape.dims[1] < FEWEST_SCATTERED_CHANNELS) {
        return false;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        tap_operand unused;
        if (!tap_operand_strides(tap_input(node, i), y, &unused)) {
            return false;
        }
    }
    // A product with a vector has no axis of columns.
    return tap_input(carrier, 1)->shape.rank > 1 || carrier->op == &tap_op_matmul_nbits;
}

static tap_status join(tap_graph *graph, const tap_node *carrier, tap_node *node, size_t through) {
    tap_tail *tail = tap_arena_copy(graph->arena, carrier->tail, sizeof *tail);
    TAP_CHECK_ALLOC(tail);
    tap_value *inputs[MOST_INPUTS] = {NULL};
    for (size_t i = 0; i < carrier->input_count; i++) {
        inputs[i] = carrier->inputs[i];
    }
    // The places of the op's own optional inputs stay empty.
    size_t count =
        tap_max_size(carrier->input_count, tail->stands_alone ? 0 : carrier->op->inputs.most);
    for (size_t i = 0; i < node->tail->count; i++) {
        tap_link link = node->tail->links[i];
        if (tap_link_reads_input(&link)) {
            const bool is_turned = link.input == through;
            inputs[count] = node->inputs[is_turned ? 0 : link.input];
            link.input = count++;
            link.is_swapped ^= is_turned;
        }
        append(tail, &link);
    }
    // A Cast that changes nothing may be run as a view, so it must not give its op to any work.
    const tap_node *main = tail->stands_alone && !carrier->tail->count ? node : carrier;
    node->tail = tail;
    return tap_graph_fuse(graph, node,
                          &(tap_fusion){main->op, main->params, main->name, inputs, count});
}

static tap_status join_to_producer(tap_graph *graph, tap_node *node) {
    // The first link's operands can change places.
    const tap_link *first = &node->tail->links[0];
    const size_t ways[] = {0, node->tail->count && tap_link_reads_input(first) ? first->input : 0};
    const tap_node *best = NULL;
    size_t through = 0;
    for (size_t i = 0; i < TAP_COUNT_OF(ways); i++) {
        const tap_node *carrier = private_carrier(node->inputs[ways[i]]);
        if (carrier && can_join(carrier, node, ways[i]) &&
            (!best || (best->tail->stands_alone && !carrier->tail->stands_alone))) {
            best = carrier;
            through = ways[i];
        }
    }
    return best ? join(graph, best, node, through) : NULL;
}

tap_status tap_join_tails(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        if (node->tail && node->tail->stands_alone) {
            TAP_TRY(merge_gate(graph, node));
            TAP_TRY(join_to_producer(graph, node));
        }
    }
    return NULL;
}
