#include "quantizer/simulation/simulation.h"

#include "base/threads.h"

tap_status tap_simulation_open(tap_simulation *s) {
    const tap_quantizer *q = s->quantizer;
    TAP_TRY(tap_stepper_open(&s->stepper, q->model, q->graph, q->threads));
    size_t most = 1;
    TAP_EACH_NODE (node, q->graph) {
        most = tap_max_size(most, node->input_count);
    }
    tap_arena *arena = &s->stepper.arena;
    s->values = TAP_NEW(arena, tap_tensor, q->graph->value_count);
    s->real_weights = TAP_NEW(arena, tap_tensor, q->graph->node_count);
    s->operands = TAP_NEW(arena, tap_value, most);
    s->buffers = TAP_NEW(arena, tap_buffer, most);
    TAP_CHECK_ALLOC(s->values && s->real_weights && s->operands && s->buffers);
    s->buffer_count = most;
    return NULL;
}

void tap_simulation_close(tap_simulation *s) {
    for (; s->buffer_count; s->buffer_count--) {
        tap_buffer_release(&s->buffers[s->buffer_count - 1]);
    }
    tap_stepper_close(&s->stepper);
}

tap_status tap_with_exact_simulation(tap_quantizer *q,
                                     tap_status (*work)(tap_quantizer *q, tap_simulation *s)) {
    tap_simulation s = {q};
    tap_status status = tap_simulation_open(&s);
    status = status ? status : work(q, &s);
    tap_simulation_close(&s);
    return status;
}

typedef struct rounding {
    tap_unary_kernel *kernel;
    const float *x;
    float *y;
    tap_storage encodings[2];
} rounding;

static void round_range(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const rounding *r = context;
    for (size_t i = 0; i < (r->encodings[0].dtype == r->encodings[1].dtype ? 1 : 2); i++) {
        const tap_storage *e = &r->encodings[i];
        const tap_unary_params f = {TAP_UNARY_FAKE_QUANTIZE, (float)-e->zero_point,
                                    (float)(tap_dtype_highest(e->dtype) - e->zero_point), e->scale};
        r->kernel((i ? r->y : r->x) + begin, r->y + begin, end - begin, &f);
    }
}

// Moves commute with rounding, so a tensor is rounded where it is read, as stored and as converted.
static tap_status round_operand(const tap_simulation *s, const tap_edge *edge, tap_buffer *buffer,
                                tap_tensor *tensor) {
    if (!edge->source || !(s->rounds || edge == s->narrow_edge)) {
        return NULL;
    }
    const tap_quantizer *q = s->quantizer;
    const tap_storage *encodings = edge->source->encodings;
    TAP_TRY(tap_buffer_reserve(buffer, tap_tensor_bytes(tensor), 0));
    rounding r = {q->kernels.unary[TAP_UNARY_FAKE_QUANTIZE],
                  tensor->data,
                  buffer->data,
                  {encodings[0], encodings[0]}};
    if (s->rounds) {
        r.encodings[0] = encodings[edge->source->is_stored_wide];
        r.encodings[1] = tap_edge_encoding(&q->scheme, edge);
    }
    tap_parallel_for(q->threads, tap_tensor_count(tensor), 1, round_range, &r);
    tensor->data = buffer->data;
    return NULL;
}

static tap_status use_codes(tap_simulation *s, const tap_node *layer, const tap_layer_codes *own) {
    tap_tensor *weights = &s->real_weights[layer->id];
    if (!weights->data) {
        const tap_channels channels = tap_channels_of(layer);
        *weights = tap_tensor_plain(TAP_FLOAT32, &tap_input(layer, 1)->shape);
        TAP_TRY(tap_tensor_allocate(weights, &s->stepper.arena));
        float *real_values = weights->data;
        for (size_t run = 0; run < tap_tensor_count(weights) / channels.run; run++) {
            for (size_t i = run * channels.run; i < (run + 1) * channels.run; i++) {
                real_values[i] = (float)own->codes[i] * own->scales[run % channels.count];
            }
        }
    }
    s->operands[1].tensor = *weights;
    s->operands[2].tensor.data = own->bias;
    return NULL;
}

tap_status tap_simulate_node(tap_simulation *s, const tap_node *node) {
    const tap_scheme_node *nodes = s->quantizer->scheme.nodes;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i]) {
            continue;
        }
        tap_value *operand = &s->operands[i];
        *operand = *node->inputs[i];
        operand->tensor = tap_is_constant(operand) ? operand->tensor : s->values[operand->id];
        const tap_edge *edge = nodes ? &nodes[node->id].edges[i] : NULL;
        if (edge && edge->source) {
            operand->kind = TAP_VALUE_VARIABLE;
            TAP_TRY(round_operand(s, edge, &s->buffers[i], &operand->tensor));
        }
    }
    if (s->weights && s->weights[node->id].codes) {
        TAP_TRY(use_codes(s, node, &s->weights[node->id]));
    }
    return tap_step(&s->stepper, node, s->operands, s->values);
}

tap_status tap_simulate(tap_simulation *s, const tap_sample_set *set, size_t sample) {
    const tap_graph *graph = s->quantizer->graph;
    for (size_t i = 0; i < graph->input_count; i++) {
        s->values[graph->inputs[i]->id] = set->inputs.tensors[sample * graph->input_count + i];
    }
    TAP_EACH_NODE (node, graph) {
        TAP_TRY_IN(tap_is_simulated(s->quantizer, node) ? tap_simulate_node(s, node) : NULL,
                   "sample %zu", set->numbers[sample]);
    }
    return NULL;
}

tap_status tap_read_judged(tap_simulation *s, const tap_judged *judged, tap_tensor *tensor) {
    *tensor = s->values[judged->value->id];
    return round_operand(s, &judged->edge, &s->buffers[0], tensor);
}

void tap_rest_sample(const tap_quantizer *q, const tap_sample_set *set, size_t sample) {
    tap_stash_rest(&set->inputs, sample * q->graph->input_count, q->graph->input_count);
}
