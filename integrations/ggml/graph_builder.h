// A graph on its way to a tap_builder. Equal work is built once, and what no output needs is left
// out. A failure is remembered until draft_finish, and calls after it give a harmless expression.

#ifndef TAP_GGML_GRAPH_BUILDER_H
#define TAP_GGML_GRAPH_BUILDER_H

#include "host.h"
#include "pool.h"

typedef struct graph_builder graph_builder;
typedef struct expr expr;

enum { MOST_INPUTS = 4, MOST_ATTRIBUTES = 4 };

// A node. Its lists end at the first empty place, and its strings are literals.
typedef struct node_spec {
    const char *op;
    expr *inputs[MOST_INPUTS];
    tap_attribute attributes[MOST_ATTRIBUTES];
    const char *domain;
} node_spec;

// clang-format off
#define INT_ATTRIBUTE(name, number) {name, TAP_ATTRIBUTE_INT, {.integer = (number)}}
#define FLOAT_ATTRIBUTE(name, number) {name, TAP_ATTRIBUTE_FLOAT, {.real = (number)}}
#define STRING_ATTRIBUTE(name, text) {name, TAP_ATTRIBUTE_STRING, {.string = (text)}}
#define INTS_ATTRIBUTE(name, at, count) {name, TAP_ATTRIBUTE_INTS, {.ints = {at, (size_t)(count)}}}
// clang-format on

typedef enum expr_kind {
    EXPR_INPUT,
    EXPR_BORROWED,
    EXPR_CONSTANT,
    EXPR_RESULT,
    EXPR_SECOND_RESULT,
} expr_kind;

// A tensor of the graph.
struct expr {
    graph_builder *graph_builder;
    expr_kind kind;
    tap_dtype dtype;
    tap_shape shape;
    const char *name; // once the graph builder is finished, if an output needs it; else NULL
    // The rest is the graph builder's own.
    node_spec node_spec;
    expr *second;
    const void *data;
    const char *stem;
    const char *role;
    const void *key;
    size_t key_size;
    int64_t number;
    bool is_output;
    bool is_needed;
    expr *previous;
    expr *next;
};

// Starts zeroed, and must not move.
struct graph_builder {
    pool pool;
    tap_status status;
    const char *subject; // the name of the ggml node that is being built
    // Once it is finished: bytes that are equal only for graph builders that give the same model.
    char *key;
    size_t key_size;
    tap_map exprs;
    tap_map names;
    expr *first;
    expr *last;
    expr spare;
};

void builder_release(graph_builder *d);
// Keeps the first failure. Accepts success.
void builder_note(graph_builder *d, tap_status status);

expr *builder_input(graph_builder *d, const char *name, tap_dtype dtype, tap_shape shape);
// Borrows the data.
expr *builder_borrowed(graph_builder *d, const char *name, tap_dtype dtype, tap_shape shape,
                       const void *data);
// Copies the data, which is float32 or int64.
expr *builder_constant(graph_builder *d, tap_dtype dtype, tap_shape shape, const void *data);
expr *builder_node(node_spec node, tap_dtype dtype, tap_shape shape);
// The second output of the node that gives `first`. It has the same type and shape.
expr *builder_second(expr *first);
// The same values under the subject's own name. Other expressions are named "<subject>/<op>".
expr *builder_result(expr *value);
// Outputs are numbered in the order in which their expressions were built.
void builder_output(expr *result);

// Settles the names and the key.
TAP_MUST_USE tap_status builder_finish(graph_builder *d);
// Whether a finished graph builder has a node or tensor of this name.
bool builder_has(const graph_builder *d, const char *name);
TAP_MUST_USE tap_status builder_export(const graph_builder *d, tap_builder **builder);

#endif
