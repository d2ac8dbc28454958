// ggml's views are strides over memory. Here they become a Reshape, Slices and a Transpose.

#ifndef TAP_GGML_VIEW_H
#define TAP_GGML_VIEW_H

#include "binding.h"
#include "graph_builder.h"

// An expression for a ggml tensor. Along `token_axis`, unless that is NO_AXIS, it is padded.
typedef struct operand {
    expr *expr;
    int token_axis;
} operand;

// The source's elements as a box, whose axes are the view's in the order of their strides. It has
// one more at the end, for what the smallest stride steps over.
typedef struct view {
    tap_shape box;
    int64_t starts[RANK + 1];
    tap_shape part;
    int64_t order[RANK]; // the axis of the box for each of the view's
    int token_axis;      // of the view, if the source's padding can pass through it
    int source_token_axis;
    int64_t tokens;
} view;

// False if `wanted` is not such a view of `source`.
bool view_plan(const binding *source, int token_axis, const binding *wanted, view *v);
operand view_apply(const view *v, expr *source);

#endif
