// An edge keeps 16 bits only if both its ends are wide, and then all their other tensors are wide
// too. Neighbouring edges share that cost, so the search widens runs of them: always the run that
// saves the most noise for each element.

#include "quantizer/widths.h"

enum { LONGEST_RUN = 32 };

typedef struct edge_list {
    tap_edge **at;
    size_t count;
} edge_list;

typedef struct gain {
    double noise;
    size_t elements;
} gain;

typedef struct search {
    tap_scheme *scheme;
    const tap_graph *graph;
    edge_list *edges;         // by node id: those that it reads or writes
    size_t *wide_ends;        // by the id of a tensor's value: its edges' ends that are wide
    const tap_node **flipped; // by the run being tried
    size_t flipped_count;
} search;

static bool is_wide(const search *s, const tap_node *node) {
    return !node || s->scheme->nodes[node->id].is_wide;
}

static gain widen(search *s, const tap_node *node, gain sum) {
    if (is_wide(s, node)) {
        return sum;
    }
    s->scheme->nodes[node->id].is_wide = true;
    s->flipped[s->flipped_count++] = node;
    sum.elements += s->scheme->nodes[node->id].magnified_elements;
    for (size_t i = 0; i < s->edges[node->id].count; i++) {
        const tap_edge *edge = s->edges[node->id].at[i];
        const bool is_precise = is_wide(s, edge->reader) && is_wide(s, edge->source->writer);
        sum.noise += is_precise && !edge->is_always_narrow ? edge->noise : 0;
        sum.elements += s->wide_ends[edge->source->value->id]++ ? 0 : edge->source->elements;
    }
    return sum;
}

static void undo(search *s) {
    for (; s->flipped_count; s->flipped_count--) {
        const tap_node *node = s->flipped[s->flipped_count - 1];
        s->scheme->nodes[node->id].is_wide = false;
        for (size_t i = 0; i < s->edges[node->id].count; i++) {
            s->wide_ends[s->edges[node->id].at[i]->source->value->id]--;
        }
    }
}

static gain widen_edge(search *s, size_t index, gain sum) {
    const tap_edge *edge = s->scheme->edges[index];
    return widen(s, edge->reader, widen(s, edge->source->writer, sum));
}

// Widens the best run that has at most `room` more elements. Its gain is zero if there is none.
static gain widen_best_run(search *s, size_t room) {
    double best_rate = 0;
    size_t best_first = 0;
    size_t best_end = 0;
    for (size_t first = 0; first < s->scheme->edge_count; first++) {
        gain sum = {0};
        for (size_t i = first; i < tap_min_size(first + LONGEST_RUN, s->scheme->edge_count); i++) {
            sum = widen_edge(s, i, sum);
            if (!s->flipped_count || sum.elements > room) {
                break;
            }
            const double rate = sum.noise / (double)(sum.elements + 1);
            if (rate > best_rate) {
                best_rate = rate;
                best_first = first;
                best_end = i + 1;
            }
        }
        undo(s);
    }
    gain sum = {0};
    for (size_t i = best_first; i < best_end; i++) {
        sum = widen_edge(s, i, sum);
    }
    s->flipped_count = 0;
    return sum;
}

static tap_status list_edge(search *s, const tap_node *node, tap_edge *edge, tap_arena *arena) {
    if (node) {
        TAP_APPEND(arena, s->edges[node->id].at, s->edges[node->id].count, edge);
    }
    return NULL;
}

static tap_status choose(search *s, double max_wide, tap_arena *arena) {
    tap_scheme *scheme = s->scheme;
    s->edges = TAP_NEW(arena, edge_list, s->graph->node_count);
    s->wide_ends = TAP_NEW(arena, size_t, s->graph->value_count);
    s->flipped = TAP_NEW(arena, const tap_node *, (size_t)2 * LONGEST_RUN);
    TAP_CHECK_ALLOC(s->edges && s->wide_ends && s->flipped);
    for (size_t i = 0; i < scheme->edge_count; i++) {
        TAP_TRY(list_edge(s, scheme->edges[i]->reader, scheme->edges[i], arena));
        TAP_TRY(list_edge(s, scheme->edges[i]->source->writer, scheme->edges[i], arena));
    }
    tap_set_all_widths(scheme, s->graph, max_wide >= 1);
    const size_t most = (size_t)(max_wide * (double)scheme->elements);
    for (size_t wide = scheme->float_elements; wide <= most && max_wide > 0 && max_wide < 1;) {
        const gain made = widen_best_run(s, most - wide);
        wide = made.noise > 0 ? wide + made.elements : SIZE_MAX;
    }
    tap_settle_widths(scheme);
    return NULL;
}

tap_status tap_choose_widths(tap_quantizer *q, double max_wide) {
    tap_arena scratch = {0};
    tap_status status = choose(&(search){&q->scheme, q->graph}, max_wide, &scratch);
    tap_arena_release(&scratch);
    return status;
}
