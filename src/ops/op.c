#include "ops/op.h"

#include <string.h>

static const tap_op *const registry[] = {
#define TAP_OP(name) &tap_op_##name,
#include "ops/list.h"
#undef TAP_OP
};

const tap_op *tap_op_at(size_t index) {
    return index < TAP_COUNT_OF(registry) ? registry[index] : NULL;
}

const tap_op *tap_op_find(const char *domain, const char *name) {
    for (size_t i = 0; i < TAP_COUNT_OF(registry); i++) {
        const tap_op *op = registry[i];
        if (strcmp(op->name, name) == 0 && strcmp(op->domain ? op->domain : "", domain) == 0) {
            return op;
        }
    }
    return NULL;
}

tap_status tap_node_blame(const tap_node *node, tap_status status) {
    return status ? tap_annotate(status, "node '%s' (%s)", node->name, tap_node_op_name(node))
                  : NULL;
}

static tap_status check_count(const char *what, size_t count, tap_arity arity) {
    TAP_REQUIRE(count >= arity.least, "it has %zu %s but needs at least %zu", count, what,
                arity.least);
    if (count > arity.most) {
        return tap_fail(TAP_UNSUPPORTED, "it has %zu %s, and at most %zu are supported", count,
                        what, arity.most);
    }
    return NULL;
}

static tap_status check_arity(const tap_node *node) {
    const tap_op *op = node->op;
    const size_t count = tap_node_own_input_count(node);
    TAP_TRY(check_count("inputs", count, op->inputs));
    TAP_TRY(check_count("outputs", node->output_count,
                        op->outputs.most ? op->outputs : (tap_arity){1, 1}));
    const bool is_list = op->inputs.most == TAP_ANY_NUMBER && !node->body_count;
    for (size_t i = 0; i < (is_list ? count : op->inputs.least); i++) {
        TAP_TRY(tap_require_input(node, i));
    }
    return NULL;
}

tap_status tap_require_input(const tap_node *node, size_t input) {
    TAP_REQUIRE(tap_input_value(node, input), "input %zu is required but left empty", input);
    return NULL;
}

tap_status tap_node_check_arity(const tap_node *node) {
    return tap_node_blame(node, check_arity(node));
}

static tap_status infer(const tap_node *node) {
    TAP_TRY(node->op->infer(node));
    for (size_t i = 0; i < node->output_count; i++) {
        tap_tensor *output = tap_output(node, i);
        TAP_TRY(tap_tensor_check(output->dtype, &output->shape));
        *output = tap_tensor_plain(output->dtype, &output->shape);
    }
    return NULL;
}

tap_status tap_node_infer(const tap_node *node) {
    return tap_node_blame(node, infer(node));
}

bool tap_node_has_empty_outputs(const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (tap_tensor_count(tap_output(node, i))) {
            return false;
        }
    }
    return true;
}

tap_status tap_node_evaluate(const tap_node *node, tap_arena *scratch) {
    if (tap_node_has_empty_outputs(node)) {
        return NULL;
    }
    tap_status status = node->op->evaluate(node, scratch);
    tap_arena_reset(scratch);
    return tap_node_blame(node, status);
}

bool tap_node_is_foldable(const tap_node *node) {
    return node->op->evaluate && !(node->op->flags & TAP_OP_NEVER_FOLD) &&
           tap_inputs_are_constant(node, 0);
}

tap_status tap_node_fold(const tap_node *node, tap_value_kind kind, tap_arena *arena,
                         tap_arena *scratch) {
    if (node->op->flags & TAP_OP_VIEW) {
        tap_output(node, 0)->data = tap_input(node, 0)->data;
        tap_output(node, 0)->is_mapped = tap_input(node, 0)->is_mapped;
        node->outputs[0]->kind = tap_is_constant(node->inputs[0]) ? node->inputs[0]->kind : kind;
        return NULL;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        TAP_TRY(tap_tensor_allocate(tap_output(node, i), arena));
    }
    TAP_TRY(tap_node_evaluate(node, scratch));
    for (size_t i = 0; i < node->output_count; i++) {
        node->outputs[i]->kind = kind;
    }
    return NULL;
}

bool tap_node_has_small_floats(const tap_node *node) {
    bool has = tap_dtype_is_small_float(tap_output(node, 0)->dtype);
    for (size_t i = 0; i < node->input_count; i++) {
        has |= node->inputs[i] && tap_dtype_is_small_float(tap_input(node, i)->dtype);
    }
    return has;
}
