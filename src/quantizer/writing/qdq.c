#include "quantizer/writing/qdq.h"

#include <math.h>

#include "quantizer/gains.h"
#include "quantizer/writing/pairs.h"

typedef struct writer {
    tap_graph *graph;
    const tap_scheme *scheme;
    tap_value **stored;    // by value id: what its pair gives
    tap_value **converted; // likewise, in the other width
} writer;

static tap_status add_pair(const writer *w, tap_value *x, tap_storage storage, tap_node *before,
                           tap_value **result) {
    tap_linear_encoding encoding;
    TAP_TRY(tap_single_encoding(w->graph, &storage, &encoding));
    return tap_add_pair(w->graph, x, &encoding, before, result);
}

static tap_status store(const writer *w, tap_value *x, tap_node *before) {
    const tap_encoded *source = w->scheme->sources[x->id];
    return source ? add_pair(w, x, source->encodings[source->is_stored_wide], before,
                             &w->stored[x->id])
                  : NULL;
}

static tap_status read_constant(const writer *w, tap_node *node, size_t input,
                                const tap_encoded *source) {
    tap_linear_encoding encoding;
    TAP_TRY(tap_single_encoding(w->graph, &source->encodings[source->is_stored_wide], &encoding));
    return tap_read_codes(w->graph, node, input, &encoding, NULL);
}

static tap_status read_operand(const writer *w, tap_node *node, size_t input) {
    const tap_scheme_node *own = &w->scheme->nodes[node->id];
    const tap_edge *edge = &own->edges[input];
    const tap_value *x = node->inputs[input];
    const bool moves = own->role == TAP_ROLE_MOVE && input == 0;
    if (!x || tap_is_constant(x)) {
        const tap_encoded *source = moves ? w->scheme->sources[node->outputs[0]->id] : edge->source;
        return source ? read_constant(w, node, input, source) : NULL;
    }
    const tap_encoded *source = w->scheme->sources[x->id];
    // A node in floats reads an input of the model as it is.
    if (!source || (!source->writer && source->value == x && !moves && !edge->source)) {
        return NULL;
    }
    tap_value *operand = w->stored[x->id];
    if (edge->source && tap_is_read_wide(w->scheme, edge) != source->is_stored_wide) {
        TAP_TRY(w->converted[x->id] ? NULL
                                    : add_pair(w, operand, tap_edge_encoding(w->scheme, edge), node,
                                               &w->converted[x->id]));
        operand = w->converted[x->id];
    }
    tap_node_set_input(node, input, operand);
    return NULL;
}

// Has a layer read its input times whole gains, and divides its scales by them.
static tap_status magnify(const writer *w, tap_node *layer, float *scales, tap_storage *input) {
    const tap_scheme_node *own = &w->scheme->nodes[layer->id];
    const tap_shape *filter = &tap_input(layer, 1)->shape;
    tap_shape column = {filter->rank - 1};
    for (int axis = 0; axis < column.rank; axis++) {
        column.dims[axis] = axis ? 1 : filter->dims[0];
    }
    tap_value *operands[] = {
        layer->inputs[0],
        tap_graph_add_constant(w->graph, layer, "gains", TAP_VALUE_WEIGHT, TAP_FLOAT32, &column)};
    tap_value *result = tap_graph_add_helper(w->graph, layer, "magnified");
    TAP_CHECK_ALLOC(operands[1] && result);
    for (size_t i = 0; i < (size_t)filter->dims[0]; i++) {
        tap_set_real(&operands[1]->tensor, i, floorf(own->gains[i]));
        scales[i] /= floorf(own->gains[i]);
    }
    const tap_node pattern = {&tap_op_mul,
                              tap_op_mul.defaults,
                              result->name,
                              .inputs = operands,
                              .outputs = &result,
                              2,
                              1};
    tap_node *product = tap_graph_add_node(w->graph, &pattern, layer);
    TAP_CHECK_ALLOC(product);
    tap_linear_encoding whole;
    *input = tap_magnified_encoding(own->edges->source);
    TAP_TRY(tap_single_encoding(w->graph, &(tap_storage){TAP_UINT16, .scale = 1.0F / 256}, &whole));
    TAP_TRY(tap_read_codes(w->graph, product, 1, &whole, NULL));
    TAP_TRY(add_pair(w, result, *input, layer, &result));
    tap_node_set_input(layer, 0, result);
    return NULL;
}

// A bias is added to the integer sums, so its scale is theirs.
static tap_status read_weights(const writer *w, tap_node *layer, const tap_layer_codes *own) {
    const tap_channels channels = tap_channels_of(layer);
    const tap_scheme_node *planned = &w->scheme->nodes[layer->id];
    tap_storage input = tap_edge_encoding(w->scheme, planned->edges);
    TAP_TRY(planned->gains && planned->is_wide ? magnify(w, layer, own->scales, &input) : NULL);
    const size_t count = tap_tensor_count(tap_input(layer, 2));
    tap_linear_encoding weights = {.axis = channels.axis};
    tap_linear_encoding bias = {0};
    int32_t *codes = TAP_NEW(w->graph->arena, int32_t, count);
    TAP_CHECK_ALLOC(codes);
    TAP_TRY(tap_allocate_encoding(w->graph, TAP_INT8, (tap_shape){1, {(int64_t)channels.count}},
                                  &weights));
    TAP_TRY(tap_allocate_encoding(w->graph, TAP_INT32, tap_input(layer, 2)->shape, &bias));
    weights.scales.data = own->scales;
    for (size_t i = 0; i < count; i++) {
        const float scale = input.scale * own->scales[i % channels.count];
        tap_set_real(&bias.scales, i, scale);
        codes[i] = (int32_t)fmin(fmax(rint((double)own->bias[i] / scale), INT32_MIN), INT32_MAX);
    }
    TAP_TRY(tap_read_codes(w->graph, layer, 1, &weights, own->codes));
    return tap_read_codes(w->graph, layer, 2, &bias, codes);
}

tap_status tap_apply_scheme(tap_quantizer *q, const tap_layer_codes *weights) {
    tap_graph *graph = q->graph;
    const writer w = {graph, &q->scheme, TAP_NEW(&q->arena, tap_value *, graph->value_count),
                      TAP_NEW(&q->arena, tap_value *, graph->value_count)};
    TAP_CHECK_ALLOC(w.stored && w.converted);
    tap_node *next = graph->first;
    for (size_t i = 0; i < graph->input_count; i++) {
        TAP_TRY(store(&w, graph->inputs[i], next));
    }
    while (next) {
        tap_node *node = next;
        next = node->next;
        for (size_t i = 0; i < node->input_count; i++) {
            TAP_TRY(read_operand(&w, node, i));
        }
        TAP_TRY(weights[node->id].codes ? read_weights(&w, node, &weights[node->id]) : NULL);
        for (size_t i = 0; i < node->output_count; i++) {
            TAP_TRY(store(&w, node->outputs[i], next));
        }
    }
    return NULL;
}
