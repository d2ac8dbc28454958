#include "rewrite/patch.h"

#include "rewrite/check.h"

static bool is_declined(const tap_rewriter *rewriter) {
    const tap_rewrite_log *log = rewriter->log;
    return log && log->max_fusions && rewriter->pass->fuses &&
           log->fusion_count == log->max_fusions;
}

static bool checks(const tap_rewriter *rewriter) {
    return rewriter->log && rewriter->log->checks;
}

// Checks the patch if the log asks for that, and records it.
static tap_status admit(const tap_rewriter *rewriter, const char *rewrite, const tap_node *root,
                        const tap_patch_sides *sides) {
    tap_rewrite_log *log = rewriter->log;
    if (!tap_rewrite_log_is_on(log)) {
        return NULL;
    }
    tap_rewrite entry = {rewrite, root->name, rewriter->pass->fuses};
    if (log->checks) {
        TAP_TRY_IN(tap_check_patch(rewriter, root, sides, &entry.is_checked),
                   "rewrite '%s' at node '%s'", rewrite, root->name);
    }
    TAP_TRY(tap_arena_keep(&log->arena, &entry.node));
    TAP_APPEND(&log->arena, log->entries, log->entry_count, entry);
    log->fusion_count += entry.is_fusion;
    return NULL;
}

static tap_node node_from(const tap_node *root, const tap_node_spec *spec, tap_value **outputs,
                          size_t output_count) {
    return (tap_node){
        .op = spec->op,
        .params = spec->params,
        .name = spec->name ? spec->name : root->name,
        .origin = root->origin,
        .inputs = (tap_value **)spec->inputs,
        .outputs = outputs,
        .input_count = spec->input_count,
        .output_count = output_count,
        .constraint = root->constraint,
    };
}

tap_status tap_patch_add_parts(const tap_rewriter *rewriter, tap_node *root,
                               const tap_node_spec *part, tap_strings roles, tap_value **outputs) {
    tap_node pattern = node_from(root, part, outputs, roles.count);
    pattern.name = root->name;
    for (size_t i = 0; i < roles.count; i++) {
        outputs[i] = roles.at[i] ? tap_graph_add_helper(rewriter->graph, root, roles.at[i]) : NULL;
        TAP_CHECK_ALLOC(outputs[i]);
    }
    const tap_node *node = tap_graph_add_node(rewriter->graph, &pattern, root);
    TAP_CHECK_ALLOC(node);
    return rewriter->has_shapes ? tap_node_infer(node) : NULL;
}

// Leaves the outputs of `replacement` stored like those of `root`.
static tap_status infer_like(const tap_node *replacement, const tap_node *root) {
    TAP_TRY(tap_node_infer(replacement));
    for (size_t i = 0; i < root->output_count; i++) {
        tap_tensor *made = tap_output(replacement, i);
        const tap_tensor *wanted = tap_output(root, i);
        if (made->dtype != wanted->dtype || !tap_shape_equal(&made->shape, &wanted->shape)) {
            return tap_fail(TAP_INTERNAL, "it turns '%s' from %s %s into %s %s",
                            root->outputs[i]->name, tap_dtype_name(wanted->dtype),
                            tap_shape_text(&wanted->shape).chars, tap_dtype_name(made->dtype),
                            tap_shape_text(&made->shape).chars);
        }
        made->storage = wanted->storage;
    }
    return NULL;
}

// Tries the replacement on copies of the root's outputs.
static tap_status try_replacement(const tap_rewriter *rewriter, const char *rewrite,
                                  const tap_node *root, const tap_node_spec *spec) {
    enum { MOST_OUTPUTS = 4 };
    tap_value copies[MOST_OUTPUTS];
    tap_value *outputs[MOST_OUTPUTS];
    if (root->output_count > MOST_OUTPUTS) {
        return tap_fail(TAP_INTERNAL, "rewrite '%s' replaces too many outputs", rewrite);
    }
    for (size_t i = 0; i < root->output_count; i++) {
        copies[i] = *root->outputs[i];
        outputs[i] = &copies[i];
    }
    const tap_node replacement = node_from(root, spec, outputs, root->output_count);
    tap_status status = tap_node_check_arity(&replacement);
    if (!status && rewriter->has_shapes) {
        status = infer_like(&replacement, root);
    }
    TAP_TRY_IN(status, "please report this bug in rewrite '%s' at node '%s'", rewrite, root->name);
    return admit(rewriter, rewrite, root, &(tap_patch_sides){.replacement = &replacement});
}

tap_status tap_patch_node(const tap_rewriter *rewriter, const char *rewrite, tap_node *root,
                          const tap_node_spec *replacement) {
    tap_graph *graph = rewriter->graph;
    if (is_declined(rewriter)) {
        return tap_graph_remove_unused(graph, replacement->inputs, replacement->input_count, NULL);
    }
    TAP_TRY(try_replacement(rewriter, rewrite, root, replacement));
    tap_value **inputs = TAP_NEW(graph->arena, tap_value *, replacement->input_count);
    TAP_CHECK_ALLOC(inputs);
    const tap_node old = *root;
    root->op = replacement->op;
    root->params = replacement->params;
    root->name = replacement->name ? replacement->name : old.name;
    root->inputs = inputs;
    root->input_count = replacement->input_count;
    for (size_t i = 0; i < root->input_count; i++) {
        tap_node_set_input(root, i, replacement->inputs[i]);
    }
    for (size_t i = 0; i < old.input_count; i++) {
        if (old.inputs[i]) {
            old.inputs[i]->uses--;
        }
    }
    return tap_graph_remove_unused(graph, old.inputs, old.input_count, root);
}

tap_status tap_patch_input(const tap_rewriter *rewriter, const char *rewrite, tap_node *root,
                           size_t input, tap_value *value) {
    if (root->inputs[input] == value || is_declined(rewriter)) {
        return NULL;
    }
    const tap_patch_sides sides = {.before = root->inputs[input], .after = value};
    TAP_TRY(admit(rewriter, rewrite, root, &sides));
    tap_node_set_input(root, input, value);
    return NULL;
}

tap_status tap_patch_constant(const tap_rewriter *rewriter, const char *rewrite, tap_node *root,
                              const void *data, tap_value_kind kind) {
    if (is_declined(rewriter)) {
        return NULL;
    }
    tap_value *output = root->outputs[0];
    tap_value *constant = checks(rewriter) ? tap_graph_add_like(rewriter->graph, output) : output;
    TAP_CHECK_ALLOC(constant);
    constant->tensor.data = (void *)data;
    constant->kind = kind;
    TAP_TRY(admit(rewriter, rewrite, root, &(tap_patch_sides){NULL, output, constant}));
    output->tensor.data = (void *)data;
    output->kind = kind;
    tap_graph_remove_node(rewriter->graph, root);
    return NULL;
}

tap_status tap_elide_identity(tap_graph *graph, tap_node *identity) {
    tap_value *from = identity->inputs[0];
    tap_value *to = identity->outputs[0];
    tap_node *producer = from->producer;
    tap_graph_remove_node(graph, identity);
    for (size_t i = 0; i < producer->output_count; i++) {
        producer->outputs[i] = producer->outputs[i] == from ? to : producer->outputs[i];
    }
    to->producer = producer;
    from->producer = NULL;
    for (tap_node *node = producer->next; node && from->uses; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == from) {
                tap_node_set_input(node, i, to);
            }
        }
    }
    return tap_node_absorb(graph, producer, identity);
}
