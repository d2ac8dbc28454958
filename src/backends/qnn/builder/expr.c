#include "backends/qnn/builder/expr.h"

#include "backends/qnn/builder/precision.h"

tap_expr *tap_expr_out_of_memory(tap_qnn_builder *builder) {
    static _Thread_local tap_expr stand_in;
    builder->is_out_of_memory = true;
    stand_in = (tap_expr){builder, TAP_FLOAT32, {TAP_QNN_SAFE_RANK, {1, 1, 1, 1, 1, 1, 1, 1}}};
    return &stand_in;
}

tap_expr *tap_expr_keep(const tap_expr *pattern) {
    tap_expr *x = tap_arena_copy(&pattern->builder->node_scratch, pattern, sizeof *pattern);
    return x ? x : tap_expr_out_of_memory(pattern->builder);
}

tap_expr *tap_expr_of(tap_qnn_builder *builder, tap_value *value) {
    if (!value) {
        return NULL;
    }
    const tap_shape padded = tap_shape_pad(&value->tensor.shape, 1);
    const tap_shape stored = tap_shape_stored(&padded, value->tensor.storage.layout);
    return tap_expr_keep(&(tap_expr){builder, value->tensor.dtype, stored, value,
                                     .encoding = value->tensor.storage});
}

tap_expr *tap_operand(tap_qnn_builder *builder, size_t input) {
    return tap_expr_of(builder, tap_input_value(builder->node, input));
}

tap_expr *tap_repeated(const tap_expr *like, tap_shape shape, double number) {
    return tap_expr_keep(&(tap_expr){like->builder, like->dtype, shape, .number = number});
}

tap_expr *tap_number(const tap_expr *like, double number) {
    return tap_repeated(like, (tap_shape){1, {1}}, number);
}

tap_expr *tap_table(tap_qnn_builder *builder, const char *role, tap_shape shape, tap_view view) {
    tap_value *value = NULL;
    tap_status status =
        view.data ? tap_qnn_constant(builder, role, &shape, view, &value) : tap_out_of_memory();
    return tap_dismiss(&status, TAP_OUT_OF_MEMORY) ? tap_expr_out_of_memory(builder)
                                                   : tap_expr_of(builder, value);
}

tap_expr *tap_viewed(tap_expr *x, tap_shape shape) {
    if (tap_shape_equal(&x->shape, &shape)) {
        return x;
    }
    return tap_expr_keep(
        &(tap_expr){x->builder, x->dtype, shape, .inputs = {x}, .encoding = x->encoding});
}

static tap_expr *behind_views(tap_expr *x) {
    while (!x->type && x->inputs[0]) {
        x = x->inputs[0];
    }
    return x;
}

tap_expr *tap_encoded(tap_expr *x, const tap_storage *encoding) {
    tap_expr op = *behind_views(x);
    if (!op.type || op.value || tap_is_fixed_point(&op) || encoding->scale == 0) {
        return x;
    }
    op.encoding = *encoding;
    return tap_viewed(tap_expr_keep(&op), x->shape);
}

static bool is_held_in_shape(const tap_value *value, const tap_shape *shape) {
    const tap_shape held = tap_qnn_held_shape(&value->tensor);
    const tap_shape wanted = tap_shape_pad(shape, 1);
    return tap_shape_equal(&held, &wanted);
}

static tap_status add_copy(tap_qnn_builder *b, tap_value *from, tap_value *to) {
    return tap_qnn_add(b, &(tap_qnn_op){"Reshape", {&from, 1}, {&to, 1}}, false);
}

// Replaces `*value` with the same stored elements in `shape`. Adds an op only if it must.
static tap_status reshape(tap_qnn_builder *b, const tap_shape *shape, tap_value **value) {
    tap_value *source = *value;
    if (is_held_in_shape(source, shape)) {
        return NULL;
    }
    TAP_TRY(tap_qnn_temporary(b, "view", source->tensor.dtype, shape, value));
    tap_set_encoding(*value, &source->tensor.storage);
    if (!tap_is_constant(source)) {
        return add_copy(b, source, *value);
    }
    (*value)->kind = source->kind;
    (*value)->tensor.data = source->tensor.data;
    return NULL;
}

static tap_status make_temporary(const tap_expr *x, const char *role, const tap_storage *encoding,
                                 tap_value **value) {
    TAP_TRY(tap_qnn_temporary(x->builder, role, x->dtype, &x->shape, value));
    tap_set_encoding(*value, encoding);
    return NULL;
}

static tap_status gather_inputs(const tap_expr *x, tap_values *values) {
    tap_exprs inputs = x->many_inputs.count ? x->many_inputs : (tap_exprs){x->inputs};
    while (!x->many_inputs.count && inputs.count < TAP_COUNT_OF(x->inputs) &&
           x->inputs[inputs.count]) {
        inputs.count++;
    }
    tap_value **items = TAP_NEW(&x->builder->node_scratch, tap_value *, inputs.count);
    TAP_CHECK_ALLOC(items);
    for (size_t i = 0; i < inputs.count; i++) {
        TAP_TRY(tap_expr_value(inputs.items[i], &items[i]));
    }
    *values = (tap_values){items, inputs.count};
    return NULL;
}

// `output` is held in the expression's shape.
static tap_status add_op(tap_expr *x, tap_value *output) {
    tap_value *outputs[] = {output, NULL};
    tap_qnn_op op = {x->type, .outputs = {outputs, x->second ? 2 : 1}, x->params};
    TAP_TRY(gather_inputs(x, &op.inputs));
    if (x->shape.rank > TAP_QNN_MAX_RANK) {
        return tap_fail(TAP_UNSUPPORTED, "its axes do not merge into the %d that HTP takes",
                        TAP_QNN_MAX_RANK);
    }
    if (x->second) {
        TAP_TRY(make_temporary(x->second, "second", &x->second->encoding, &outputs[1]));
        x->second->value = outputs[1];
    }
    x->value = output;
    return tap_qnn_add(x->builder, &op, x->needs_floats);
}

// Gives a value to an expression that is not a view.
static tap_status compute(tap_expr *x) {
    TAP_CHECK_ALLOC(!x->builder->is_out_of_memory);
    if (x->value) {
        return NULL;
    }
    if (x->first) {
        return compute(x->first);
    }
    if (!x->type) {
        return tap_qnn_filled(x->builder, "number", x->dtype, &x->shape, x->number, &x->value);
    }
    tap_value *output = NULL;
    TAP_TRY(make_temporary(x, x->type, &x->encoding, &output));
    TAP_TRY(x->is_guard ? tap_map_put(&x->builder->guards, &x->builder->scratch, &output->id,
                                      sizeof output->id, output)
                        : NULL);
    return add_op(x, output);
}

tap_status tap_expr_value(tap_expr *x, tap_value **value) {
    tap_expr *source = behind_views(x);
    TAP_TRY(compute(source));
    *value = x->value ? x->value : source->value;
    if (!*value) {
        return tap_fail(TAP_INTERNAL, "an op lacks its second output; please report this bug");
    }
    TAP_TRY(reshape(x->builder, &x->shape, value));
    if (x != source) {
        x->value = *value; // so that a view is reshaped once for all who read it
    }
    return NULL;
}

tap_status tap_emit_output(tap_expr *x, size_t output) {
    tap_qnn_builder *b = x->builder;
    if (output >= b->node->output_count || !tap_tensor_count(tap_output(b->node, output))) {
        return NULL;
    }
    tap_value *y = b->node->outputs[output];
    tap_expr *source = behind_views(x);
    if (!tap_is_fixed_point(source) && !tap_qnn_is_encoded(y) &&
        tap_qnn_storage_type(source->dtype) != tap_qnn_storage_type(y->tensor.dtype)) {
        source = tap_expr_keep(
            &(tap_expr){b, y->tensor.dtype, source->shape, .type = "Cast", .inputs = {source}});
    }
    TAP_CHECK_ALLOC(!b->is_out_of_memory);
    if (source->type && !source->value) {
        if (is_held_in_shape(y, &source->shape)) {
            return add_op(source, y);
        }
        // The op gives the output's encoding at once, unless it must keep its own.
        source->encoding = tap_is_fixed_point(source) ? source->encoding : y->tensor.storage;
    }
    TAP_TRY(compute(source));
    return add_copy(b, source->value, y);
}
