#include "backends/qnn/compose/term.h"

#include <string.h>

// Stands in for any term that there was no memory for. It is never written.
static tap_term failed = {.dtype = TAP_FLOAT32, .shape = {1, {1}}};

tap_term *tap_term_keep(const tap_term *pattern) {
    if (!pattern->builder) {
        return &failed;
    }
    tap_term *term = tap_arena_copy(&pattern->builder->node_scratch, pattern, sizeof *pattern);
    return term ? term : &failed;
}

tap_term *tap_term_of(tap_qnn_builder *builder, tap_value *value) {
    if (!value) {
        return NULL;
    }
    const tap_shape padded = tap_shape_pad(&value->tensor.shape, 1);
    const tap_shape stored = tap_shape_stored(&padded, value->tensor.storage.layout);
    return tap_term_keep(&(tap_term){builder, value->tensor.dtype, stored, value});
}

tap_term *tap_operand(tap_qnn_builder *builder, size_t input) {
    return tap_term_of(builder, tap_input_value(builder->node, input));
}

tap_term *tap_repeated(const tap_term *like, tap_shape shape, double number) {
    return tap_term_keep(&(tap_term){like->builder, like->dtype, shape, .number = number});
}

tap_term *tap_number(const tap_term *like, double number) {
    return tap_repeated(like, (tap_shape){1, {1}}, number);
}

tap_term *tap_viewed(tap_term *x, tap_shape shape) {
    if (tap_shape_equal(&x->shape, &shape)) {
        return x;
    }
    return tap_term_keep(&(tap_term){x->builder, x->dtype, shape, .inputs = {x}});
}

static tap_term *behind_views(tap_term *term) {
    while (!term->type && term->inputs[0]) {
        term = term->inputs[0];
    }
    return term;
}

static tap_status add_op(tap_term *term, tap_value *output) {
    tap_qnn_op op = {term->type, .output = output};
    memcpy(op.params, term->params, sizeof term->params);
    for (size_t i = 0; i < TAP_COUNT_OF(term->inputs) && term->inputs[i]; i++) {
        TAP_TRY(tap_term_value(term->inputs[i], &op.inputs[i]));
    }
    if (term->shape.rank > TAP_QNN_MAX_RANK) {
        return tap_fail(TAP_UNSUPPORTED, "its axes do not merge into the %d that HTP takes",
                        TAP_QNN_MAX_RANK);
    }
    term->value = output;
    return tap_qnn_add_as(term->builder, &op, &term->shape);
}

// Gives a value to a term that is not a view.
static tap_status compute(tap_term *term) {
    tap_qnn_builder *b = term->builder;
    TAP_CHECK_ALLOC(b);
    if (term->value) {
        return NULL;
    }
    if (!term->type) {
        return tap_qnn_filled(b, "number", term->dtype, &term->shape, term->number, &term->value);
    }
    tap_value *output = NULL;
    TAP_TRY(tap_qnn_temporary(b, term->type, term->dtype, &term->shape, &output));
    tap_set_encoding(output, &term->encoding);
    return add_op(term, output);
}

tap_status tap_term_value(tap_term *term, tap_value **value) {
    tap_term *source = behind_views(term);
    TAP_TRY(compute(source));
    *value = term->value ? term->value : source->value;
    TAP_TRY(tap_qnn_reshape(source->builder, "view", &term->shape, value));
    if (term != source) {
        term->value = *value; // so that a view is reshaped once for all who read it
    }
    return NULL;
}

tap_status tap_emit_term(tap_term *term, size_t output) {
    tap_term *source = behind_views(term);
    tap_qnn_builder *b = source->builder;
    TAP_CHECK_ALLOC(b);
    if (output >= b->node->output_count) {
        return NULL;
    }
    tap_value *y = b->node->outputs[output];
    if (source->type && !source->value) {
        return add_op(source, y);
    }
    TAP_TRY(compute(source));
    return tap_qnn_add(b, &(tap_qnn_op){"Reshape", {source->value}, y});
}

tap_status tap_emit_formula(tap_qnn_builder *builder, tap_term *(*formula)(tap_term *x)) {
    tap_term *x = tap_operand(builder, 0);
    TAP_CHECK_ALLOC(x->builder);
    return tap_emit_term(formula(x), 0);
}

bool tap_is_avoided(const tap_term *x, tap_workaround fault) {
    return x->builder && tap_qnn_avoids(x->builder, fault);
}
