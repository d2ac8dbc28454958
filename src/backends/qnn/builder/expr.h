// Expressions, in which lowerings are written. An expression stands for a tensor that has not been
// computed yet. Making one adds nothing to the graph and needs no check: emitting a result adds the
// ops that it depends on, each once, and reports whatever went wrong on the way.

#ifndef TAP_BACKENDS_QNN_BUILDER_EXPR_H
#define TAP_BACKENDS_QNN_BUILDER_EXPR_H

#include "backends/qnn/builder/builder.h"

typedef struct tap_expr tap_expr;

typedef struct tap_exprs {
    tap_expr *const *items;
    size_t count;
} tap_exprs;

// It lives until its node has been lowered.
struct tap_expr {
    tap_qnn_builder *builder;
    tap_dtype dtype;
    tap_shape shape;  // in stored order, of any rank from 1
    tap_value *value; // once there is one; its elements are in the same order
    const char *type; // the QNN op; without one, a view of the first input or else `number`
    tap_expr *inputs[3];
    tap_qnn_param params[TAP_QNN_MAX_PARAMS];
    double number;
    tap_storage encoding;  // if this has a scale, the tensor is in fixed point
    bool needs_floats;     // the op runs in FP16 even if its values have encodings
    bool is_guard;         // as in tap_qnn_port
    tap_exprs many_inputs; // in place of `inputs`, for a Concat
    // An op's second output is an expression of its own, and the two point to each other.
    tap_expr *second;
    tap_expr *first;
};

// An expression like `pattern`, which is usually an op.
tap_expr *tap_expr_keep(const tap_expr *pattern);
// For a step that has no memory for its work: an expression that stands in for its result.
tap_expr *tap_expr_out_of_memory(tap_qnn_builder *builder);
// These two give NULL for a value that is left out.
tap_expr *tap_expr_of(tap_qnn_builder *builder, tap_value *value);
tap_expr *tap_operand(tap_qnn_builder *builder, size_t input);
// One number, or a shape full of it, of the type of `like`.
tap_expr *tap_number(const tap_expr *like, double number);
tap_expr *tap_repeated(const tap_expr *like, tap_shape shape, double number);
// A constant with a copy of the elements of `view`, whose data may be NULL if memory ran out.
tap_expr *tap_table(tap_qnn_builder *builder, const char *role, tap_shape shape, tap_view view);
// The same elements in another shape. It costs a Reshape only where an op reads it.
tap_expr *tap_viewed(tap_expr *x, tap_shape shape);

static inline tap_expr *tap_as_list(tap_expr *x) {
    return tap_viewed(x, (tap_shape){1, {(int64_t)tap_shape_count(&x->shape)}});
}

// `x` in fixed point, if `encoding` has a scale and `x` is an op that has none, or a view of one.
tap_expr *tap_encoded(tap_expr *x, const tap_storage *encoding);

static inline bool tap_is_fixed_point(const tap_expr *x) {
    return x->encoding.scale != 0;
}

// Adds the ops that an expression needs now, and gives a value that is held in its shape.
TAP_MUST_USE tap_status tap_expr_value(tap_expr *x, tap_value **value);
// Adds the ops that make an expression an output of the node, unless that is absent or empty, with
// a Cast if HTP holds the two in different types. A result that a later one reads is best emitted
// first.
TAP_MUST_USE tap_status tap_emit_output(tap_expr *x, size_t output);

// Defines lower_<formula>, which emits `formula` of the node's first operand as its output.
#define TAP_LOWER_AS(formula)                                                                      \
    static tap_status lower_##formula(tap_qnn_builder *b, const tap_lowering *self) {              \
        (void)self;                                                                                \
        return tap_emit_output(formula(tap_operand(b, 0)), 0);                                     \
    }

// Whether a workaround is on, and applies to the node that `x` is part of.
static inline bool tap_is_avoided(const tap_expr *x, tap_workaround fault) {
    return tap_qnn_avoids(x->builder, fault);
}

#endif
