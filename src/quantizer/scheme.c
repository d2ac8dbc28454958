#include "quantizer/scheme.h"

#include "quantizer/roles.h"

typedef struct planner {
    tap_scheme *scheme;
    tap_arena *arena;
    const tap_sighting *sightings;
    bool takes_wide_operands;
    bool *varies;    // by value id: with the inputs' data
    bool *is_needed; // by value id: a node with a width reads it, perhaps after moves
    bool *is_judged; // by value id
} planner;

static tap_role role_of(const planner *p, const tap_node *node) {
    return p->scheme->nodes[node->id].role;
}

static bool is_real(const planner *p, const tap_value *value) {
    return value && (tap_is_constant(value) ? value->tensor.dtype
                                            : p->sightings[value->id].dtype) == TAP_FLOAT32;
}

static size_t counted_elements(const planner *p, const tap_value *value) {
    return is_real(p, value) && p->varies[value->id]
               ? tap_shape_count(&p->sightings[value->id].shape)
               : 0;
}

static tap_status add_tensor(planner *p, const tap_value *value, const tap_node *writer,
                             tap_encoded **made) {
    *made = tap_arena_copy(p->arena, &(tap_encoded){value, writer}, sizeof **made);
    TAP_CHECK_ALLOC(*made);
    if (writer) {
        p->scheme->nodes[writer->id].result = *made;
    }
    TAP_APPEND(p->arena, p->scheme->tensors, p->scheme->tensor_count, *made);
    return NULL;
}

// Gives a result the encoding of `source`, or of its own if that is NULL and it needs one.
static tap_status add_result(planner *p, const tap_value *value, const tap_node *writer,
                             tap_encoded *source, bool is_stored) {
    if (!source && is_real(p, value) && (writer || p->is_needed[value->id])) {
        TAP_TRY(add_tensor(p, value, writer, &source));
    }
    const size_t elements = is_stored ? counted_elements(p, value) : 0;
    p->scheme->sources[value->id] = is_real(p, value) ? source : NULL;
    p->scheme->elements += elements;
    *(source ? &source->elements : &p->scheme->float_elements) += elements;
    return NULL;
}

static tap_status add_edge(planner *p, const tap_node *node, size_t input) {
    const tap_value *value = node->inputs[input];
    tap_edge *edge = &p->scheme->nodes[node->id].edges[input];
    const bool has_width = role_of(p, node) == TAP_ROLE_FIXED_POINT;
    if (has_width && tap_is_quantized_operand(node, input) && is_real(p, value)) {
        *edge = (tap_edge){p->scheme->sources[value->id], node};
        TAP_TRY(tap_is_constant(value) ? add_tensor(p, value, NULL, &edge->source) : NULL);
        const bool is_factor =
            input == 1 && (node->op == &tap_op_matmul || node->op == &tap_op_gemm);
        const bool is_scale = input == 1 && node->op == &tap_op_layer_norm;
        edge->is_always_narrow = (is_factor && tap_is_constant(value)) ||
                                 ((is_factor || is_scale) && !p->takes_wide_operands);
        edge->source->is_symmetric |= is_factor || (is_scale && p->takes_wide_operands);
    } else if (value && !(node->op->flags & TAP_OP_READS_SHAPE)) {
        tap_encoded *source = p->scheme->sources[value->id];
        edge->source = source && (source->writer || source->value != value) ? source : NULL;
    }
    if (edge->source) {
        TAP_APPEND(p->arena, p->scheme->edges, p->scheme->edge_count, edge);
    }
    return NULL;
}

// A table takes its encoding from each node that looks into it.
static tap_status add_move(planner *p, const tap_node *node) {
    const tap_value *x = node->inputs[0];
    tap_encoded *source = p->scheme->sources[x->id];
    TAP_TRY(tap_is_constant(x) ? add_tensor(p, x, NULL, &source) : NULL);
    for (size_t i = 0; i < node->output_count; i++) {
        TAP_TRY(add_result(p, node->outputs[i], NULL, source, !tap_takes_no_memory(node)));
    }
    return NULL;
}

static tap_status add_node(planner *p, const tap_node *node, const tap_node *const *readers) {
    const tap_role role = role_of(p, node);
    if (role == TAP_ROLE_MOVE) {
        return add_move(p, node);
    }
    for (size_t i = 0; role != TAP_ROLE_TAIL && i < node->input_count; i++) {
        TAP_TRY(add_edge(p, node, i));
    }
    p->scheme->nodes[node->id].stays_in_floats = role == TAP_ROLE_FLOAT && !tap_only_moves(node) &&
                                                 node->op != &tap_op_cast &&
                                                 counted_elements(p, node->outputs[0]);
    const tap_node *writer = role == TAP_ROLE_FIXED_POINT ? node
                             : role == TAP_ROLE_CLAMP     ? node->inputs[0]->producer
                                                          : NULL;
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_node *reader = readers[node->outputs[i]->id];
        if (!reader || role_of(p, reader) != TAP_ROLE_CLAMP) {
            TAP_TRY(add_result(p, node->outputs[i], writer, NULL, !tap_takes_no_memory(node)));
        }
    }
    return NULL;
}

static void trace_values(planner *p, const tap_graph *graph) {
    for (size_t i = 0; i < graph->input_count; i++) {
        p->varies[graph->inputs[i]->id] = true;
    }
    TAP_EACH_NODE (node, graph) {
        bool varies = false;
        for (size_t i = 0; i < node->input_count; i++) {
            varies |= node->inputs[i] && p->varies[node->inputs[i]->id];
        }
        for (size_t i = 0; i < node->output_count; i++) {
            p->varies[node->outputs[i]->id] = varies && !(node->op->flags & TAP_OP_READS_SHAPE);
        }
    }
    for (const tap_node *node = graph->last; node; node = node->previous) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (role_of(p, node) == TAP_ROLE_FIXED_POINT && node->inputs[i] &&
                tap_is_quantized_operand(node, i)) {
                p->is_needed[node->inputs[i]->id] = true;
            }
        }
        const tap_value *moved = role_of(p, node) == TAP_ROLE_MOVE ? node->inputs[0] : NULL;
        for (size_t i = 0; moved && i < node->output_count; i++) {
            p->is_needed[moved->id] |= p->is_needed[node->outputs[i]->id];
        }
    }
}

static tap_status judge(planner *p, const tap_value *value) {
    const tap_node *producer = value ? value->producer : NULL;
    if (!producer || role_of(p, producer) == TAP_ROLE_TAIL || !counted_elements(p, value) ||
        p->is_judged[value->id]) {
        return NULL;
    }
    p->is_judged[value->id] = true;
    const tap_judged made = {value, {p->scheme->sources[value->id]}};
    TAP_APPEND(p->arena, p->scheme->judged, p->scheme->judged_count, made);
    return NULL;
}

static tap_status find_judged(planner *p, const tap_graph *graph) {
    for (size_t i = 0; i < graph->output_count; i++) {
        TAP_TRY(judge(p, graph->outputs[i]));
    }
    TAP_EACH_NODE (node, graph) {
        const bool reads = role_of(p, node) == TAP_ROLE_TAIL;
        for (size_t i = 0; reads && i < node->input_count; i++) {
            TAP_TRY(judge(p, node->inputs[i]));
        }
    }
    for (size_t i = 0; i < p->scheme->judged_count; i++) {
        if (p->scheme->judged[i].edge.source) {
            TAP_APPEND(p->arena, p->scheme->edges, p->scheme->edge_count,
                       &p->scheme->judged[i].edge);
        }
    }
    return NULL;
}

// A move of floats that no node with a width reads stays in floats.
static void demote_idle_move(const planner *p, const tap_node *node) {
    bool is_used = p->scheme->sources[node->inputs[0]->id];
    for (size_t i = 0; i < node->output_count; i++) {
        is_used |= p->is_needed[node->outputs[i]->id];
    }
    p->scheme->nodes[node->id].role = is_used ? TAP_ROLE_MOVE : TAP_ROLE_FLOAT;
}

tap_status tap_plan_scheme(tap_graph *graph, const tap_sighting *sightings,
                           bool takes_wide_operands, tap_scheme *scheme) {
    tap_arena *arena = graph->arena;
    const size_t count = graph->value_count;
    *scheme = (tap_scheme){TAP_NEW(arena, tap_scheme_node, graph->node_count), graph->node_count,
                           TAP_NEW(arena, tap_encoded *, count)};
    planner p = {scheme,
                 arena,
                 sightings,
                 takes_wide_operands,
                 TAP_NEW(arena, bool, count),
                 TAP_NEW(arena, bool, count),
                 TAP_NEW(arena, bool, count)};
    const tap_node **readers = tap_find_sole_readers(graph);
    TAP_CHECK_ALLOC(scheme->nodes && scheme->sources && p.varies && p.is_needed && p.is_judged &&
                    readers);
    TAP_TRY(tap_assign_roles(graph, sightings, scheme->nodes));
    trace_values(&p, graph);
    for (size_t i = 0; i < graph->input_count; i++) {
        TAP_TRY(add_result(&p, graph->inputs[i], NULL, NULL, graph->inputs[i]->uses));
    }
    TAP_EACH_NODE (node, graph) {
        scheme->nodes[node->id].node = node;
        scheme->nodes[node->id].edges = TAP_NEW(arena, tap_edge, node->input_count);
        TAP_CHECK_ALLOC(scheme->nodes[node->id].edges);
        if (role_of(&p, node) == TAP_ROLE_MOVE) {
            demote_idle_move(&p, node);
        }
        TAP_TRY(add_node(&p, node, readers));
    }
    return find_judged(&p, graph);
}

void tap_set_all_widths(tap_scheme *scheme, const tap_graph *graph, bool is_wide) {
    TAP_EACH_NODE (node, graph) {
        scheme->nodes[node->id].is_wide = is_wide;
    }
    tap_settle_widths(scheme);
}

bool tap_is_read_wide(const tap_scheme *scheme, const tap_edge *edge) {
    return edge->reader ? scheme->nodes[edge->reader->id].is_wide && !edge->is_always_narrow
                        : edge->source->is_stored_wide;
}

double tap_settle_widths(tap_scheme *scheme) {
    for (size_t i = 0; i < scheme->tensor_count; i++) {
        tap_encoded *tensor = scheme->tensors[i];
        tensor->is_stored_wide = tensor->writer && scheme->nodes[tensor->writer->id].is_wide;
        tensor->is_ever_wide = tensor->is_stored_wide;
    }
    for (size_t i = 0; i < scheme->edge_count; i++) {
        const tap_edge *edge = scheme->edges[i];
        edge->source->is_ever_wide |= edge->reader && tap_is_read_wide(scheme, edge);
    }
    size_t magnified = 0;
    for (size_t i = 0; i < scheme->node_count; i++) {
        magnified += scheme->nodes[i].is_wide ? scheme->nodes[i].magnified_elements : 0;
    }
    size_t wide = scheme->float_elements + magnified;
    for (size_t i = 0; i < scheme->tensor_count; i++) {
        tap_encoded *tensor = scheme->tensors[i];
        tensor->is_stored_wide |= !tensor->writer && tensor->is_ever_wide;
        wide += tensor->is_ever_wide ? tensor->elements : 0;
    }
    return (double)wide / (double)tap_max_size(scheme->elements + magnified, 1);
}

tap_storage tap_edge_encoding(const tap_scheme *scheme, const tap_edge *edge) {
    return edge->source->encodings[tap_is_read_wide(scheme, edge)];
}
