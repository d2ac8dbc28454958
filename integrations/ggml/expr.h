// Small steps from expression to expression. One that would change nothing adds no node.

#ifndef TAP_GGML_EXPR_H
#define TAP_GGML_EXPR_H

#include "graph_builder.h"

#define SHAPE(...) ((tap_shape){(int)TAP_COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

// Room in the graph builder for the elements of a float32 constant. NULL if memory runs out.
float *expr_room(graph_builder *d, int64_t count);
// A constant that broadcasts with `like`, of its type: float32 or int64.
expr *expr_number(const expr *like, double value);
expr *expr_filled(graph_builder *d, tap_shape shape, float value);

// A node whose result is like its first input.
expr *expr_like_first(node_spec node);
// `b` broadcasts to `a`, or `a` to `b`, along each axis.
expr *expr_binary(const char *op, expr *a, expr *b);
expr *expr_scaled(expr *x, float factor);
expr *expr_cast(expr *x, tap_dtype dtype);
// Float32 values, from an expression that holds a ggml type.
expr *expr_floats(expr *x, enum ggml_type type);

expr *expr_reshaped(expr *x, tap_shape shape);
expr *expr_transposed(expr *x, const int64_t *order);
expr *expr_part(expr *x, int axis, int64_t first, int64_t count);
expr *expr_joined(expr *a, expr *b, int axis);
expr *expr_expanded(expr *x, tap_shape shape);

// How an axis grows from "abc".
typedef enum stretch {
    STRETCH_CYCLE, // abcabc
    STRETCH_EACH,  // aabbcc
    STRETCH_LAST,  // abcccc
} stretch;

expr *expr_stretched(expr *x, int axis, int64_t size, stretch how);
// Repeats `x` as ggml's element-wise ops do, but only where broadcasting to `shape` would not.
expr *expr_cycled(expr *x, const tap_shape *shape);

#endif
