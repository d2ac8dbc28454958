#include "plan/constraints.h"

// An input of at most this many elements may take part in shape arithmetic whole.
enum { SMALL_INPUT_ELEMENTS = 64 };

// What is demanded of a value, weakest first.
typedef enum demand { ANY, EXACT, AT_PLAN_TIME } demand;

typedef struct analysis {
    tap_arena *arena;
    bool *is_small;    // by value id: made only from shapes, constants and small inputs
    bool *is_inferred; // by value id: a product has gone into it, as into a network's scores
    demand *demands;   // by value id
} analysis;

bool tap_plans_with_value(const tap_node *node, size_t input) {
    if (node->constraint == TAP_ON_HOST) {
        return !(node->op->flags & TAP_OP_READS_SHAPE) &&
               !tap_has_input(node->op->type_inputs, input);
    }
    return tap_has_input(node->op->shape_inputs, input);
}

// A list of integers of unknown length, such as one length per sample, counts as small.
static bool is_small_input(const tap_tensor *declared) {
    const tap_shape *shape = &declared->shape;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank && count <= SMALL_INPUT_ELEMENTS; axis++) {
        if (shape->dims[axis] < 0) {
            return shape->rank == 1 && declared->dtype && !tap_dtype_is_float(declared->dtype);
        }
        count *= tap_min(shape->dims[axis], SMALL_INPUT_ELEMENTS + 1);
    }
    return shape->rank >= 0 && count <= SMALL_INPUT_ELEMENTS;
}

static bool is_small(const analysis *a, const tap_value *value) {
    return !value || tap_is_constant(value) || a->is_small[value->id];
}

static void find_small_values(analysis *a, const tap_graph *graph) {
    for (size_t i = 0; i < graph->input_count; i++) {
        a->is_small[graph->inputs[i]->id] = is_small_input(&graph->inputs[i]->tensor);
    }
    TAP_EACH_NODE (node, graph) {
        bool small = node->op->flags & (TAP_OP_CHEAP | TAP_OP_SHRINKS);
        for (size_t i = 0; i < node->input_count; i++) {
            small =
                small && (is_small(a, node->inputs[i]) || tap_has_input(node->op->type_inputs, i));
        }
        for (size_t i = 0; i < node->output_count; i++) {
            a->is_small[node->outputs[i]->id] = small || (node->op->flags & TAP_OP_READS_SHAPE);
        }
    }
}

static bool reads_inferred(const analysis *a, const tap_node *node) {
    bool reads = false;
    for (size_t i = 0; i < node->input_count; i++) {
        reads |= node->inputs[i] && a->is_inferred[node->inputs[i]->id];
    }
    return reads && !(node->op->flags & TAP_OP_READS_SHAPE);
}

static void find_inferred_values(analysis *a, const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->output_count; i++) {
            a->is_inferred[node->outputs[i]->id] = node->op->flops || reads_inferred(a, node);
        }
    }
}

// A selection picks among a network's results. Rounding may rightly tip it, so although it decides
// sizes, the network before it need not be exact.
static bool is_threshold(const analysis *a, const tap_node *node) {
    const tap_op *op = node->op;
    return (op == &tap_op_greater || op == &tap_op_greater_or_equal || op == &tap_op_less ||
            op == &tap_op_less_or_equal) &&
           reads_inferred(a, node);
}

static bool selects_among(const analysis *a, const tap_node *node, size_t input) {
    return tap_is_selection(node) && node->inputs[input] && a->is_inferred[node->inputs[input]->id];
}

static void raise_demand(analysis *a, const tap_value *value, demand least) {
    if (value && a->demands[value->id] < least) {
        a->demands[value->id] = least;
    }
}

static tap_placement_constraint choose_constraint(const analysis *a, const tap_node *node) {
    // A prebuilt graph can run only on the backend that it was built for.
    if (node->op == &tap_op_ep_context) {
        return TAP_UNCONSTRAINED;
    }
    if (is_threshold(a, node)) {
        return node->constraint;
    }
    demand most = ANY;
    for (size_t i = 0; i < node->output_count; i++) {
        const demand own = a->demands[node->outputs[i]->id];
        most = own > most ? own : most;
    }
    const unsigned flags = node->op->flags;
    const bool is_arithmetic =
        (flags & TAP_OP_CHEAP) || ((flags & TAP_OP_SHRINKS) && is_small(a, node->inputs[0]));
    if ((flags & TAP_OP_READS_SHAPE) || (most == AT_PLAN_TIME && is_arithmetic)) {
        return TAP_ON_HOST;
    }
    return most != ANY || tap_is_selection(node) ? TAP_EXACT_ON_CPU : node->constraint;
}

static tap_status analyse(tap_graph *graph, size_t exact_outputs, tap_arena *arena,
                          const demand **demands);

// Whether a value that one trip hands to the next decides a shape in it.
static bool carries_demand(const tap_node *node, const demand *inner) {
    const tap_graph *body = node->bodies[0];
    const size_t first = node->op == &tap_op_loop ? 2 : 0;
    for (size_t i = first; i < body->input_count - body->capture_count; i++) {
        if (inner[body->inputs[i]->id] != ANY) {
            return true;
        }
    }
    return false;
}

static tap_status visit_bodies(analysis *a, tap_node *node) {
    // The conditions and the trip count decide which shapes there will be.
    const size_t deciders = node->op == &tap_op_loop ? 2 : node->op == &tap_op_if;
    const size_t own_count = tap_node_own_input_count(node);
    for (size_t b = 0, captured = own_count; b < node->body_count; b++) {
        tap_graph *body = node->bodies[b];
        const demand *inner = NULL;
        if (node->constraint != TAP_EXACT_ON_CPU) {
            TAP_TRY(analyse(body, node->op == &tap_op_loop, a->arena, &inner));
            node->constraint = carries_demand(node, inner) ? TAP_EXACT_ON_CPU : node->constraint;
        }
        if (node->constraint == TAP_EXACT_ON_CPU) {
            TAP_TRY(analyse(body, body->output_count, a->arena, &inner));
        }
        for (size_t i = body->input_count - body->capture_count; i < body->input_count; i++) {
            raise_demand(a, node->inputs[captured++], inner[body->inputs[i]->id] ? EXACT : ANY);
        }
    }
    for (size_t i = 0; i < (node->constraint == TAP_EXACT_ON_CPU ? own_count : deciders); i++) {
        raise_demand(a, node->inputs[i], EXACT);
    }
    return NULL;
}

// The first `exact_outputs` outputs decide shapes outside the graph.
static tap_status analyse(tap_graph *graph, size_t exact_outputs, tap_arena *arena,
                          const demand **demands) {
    analysis a = {arena, TAP_NEW(arena, bool, graph->value_count),
                  TAP_NEW(arena, bool, graph->value_count),
                  TAP_NEW(arena, demand, graph->value_count)};
    TAP_CHECK_ALLOC(a.is_small && a.is_inferred && a.demands);
    find_inferred_values(&a, graph);
    find_small_values(&a, graph);
    for (size_t i = 0; i < exact_outputs; i++) {
        raise_demand(&a, graph->outputs[i], EXACT);
    }
    for (tap_node *node = graph->last; node; node = node->previous) {
        node->constraint = choose_constraint(&a, node);
        if (node->body_count) {
            TAP_TRY(visit_bodies(&a, node));
            continue;
        }
        for (size_t i = 0; i < node->input_count; i++) {
            if (tap_plans_with_value(node, i)) {
                raise_demand(&a, node->inputs[i], AT_PLAN_TIME);
            } else if (node->constraint == TAP_EXACT_ON_CPU &&
                       !tap_has_input(node->op->type_inputs, i) && !selects_among(&a, node, i)) {
                raise_demand(&a, node->inputs[i], EXACT);
            }
        }
    }
    *demands = a.demands;
    return NULL;
}

tap_status tap_assign_constraints(tap_graph *graph) {
    tap_arena scratch = {0};
    const demand *unused = NULL;
    tap_status status = analyse(graph, 0, &scratch, &unused);
    tap_arena_release(&scratch);
    return status;
}
