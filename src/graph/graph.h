// Values, nodes and where they came from.
//
// One structure serves from loading to running. In a model's graph only constants have a type and
// shape; in a plan's graph every value has, and the backend points each at its data as it runs.
// Everything lives in the graph's arena. A copy shares names, parameters and constant data with
// its original, which must therefore outlive it.

#ifndef TAP_GRAPH_GRAPH_H
#define TAP_GRAPH_GRAPH_H

#include "tensor/tensor.h"

typedef struct tap_graph tap_graph;
typedef struct tap_node tap_node;
typedef struct tap_op tap_op;

typedef enum tap_value_kind {
    TAP_VALUE_VARIABLE, // an input, or the output of a node
    TAP_VALUE_WEIGHT,   // a constant whose data lives as long as the model
    TAP_VALUE_FOLDED,   // a constant whose data lives as long as one plan
} tap_value_kind;

typedef struct tap_value {
    tap_tensor tensor;
    const char *name;
    tap_node *producer;            // NULL for inputs and constants
    const struct tap_facts *facts; // set in plans for the NPU; see plan/facts/facts.h
    uint32_t id;                   // below the graph's value_count: an index for side tables
    uint32_t uses;                 // by nodes, and as an output of the graph
    tap_value_kind kind;
    bool is_output;       // of this graph
    bool is_model_output; // of the whole model
    bool is_dequantized;  // a constant that the model stores quantised
    bool has_outliers;    // a weight that 8 bits would spoil; see ops/quantized/weights.h
    bool is_helper;       // the user's model has no tensor of this name
    bool is_copy; // an output that repeats an input, a weight or another output, and its name
} tap_value;

// The user's nodes that a node stands for, in the model's order.
typedef struct tap_origin {
    const tap_source *const *sources;
    size_t count;
} tap_origin;

// What the user, or the shapes of later nodes, demand of a node. Later ones demand more.
typedef enum tap_placement_constraint {
    TAP_UNCONSTRAINED,
    TAP_MOVED_TO_CPU, // an override has it run on the CPU in full precision
    TAP_EXACT_ON_CPU, // a later shape depends on its result: it runs on the CPU in full precision
    TAP_ON_HOST,      // shape arithmetic: it is evaluated while planning
} tap_placement_constraint;

struct tap_node {
    const tap_op *op;
    const void *params; // the op's own struct
    const char *name;
    tap_origin origin;
    tap_value **inputs; // NULL for an optional input that is left out
    tap_value **outputs;
    size_t input_count;
    size_t output_count;
    // A body's inputs are its formal ones and then the values that it captures from outside.
    // The node's inputs are its own, and then the captured values of each body in turn.
    tap_graph **bodies;
    size_t body_count;
    tap_placement_constraint constraint;
    uint32_t id; // below the graph's node_count: an index for side tables
    tap_node *previous;
    tap_node *next;
};

// Nodes are in an order that can be run. Each output has a producer, and is listed once.
struct tap_graph {
    tap_arena *arena;
    tap_node *first;
    tap_node *last;
    tap_value **inputs;
    tap_value **outputs;
    size_t input_count;
    size_t output_count;
    size_t capture_count; // how many of the inputs, at the end, are captured values
    uint32_t value_count; // ever made, removed ones included
    uint32_t node_count;
};

// The loop's body may remove `node` or earlier nodes, and add nodes before it.
#define TAP_EACH_NODE(name, graph)                                                                 \
    for (tap_node *name = (graph)->first; name; (name) = (name)->next) // NOLINT: it declares `name`

// Those that return a pointer return NULL when memory runs out.
tap_graph *tap_graph_create(tap_arena *arena);
tap_value *tap_graph_add_value(tap_graph *graph, const char *name);
// A new value with the name, kind and tensor of one from any graph.
tap_value *tap_graph_add_like(tap_graph *graph, const tap_value *model);
// A new value named "<node>/<role>".
tap_value *tap_graph_add_helper(tap_graph *graph, const tap_node *node, const char *role);
// The same, but a plain constant of `kind`, whose elements are yet to be set.
tap_value *tap_graph_add_constant(tap_graph *graph, const tap_node *node, const char *role,
                                  tap_value_kind kind, tap_dtype dtype, const tap_shape *shape);
// The same, but a weight that holds one number.
tap_value *tap_graph_add_scalar(tap_graph *graph, const tap_node *node, const char *role,
                                tap_dtype dtype, double number);
TAP_MUST_USE tap_status tap_graph_add_input(tap_graph *graph, tap_value *value);
TAP_MUST_USE tap_status tap_graph_add_output(tap_graph *graph, tap_value *value);

// Adds a copy of `pattern`, with its own lists of inputs and outputs, in front of `before` or, if
// that is NULL, at the end. The pattern's values must be this graph's.
tap_node *tap_graph_add_node(tap_graph *graph, const tap_node *pattern, tap_node *before);
// Adds a node like one of another graph. `map` gives this graph's value for each of the other's
// ids; where it holds NULL, a like value is made and entered.
tap_node *tap_graph_import_node(tap_graph *graph, const tap_node *node, tap_value **map);
// Its outputs stay, without a producer.
void tap_graph_remove_node(tap_graph *graph, tap_node *node);
// For code that builds a graph. A pass uses tap_patch_input instead.
void tap_node_set_input(tap_node *node, size_t index, tap_value *value);

// Copies a graph and its bodies.
TAP_MUST_USE tap_status tap_graph_clone(const tap_graph *graph, tap_arena *arena, tap_graph **copy);
// Puts the nodes in an order that can be run, changing a valid order not at all. Refuses a cycle.
TAP_MUST_USE tap_status tap_graph_sort(tap_graph *graph);
// Checks the invariants stated here. A failure is a bug in whatever last changed the graph.
TAP_MUST_USE tap_status tap_graph_verify(const tap_graph *graph);

static inline bool tap_is_constant(const tap_value *value) {
    return value && value->kind != TAP_VALUE_VARIABLE;
}

// These three return NULL for an optional input or output that is left out.

static inline tap_value *tap_input_value(const tap_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline const tap_tensor *tap_optional_input(const tap_node *node, size_t index) {
    const tap_value *value = tap_input_value(node, index);
    return value ? &value->tensor : NULL;
}

static inline tap_tensor *tap_optional_output(const tap_node *node, size_t index) {
    return index < node->output_count ? &node->outputs[index]->tensor : NULL;
}

static inline const tap_tensor *tap_input(const tap_node *node, size_t index) {
    return &node->inputs[index]->tensor;
}

static inline tap_tensor *tap_output(const tap_node *node, size_t index) {
    return &node->outputs[index]->tensor;
}

// Whether every input from `first` on is constant or left out.
bool tap_inputs_are_constant(const tap_node *node, size_t first);

// What the names of a body's nodes start with: "If_3/then/" for the attribute "then_branch" of the
// node "If_3". NULL if memory runs out.
const char *tap_body_path(tap_arena *arena, const char *node, const char *attribute);

// How many of a node's inputs are its own, rather than captured by a body.
size_t tap_node_own_input_count(const tap_node *node);

#endif
