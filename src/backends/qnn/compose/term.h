// Formulas for lowerings that need several QNN ops. A term stands for a tensor that has not been
// computed yet. Making one adds nothing to the graph and needs no check: tap_emit_term adds the ops
// that a result depends on, each once, and reports whatever went wrong on the way.

#ifndef TAP_BACKENDS_QNN_COMPOSE_TERM_H
#define TAP_BACKENDS_QNN_COMPOSE_TERM_H

#include "backends/qnn/builder.h"
#include "backends/qnn/workarounds/workarounds.h"

typedef struct tap_term tap_term;

// It lives until its node has been lowered.
struct tap_term {
    tap_qnn_builder *builder; // NULL if memory ran out
    tap_dtype dtype;
    tap_shape shape;  // in stored order, of any rank from 1
    tap_value *value; // once there is one; its elements are in the same order
    const char *type; // the QNN op; without one, a view of the first input or else `number`
    tap_term *inputs[3];
    tap_qnn_param params[5];
    double number;
    tap_storage encoding; // if this has a scale, the op's result is in fixed point
};

// A term like `pattern`, which is usually an op.
tap_term *tap_term_keep(const tap_term *pattern);
// These two give NULL for a value that is left out.
tap_term *tap_term_of(tap_qnn_builder *builder, tap_value *value);
tap_term *tap_operand(tap_qnn_builder *builder, size_t input);
// One number, or a shape full of it, of the type of `like`.
tap_term *tap_number(const tap_term *like, double number);
tap_term *tap_repeated(const tap_term *like, tap_shape shape, double number);
// The same elements in another shape. It costs a Reshape only where an op reads it.
tap_term *tap_viewed(tap_term *x, tap_shape shape);

// Adds the ops that a term needs, and gives a value that is held in its shape.
TAP_MUST_USE tap_status tap_term_value(tap_term *term, tap_value **value);
// Adds the ops that make a term an output of the node, if the node has that output. A result that
// a later one reads is best emitted first.
TAP_MUST_USE tap_status tap_emit_term(tap_term *term, size_t output);

// Emits `formula` of the node's first operand as its output. That operand has its builder.
TAP_MUST_USE tap_status tap_emit_formula(tap_qnn_builder *builder,
                                         tap_term *(*formula)(tap_term *x));

// Defines lower_<formula>, which does so.
#define TAP_LOWER_AS(formula)                                                                      \
    static tap_status lower_##formula(tap_qnn_builder *b, const tap_lowering *self) {              \
        (void)self;                                                                                \
        return tap_emit_formula(b, formula);                                                       \
    }

// Whether a workaround is on, and applies to the node that `x` is part of.
bool tap_is_avoided(const tap_term *x, tap_workaround fault);

#endif
