// A depth-first sort with its own stack, since a graph may be far deeper than the call stack.

#include "graph/graph.h"

typedef enum visit { UNSEEN, OPEN, PLACED } visit;

typedef struct frame {
    tap_node *node;
    size_t next_input;
} frame;

typedef struct sorter {
    visit *visits; // by node id
    frame *stack;
    tap_node **order;
    size_t placed;
} sorter;

static tap_status place_with_producers(sorter *s, tap_node *root) {
    size_t depth = 0;
    s->stack[depth++] = (frame){root, 0};
    s->visits[root->id] = OPEN;
    while (depth) {
        frame *top = &s->stack[depth - 1];
        if (top->next_input == top->node->input_count) {
            s->visits[top->node->id] = PLACED;
            s->order[s->placed++] = top->node;
            depth--;
            continue;
        }
        const tap_value *input = top->node->inputs[top->next_input++];
        tap_node *producer = input ? input->producer : NULL;
        if (producer && s->visits[producer->id] != PLACED) {
            TAP_REQUIRE(s->visits[producer->id] == UNSEEN,
                        "node '%s' depends on its own result through '%s'; a graph has no cycles",
                        producer->name, input->name);
            s->visits[producer->id] = OPEN;
            s->stack[depth++] = (frame){producer, 0};
        }
    }
    return NULL;
}

static tap_status sort(tap_graph *graph, tap_arena *scratch) {
    sorter s = {
        .visits = TAP_NEW(scratch, visit, graph->node_count),
        .stack = TAP_NEW(scratch, frame, graph->node_count),
        .order = TAP_NEW(scratch, tap_node *, graph->node_count),
    };
    TAP_CHECK_ALLOC(s.visits && s.stack && s.order);
    TAP_EACH_NODE (node, graph) {
        if (s.visits[node->id] == UNSEEN) {
            TAP_TRY(place_with_producers(&s, node));
        }
    }
    for (size_t i = 0; i < s.placed; i++) {
        s.order[i]->previous = i ? s.order[i - 1] : NULL;
        s.order[i]->next = i + 1 < s.placed ? s.order[i + 1] : NULL;
    }
    graph->first = s.placed ? s.order[0] : NULL;
    graph->last = s.placed ? s.order[s.placed - 1] : NULL;
    return NULL;
}

tap_status tap_graph_sort(tap_graph *graph) {
    tap_arena scratch = {0};
    tap_status status = sort(graph, &scratch);
    tap_arena_release(&scratch);
    return status;
}
