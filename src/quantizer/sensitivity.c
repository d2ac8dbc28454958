#include "quantizer/sensitivity.h"

#include <stdio.h>
#include <string.h>

#include "quantizer/simulation/simulation.h"
#include "quantizer/snr.h"

typedef struct meter {
    tap_quantizer *q;
    tap_simulation exact;
    tap_simulation trial;
    bool *has_changed; // by value id
} meter;

static bool is_affected(const meter *m, const tap_node *node) {
    const tap_edge *edges = m->q->scheme.nodes[node->id].edges;
    bool is_so = false;
    for (size_t i = 0; i < node->input_count; i++) {
        is_so |= &edges[i] == m->trial.narrow_edge ||
                 (node->inputs[i] && m->has_changed[node->inputs[i]->id]);
    }
    return is_so && tap_is_simulated(m->q, node) && !(node->op->flags & TAP_OP_READS_SHAPE);
}

// Runs only what follows the edge, on the sample that `exact` has just run.
static tap_status measure(meter *m, const tap_edge *edge, double *noise) {
    const tap_graph *graph = m->q->graph;
    const tap_scheme *scheme = &m->q->scheme;
    memcpy(m->trial.values, m->exact.values, graph->value_count * sizeof *m->trial.values);
    memset(m->has_changed, 0, graph->value_count * sizeof *m->has_changed);
    m->trial.narrow_edge = edge;
    TAP_EACH_NODE (node, graph) {
        if (is_affected(m, node)) {
            TAP_TRY(tap_simulate_node(&m->trial, node));
            for (size_t i = 0; i < node->output_count; i++) {
                m->has_changed[node->outputs[i]->id] = true;
            }
        }
    }
    *noise = 0;
    for (const tap_judged *j = scheme->judged; j < scheme->judged + scheme->judged_count; j++) {
        tap_tensor actual;
        double own = 0;
        if (m->has_changed[j->value->id] || &j->edge == edge) {
            TAP_TRY(tap_read_judged(&m->trial, j, &actual));
            TAP_TRY(tap_relative_noise(&actual, &m->exact.values[j->value->id], &own));
        }
        *noise += own;
    }
    return NULL;
}

// One number has a code of its own.
static bool is_exact(const tap_edge *edge) {
    const tap_value *value = edge->source->value;
    return tap_is_constant(value) && tap_tensor_is_uniform(&value->tensor);
}

static tap_status measure_all(meter *m, size_t samples) {
    tap_quantizer *q = m->q;
    TAP_TRY(tap_simulation_open(&m->exact));
    TAP_TRY(tap_simulation_open(&m->trial));
    m->has_changed = TAP_NEW(&q->arena, bool, q->graph->value_count);
    TAP_CHECK_ALLOC(m->has_changed);
    for (size_t i = 0; i < samples; i++) {
        tap_text text;
        snprintf(text.chars, sizeof text.chars,
                 "measuring what each tensor costs, on sample %zu of %zu", i + 1, samples);
        tap_announce(q, text.chars);
        TAP_TRY(tap_simulate(&m->exact, &q->fitted, i * q->fitted.count / samples));
        for (size_t at = 0; at < q->scheme.edge_count; at++) {
            tap_edge *edge = q->scheme.edges[at];
            double noise = 0;
            TAP_TRY(is_exact(edge) ? NULL : measure(m, edge, &noise));
            edge->noise += noise / (double)samples;
            edge->source->noise += noise / (double)samples;
        }
    }
    return NULL;
}

tap_status tap_measure_edges(tap_quantizer *q, size_t most_samples) {
    meter m = {q, {q}, {q}};
    tap_status status = measure_all(&m, tap_min_size(most_samples, q->fitted.count));
    tap_simulation_close(&m.exact);
    tap_simulation_close(&m.trial);
    return status;
}
